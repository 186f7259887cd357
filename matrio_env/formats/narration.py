"""A game's moves in words, for any game."""

from collections.abc import Callable, Sequence

from matrio_env.core.game import Game, View, status_line
from matrio_env.core.telling import IS_OUT, players_named
from matrio_env.envs.aec import GameEnv


def opening(game: Game) -> str:
    return "The deal." if game.has_deals else "The start."


def aftermath(env: GameEnv, action: int) -> str:
    """What everyone will see follow a legal action. Ask before it is taken."""
    return env.variant.game.telling.aftermath(env.raw_states(), action)


def tell(game: Game, before: View, action: str, after: View, aftermath: str = "") -> str:
    """What the viewer of these two views saw happen. It is empty if that was nothing."""
    mover = before["to_move"]
    if after["forfeited"]:
        return f"{status_line(after)}."
    if before == after and before["seat"] not in (None, mover):
        return aftermath
    if game.narrate:
        deed = game.narrate(before, action, after)
    else:
        deed = f"player_{mover} " + (
            f"plays {action}." if before["seat"] in (None, mover) else "moves."
        )
    exits = [f"player_{seat} {IS_OUT}" for seat in after["out"] if seat not in before["out"]]
    end = [] if after["status"] == "running" else [f"Game over. {ending(game, after)}"]
    return " ".join(filter(None, [deed, aftermath, *exits, *end]))


def winners_in(game: Game, view: View) -> list[int]:
    """Those who share the win of a game that is over."""
    survivors = [seat for seat in range(game.players) if seat not in view["out"]]
    return survivors if view["status"] == "truncated" else list(view["winners"])


def ending(game: Game, view: View) -> str:
    """Who won, and why."""
    if view["forfeited"]:
        return f"{status_line(view)}."
    winners = winners_in(game, view)
    result = f"{players_named(winners)} {'wins' if len(winners) == 1 else 'share the win'}."
    return f"{game.telling.verdict(view)} {result}".strip()


def is_mid_move(env: GameEnv) -> bool:
    """Whether the mover has begun a move of several picks."""
    return continues_move(env.variant.game, env.legal_actions(), env.view)


def continues_move(game: Game, legal: Sequence[int], view: Callable[[], View]) -> bool:
    """`is_mid_move` from the legal actions. A view is slow to make, and seldom needed."""
    if legal and game.whole_move:
        return game.actions.block_of(legal[0]) == game.whole_move[1]
    return bool(legal) and game.telling.is_mid_move(view())
