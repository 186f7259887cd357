"""`matrio list`."""

import json
import shlex
from typing import Any

from matrio_env.cli.common import AsJson, console, print_json
from matrio_env.games import find_game, game_names

_HEADING = (
    "{name}: {summary}\n  {players} players, {actions} actions, {observation} observed values"
)
_TIGHT = (",", ":")


def list_games(as_json: AsJson = False) -> None:
    """List the games, with their sizes and options."""
    games: list[dict[str, Any]] = [
        {
            "name": name,
            "summary": game.summary,
            "players": game.players,
            "actions": len(game.actions),
            "observation": game.observation.size,
            "options": {option.name: option.default for option in game.options},
        }
        for name, game in ((name, find_game(name)) for name in game_names())
    ]
    if as_json:
        print_json(games)
        return
    screen = console()
    for game in games:
        screen.print(_HEADING.format(**game))
        for name, default in game["options"].items():
            value = default if isinstance(default, str) else json.dumps(default, separators=_TIGHT)
            screen.print(f"  --option {shlex.quote(f'{name}={value}')}")
        screen.print()
    screen.print("Each option is shown with its default.")
