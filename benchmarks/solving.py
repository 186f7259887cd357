"""The small games' table and plot in docs/results.md. It needs the `train` extra, and 90 minutes.

python benchmarks/solving.py runs/solving

It trains and solves only what the folder does not hold yet, so it may be stopped and run again.
"""

import argparse
import statistics
import time
from pathlib import Path
from typing import Any, NamedTuple

import torch
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from matrio_env.baselines import evaluate, exploitability, report, solve
from matrio_env.baselines.training import train_seeds

GAMES_RATED = 40_000
MINUTES = 10
CFR_TARGETS = {"letter_grid_tiny": 0.001, "letter_grid_small": 0.005}
PLAIN = {
    "vine": False,
    "momentum": True,
    "kl_weight": 0,
    "averaging": 1,
    "entropy_start": 0.01,
    "entropy_end": 0,
    "gae_lambda": 1.0,
}


class Point(NamedTuple):
    exploitability: float
    win_rate: float


def point(game: str, policy: str | Path, exact: float) -> Point:
    return Point(exact, evaluate(game, policy, "random", games=GAMES_RATED, seed=1).win_rate)


def scripted(game: str, name: str) -> list[Point]:
    started = time.perf_counter()
    exact = exploitability(game, name).exploitability
    print(f"{game}: {name}'s exploitability took {time.perf_counter() - started:.2f} s")
    return [point(game, name, exact)]


def trained(game: str, folder: Path, seeds: list[int], **settings: Any) -> list[Point]:
    files = train_seeds(game, folder, seeds, resume=folder.exists(), minutes=MINUTES, **settings)
    return [point(game, file, report(file.parent).rows[-1]["mean"]) for file in files]


def solved(game: str, file: Path, target: float) -> list[Point]:
    if not file.exists():
        solution = solve(game, target=target)
        print(f"{game}: CFR ended at {solution.curve[-1]}")
        solution.policy.save(file)
    started = time.perf_counter()
    exact = exploitability(game, file).exploitability
    print(f"{game}: the table's exploitability took {time.perf_counter() - started:.2f} s")
    return [point(game, file, exact)]


def agents(game: str, folder: Path) -> dict[str, list[Point]]:
    return {
        "random": scripted(game, "random"),
        "heuristic": scripted(game, "heuristic"),
        "plain PPO": trained(game, folder / "plain", [0], **PLAIN),
        "matrio train": trained(game, folder / "regularised", [0, 1, 2]),
        "CFR": solved(game, folder / "cfr.safetensors", CFR_TARGETS[game]),
    }


def plot(results: dict[str, dict[str, list[Point]]]) -> Figure:
    figure = Figure((7.6, 3), dpi=110, layout="constrained")
    panels = figure.subplots(1, len(results), sharey=True)
    for axes, (game, found) in zip(panels, results.items(), strict=True):
        for (name, points), marker in zip(found.items(), "s^vo*", strict=True):
            exact, wins = zip(*points, strict=True)
            axes.plot(wins, exact, marker, label=name, alpha=0.8, clip_on=False)
        axes.set(title=game, xlabel="wins against random")
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set(ylabel="exploitability", ylim=(0, None))
    figure.legend(*panels[0].get_legend_handles_labels(), frameon=False, loc="outside right center")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where the runs and the plot are kept")
    folder = parser.parse_args().folder
    torch.set_num_threads(1)
    results = {game: agents(game, folder / game) for game in CFR_TARGETS}
    for name in next(iter(results.values())):
        cells = [name]
        for found in results.values():
            exact, wins = zip(*found[name], strict=True)
            cells += [", ".join(f"{each:.3f}" for each in exact), f"{statistics.mean(wins):.1%}"]
        print("|", " | ".join(cells), "|")
    plot(results).savefig(folder / "exploitability.png")


if __name__ == "__main__":
    main()
