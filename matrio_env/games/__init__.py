"""The registry of games. A game's module is imported when the game is first used."""

import pkgutil
from typing import TYPE_CHECKING

from matrio_env.core.errors import InputError, one_of

if TYPE_CHECKING:
    from matrio_env.core.game import Game

_ENTRY_POINTS = {
    "matrio": "matrio_env.games.matrio.game:GAME",
    "letter_grid": "matrio_env.games.letter_grid.game:GAME",
    "conquest": "matrio_env.games.conquest.game:GAME",
}


def game_names() -> list[str]:
    return list(_ENTRY_POINTS)


def register_game(name: str, entry_point: str) -> None:
    """Add a game of your own. `entry_point` is the `module:attribute` of its `Game`."""
    if _ENTRY_POINTS.setdefault(name, entry_point) != entry_point:
        raise InputError(f"The name {name!r} is taken by {_ENTRY_POINTS[name]}. Choose another.")


def entry_point_of(name: str) -> str:
    return _ENTRY_POINTS[one_of("game", name, _ENTRY_POINTS)]


def find_game(name: str) -> "Game":
    game: Game = pkgutil.resolve_name(entry_point_of(name))
    return game
