"""Monte Carlo search: worlds, beliefs, rollouts and the guide."""
