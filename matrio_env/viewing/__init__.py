"""Watching and playing the games: replays, the terminal and the browser."""

from matrio_env.viewing.replay import save_replay

__all__ = ["save_replay"]
