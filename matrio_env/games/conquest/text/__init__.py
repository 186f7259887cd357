"""Matrix Conquest for people: notation, narration and pictures."""
