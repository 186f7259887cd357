"""MatriO, designed by Tony Mullen: four players multiply two matrices of cards."""
