"""`matrio evaluate`."""

from dataclasses import asdict
from typing import Annotated

import typer

from matrio_env.cli import common


def evaluate(
    game: common.GameName,
    policy: Annotated[str, typer.Argument(help="The policy to evaluate.")],
    against: Annotated[str, typer.Option(help="The policy in every other seat.")] = "random",
    games: Annotated[int, typer.Option(help="Rounded up to whole deals.")] = 1000,
    seed: common.Seed = 0,
    option: common.GameOptions = None,
    as_json: common.AsJson = False,
) -> None:
    """Play a policy in every seat of the same deals, and report its win rate."""
    from matrio_env import baselines

    options = common.game_options(option)
    with common.progress_bar("Playing") as progress:
        result = baselines.evaluate(
            game, policy, against, games=games, seed=seed, options=options, progress=progress
        )
    if as_json:
        common.print_json(asdict(result))
        return
    low, high = result.ci95
    row = [str(result.games), f"{result.win_rate:.1%}", f"{low:.1%} to {high:.1%}"]
    common.print_table(f"{policy} against {against}", ["games", "win rate", "95% interval"], [row])
