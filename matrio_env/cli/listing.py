"""`matrio list`."""

from matrio_env.cli.common import AsJson, print_json, print_table
from matrio_env.games import find_game, game_names


def list_games(as_json: AsJson = False) -> None:
    """List the games, with their sizes and options."""
    games = [
        {
            "name": game.name,
            "summary": game.summary,
            "players": game.players,
            "actions": len(game.actions),
            "observation": game.observation.size,
            "options": {option.name: option.default for option in game.options},
        }
        for game in map(find_game, game_names())
    ]
    if as_json:
        print_json(games)
        return
    rows = [
        ["\n".join(value) if isinstance(value, dict) else str(value) for value in game.values()]
        for game in games
    ]
    print_table("Games", games[0], rows)
