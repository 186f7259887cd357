"""A game's moves in words, for any game."""

from matrio_env.core.game import Game, View, status_line


def opening(game: Game) -> str:
    return "The deal." if game.has_deals else "The start."


def tell(game: Game, before: View, action: str, after: View) -> str:
    """What the viewer of these two views saw happen. It is empty if that was nothing."""
    mover = before["to_move"]
    if after["forfeited"]:
        return f"{status_line(after)}."
    if game.narrate:
        deed = game.narrate(before, action, after)
    else:
        deed = f"player_{mover} " + (
            f"plays {action}." if before["seat"] in (None, mover) else "moves."
        )
    exits = [f"player_{seat} is out." for seat in after["out"] if seat not in before["out"]]
    ending = [] if after["status"] == "running" else [f"Game over: {status_line(after)}."]
    return " ".join(filter(None, [deed, *exits, *ending]))
