"""Matrix Conquest for learners: a summary of the position, and a row for each move."""
