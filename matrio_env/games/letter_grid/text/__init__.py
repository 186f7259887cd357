"""Letter Grid for people: notation, narration and pictures."""
