"""What a game is, and the game-blind parts that every game is built from."""
