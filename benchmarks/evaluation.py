"""Measure the speed of matches and datasets, what duplicate deals and regret save, or coverage.

The engine's own time is one compiled loop that deals and plays the same number of games, with the
same heuristic, and keeps nothing. Times are wall-clock medians of runs that take turns.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import matrio_env
from matrio_env.baselines import collect, evaluate, solve
from matrio_env.compiler.jit import kernel
from matrio_env.core import engine
from matrio_env.core.chance import new_generators, seed_range
from matrio_env.core.state import RUNNING
from matrio_env.core.verbs import heuristic_action
from matrio_env.games.variant import Variant

PAIRINGS = (("random", "random"), ("heuristic", "random"), ("heuristic", "heuristic"))


@kernel
def play_games(states: np.ndarray, generators: np.ndarray, games: int) -> None:
    state = states[0]
    for seed in range(games):
        engine.start(state, np.uint64(seed))
        while state.status == RUNNING:
            engine.advance(state, heuristic_action(state, generators[0]))


def seconds_for(run: Callable[[int], object], games: int) -> float:
    started = time.perf_counter()
    run(games)
    return time.perf_counter() - started


def print_speed(games: int, repeats: int) -> None:
    states, generators = Variant("matrio", {}).new_states(1), new_generators(seed_range(0, 1))
    runs: list[Callable[[int], object]] = [
        lambda games: play_games(states, generators, games),
        lambda games: evaluate("matrio", "heuristic", "heuristic", games=games),
        lambda games: evaluate("matrio", "heuristic", "heuristic", games=games, jobs=2),
    ]
    for run in runs:
        run(4)
    times = [[seconds_for(run, games) for run in runs] for _ in range(repeats)]
    bare, one, two = map(statistics.median, zip(*times, strict=True))
    print(f"| {games:,} heuristic MatriO games | Seconds | Ratio | Target |\n|---|---|---|---|")
    print(f"| The engine alone | {bare:.2f} | | |")
    print(f"| A match, one job | {one:.2f} | {one / bare:.2f}× the engine's time | at most 1.5 |")
    print(f"| A match, two jobs | {two:.2f} | {one / two:.2f}× one job's speed | at least 1.7 |")


def print_variance(games: int) -> None:
    headings = " | ".join(f"`{policy}` against `{against}`" for policy, against in PAIRINGS)
    print(f"| Game | {headings} |\n|---|{'---|' * len(PAIRINGS)}")
    for game in matrio_env.game_names():
        results = [evaluate(game, *pairing, games=games) for pairing in PAIRINGS]
        cells = [f"{each.variance_saved or 0:.0%} (wins {each.win_rate:.1%})" for each in results]
        print(f"| {game} | {' | '.join(cells)} |", flush=True)


def print_datasets(games: int) -> None:
    from pyarrow.parquet import read_metadata

    print("| Game | Rows a second | Bytes a row |\n|---|---|---|")
    for game in ("matrio", "letter_grid", "conquest"):
        with tempfile.TemporaryDirectory() as folder:
            file = collect(game, "heuristic", Path(folder, "games.parquet"), games=4)
            started = time.perf_counter()
            collect(game, "heuristic", file, games=games)
            seconds, rows = time.perf_counter() - started, read_metadata(file).num_rows
            print(f"| {game} | {rows / seconds:,.0f} | {file.stat().st_size / rows:.0f} |")


def print_regret(games: int) -> None:
    game = "letter_grid_tiny"
    solved = solve(game, target=0.001).policy
    print("| Policy | Regret | A game is worth so many of the win rate's |\n|---|---|---|")
    for policy in ("random", "heuristic", "search,simulations=16", solved):
        result = evaluate(game, policy, solved, games=games, regret=True)
        regret = result.regret
        assert regret and regret.worth_in_games
        print(f"| {result.policy} | {regret.mean:.3f} | {regret.worth_in_games:.1f} |")


def print_coverage(games: int, seeds: int) -> None:
    print("| Game | Intervals that hold the fair share |\n|---|---|")
    for game in matrio_env.game_names():
        results = (
            evaluate(game, "heuristic", "heuristic", games=games, seed=seed)
            for seed in range(seeds)
        )
        covered = sum(each.ci95[0] <= each.fair_share <= each.ci95[1] for each in results)
        print(f"| {game} | {covered / seeds:.1%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables = "speed", "datasets", "variance", "regret", "coverage"
    parser.add_argument("table", nargs="?", choices=tables, default="speed")
    parser.add_argument("--games", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3, help="timed runs, for speed")
    parser.add_argument("--seeds", type=int, default=1000, help="matches, for coverage")
    args = parser.parse_args()
    if args.table == "speed":
        print_speed(args.games, args.repeats)
    elif args.table == "coverage":
        print_coverage(args.games, args.seeds)
    else:
        printers = {"datasets": print_datasets, "variance": print_variance, "regret": print_regret}
        printers[args.table](args.games)


if __name__ == "__main__":
    main()
