"""Entries in PettingZoo's registry."""

import pettingzoo

from matrio_env.games import game_names


def register_envs() -> None:
    for game in game_names():
        # PettingZoo has had a registry since 1.27.
        if hasattr(pettingzoo, "register"):
            pettingzoo.register(
                "aec", f"matrio_env/{game}-v0", "matrio_env:make", kwargs={"game": game}
            )
