"""Entries in Gymnasium's and PettingZoo's registries. None of them loads a game."""

import gymnasium
import pettingzoo

from matrio_env.games import game_names, split_id

__all__ = ["gymnasium_id"]

_SPELLINGS = {"matrio": "MatriO"}


def gymnasium_id(game: str) -> str:
    name, version = split_id(game)
    return f"matrio_env/{_SPELLINGS.get(name, name.title().replace('_', ''))}-v{version}"


def register_envs() -> None:
    for game in game_names():
        gymnasium.register(
            gymnasium_id(game),
            "matrio_env.wrappers:SingleSeatEnv",
            vector_entry_point="matrio_env.wrappers:SingleSeatVectorEnv",
            kwargs={"game": game},
            # Gymnasium's default wrappers would hide action_masks(). The env checks for itself.
            order_enforce=False,
            disable_env_checker=True,
        )
        # PettingZoo has had a registry since 1.27.
        if hasattr(pettingzoo, "register"):
            name, version = split_id(game)
            pettingzoo.register(
                "aec", f"matrio_env/{name}-v{version}", "matrio_env:make", kwargs={"game": game}
            )
