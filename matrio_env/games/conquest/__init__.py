"""Matrix Conquest, a Warp Spawn game: four factions fight with dice and cards on a chessboard."""
