"""MatriO for people: notation, narration and pictures."""
