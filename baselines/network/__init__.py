"""Our network: its definition, its weights file, and playing it."""
