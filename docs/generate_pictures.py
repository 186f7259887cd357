"""Draws docs/images/GAME.png, from seeded games. Run it after changing a game's drawing."""

from collections.abc import Callable
from itertools import count
from pathlib import Path

from PIL.Image import Dither

import matrio_env
from matrio_env.baselines import load_policy
from matrio_env.core.game import View
from matrio_env.drawing.pictures import Picture
from matrio_env.drawing.pixels import palette_for
from matrio_env.games.conquest.text.notation import squares_passed


def three_own_cells(view: View) -> bool:
    owners = [owner for row in view["owners"] for owner in row if owner is not None]
    return len(set(owners)) >= 3 and len(owners) < 9


def six_cards_are_down(view: View) -> bool:
    return sum(square is not None for row in view["board"] for square in row) == 6


def a_fight_on_a_busy_board(view: View) -> bool:
    fight, move = view["fight"], view["last_move"]
    if not fight or fight["square"] != move["to"] or not any(fight["sixes"]):
        return False
    is_busy = min(view["totals"]) >= 4 and sum(map(len, view["agents"])) >= 11
    return is_busy and len(squares_passed(move)) >= 2 and min(view["hand_sizes"]) >= 1


MOMENTS = {
    "matrio": ("heuristic", "player_0", three_own_cells),
    "letter_grid": ("heuristic", None, six_cards_are_down),
    "conquest": ("random", "player_0", a_fight_on_a_busy_board),
}


def first_such(game: str, style: str, agent: str | None, fits: Callable[[View], bool]) -> Picture:
    env, policy, seeds = matrio_env.make(game), load_policy(style, game, seed=0), count(1)
    env.reset(next(seeds))
    while not fits(view := env.view()):
        if view["to_move"] is None:
            env.reset(next(seeds))
        else:
            env.step(policy.act(env))
    return env.picture(agent)


if __name__ == "__main__":
    for game, moment in MOMENTS.items():
        path = Path(__file__).parent / "images" / f"{game}.png"
        image = first_such(game, *moment).to_image()
        image.quantize(palette=palette_for([image]), dither=Dither.NONE).save(path, optimize=True)
