"""Letter Grid: two players place cards on a board whose labels each half knows."""
