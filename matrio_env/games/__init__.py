"""The registry of games. A game's module is imported when the game is first used.

A bare name, such as `matrio`, always means the version that was first registered under it. A later
version is registered beside it under its id, such as `matrio_v1`.
"""

import pkgutil
import re
from typing import TYPE_CHECKING

from matrio_env.core.errors import InputError, brief, unknown

if TYPE_CHECKING:
    from matrio_env.core.game import Game

__all__ = ["find_game", "game_names", "register_game"]

_ID = re.compile(r"(.+)_v(\d{1,9})")
_ENTRY_POINT = re.compile(r"\w+(\.\w+)*[:.]\w+(\.\w+)*")
_ENTRY_POINTS = {
    "matrio": "matrio_env.games.matrio.game:GAME",
    "letter_grid": "matrio_env.games.letter_grid.game:GAME",
    "conquest": "matrio_env.games.conquest.game:GAME",
    "letter_grid_tiny": "matrio_env.games.letter_grid.game:TINY",
    "letter_grid_small": "matrio_env.games.letter_grid.game:SMALL",
}


def game_names() -> list[str]:
    return list(_ENTRY_POINTS)


def register_game(name: str, entry_point: str) -> None:
    """Add a game of your own. `entry_point` is the `module:attribute` of its `Game`."""
    if not isinstance(name, str) or not name:
        raise InputError(f"A game's name must be text, not {brief(name)}.")
    if not isinstance(entry_point, str) or not _ENTRY_POINT.fullmatch(entry_point):
        raise InputError(f"A game's entry point is 'module:attribute', not {brief(entry_point)}.")
    if _ENTRY_POINTS.setdefault(name, entry_point) != entry_point:
        raise InputError(f"The name {name!r} is taken by {_ENTRY_POINTS[name]}. Choose another.")


def split_id(name: str) -> tuple[str, int]:
    """A bare name and a version, which is 0 if `name` has none."""
    parts = _ID.fullmatch(name)
    return (parts[1], int(parts[2])) if parts else (name, 0)


def registered_name(name: object) -> str:
    """The name that a game is registered under, given that name or the game's id."""
    if isinstance(name, str):
        if name in _ENTRY_POINTS:
            return name
        bare = split_id(name)[0]
        if bare in _ENTRY_POINTS and find_game(bare).id == name:
            return bare
    raise unknown("game", name, _ENTRY_POINTS)


def entry_point_of(name: str) -> str:
    return _ENTRY_POINTS[registered_name(name)]


def find_game(name: str) -> "Game":
    from matrio_env.core.game import Game

    entry_point = entry_point_of(name)
    try:
        game = pkgutil.resolve_name(entry_point)
    except (ImportError, AttributeError) as error:
        raise InputError(f"Cannot load the game {name!r} from {entry_point}: {error}.") from error
    if not isinstance(game, Game):
        raise InputError(f"{entry_point} must be a Game, not {brief(game)}.")
    if _ID.fullmatch(name) and name not in (game.id, game.name):
        raise InputError(f"{entry_point} is {game.id}, but it is registered as {name}.")
    return game
