"""Wrappers and adapters that fit the games to RL libraries."""
