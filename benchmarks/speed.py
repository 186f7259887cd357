"""Measure matrio-env beside PettingZoo, OpenSpiel and Pgx, in one run.

Play is random and legal, with an observation and a mask at every step, on one core unless a row
says otherwise. A decision is one action; a move can take several. Install the `bench` extra for
the peers, and run this on an idle machine.
"""

import argparse
import itertools
import json
import os
import platform
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import speed_jax
import speed_ours as ours
import speed_peers as peers
from rich.console import Console
from rich.table import Table
from speed_timing import CAN_PIN, CORES, Loop, Rate, Timer, aec_loop, on_cores

import matrio_env
from matrio_env.encoders import ENCODERS
from matrio_env.games import find_game

Row = dict[str, Any]
BATCH_SIZE = 1024
# The small games run Letter Grid's code, so they have no rows of their own.
GAMES = ("matrio", "letter_grid", "conquest")

# (floor, aim), each as a ratio to the section's yardstick.
AEC_TARGET = 10.0, 15.0
BATCH_TARGETS = {
    "flat": {"matrio": (2.0, 2.5), "letter_grid": (2.0, 2.5), "conquest": (0.6, 1.0)},
    "compact": {"matrio": (2.6, 5.0), "letter_grid": (2.4, 5.0), "conquest": (0.9, 1.5)},
}
JAX_TARGET = 0.7, 0.95
# Those whose observations are nearest to ours in size.
PGX_GAMES = ("connect_four", "othello", "hex", "2048", "sparrow_mahjong", "go_9x9")
SEARCH_TARGET = 3.0, 6.0
THREADS_TARGET = 1.6, 1.9
FEWEST_CLONES, FEWEST_LEAVES, FEWEST_KEYS = 100_000, 2_000_000, 200_000
MOST_STATE_BYTES, MOST_COLD_SECONDS, MOST_WARM_SECONDS = 2048, 30, 2


@dataclass(frozen=True)
class Plan:
    timer: Timer
    simulations: int
    sizes: tuple[int, ...]
    large_batch: int


FULL = Plan(Timer(1.0, 5), 1000, (1_000, 100_000), 32_768)
QUICK = Plan(Timer(0.1, 2), 100, (1_000, 10_000), 8_192)


def _installed(makers: dict[str, Callable[[], Loop]]) -> tuple[dict[str, Loop], list[Row]]:
    """The peers that import, and a row for each that does not."""
    loops, skipped = {}, []
    for name, make in makers.items():
        try:
            loops[name] = make()
        except ImportError as error:
            skipped.append({"name": name, "skipped": str(error)})
    return loops, skipped


def _rates(plan: Plan, loops: dict[str, Loop]) -> dict[str, Rate]:
    return dict(zip(loops, plan.timer.rates(*loops.values()), strict=True))


def _against(rate: Rate, yardstick: Rate | None, target: tuple[float, float] | None) -> Row:
    if yardstick is None:
        return {}
    ratio = rate.decisions / yardstick.decisions
    if target is None:
        return {"ratio": ratio}
    floor, aim = target
    reached = "aim" if ratio >= aim else "floor" if ratio >= floor else "NEITHER"
    return {"ratio": ratio, "floor": floor, "aim": aim, "reached": reached}


def _play_row(name: str, loop: Loop, rate: Rate) -> Row:
    return {
        "name": name,
        "observation_size": loop.observation_size,
        "decisions_per_s": rate.decisions,
        "games_per_s": rate.games,
    }


def aec(plan: Plan) -> Iterator[Row]:
    """One game at a time from Python, against PettingZoo's tic-tac-toe"""
    yardstick = "PettingZoo tic-tac-toe"
    others, skipped = _installed(
        {
            yardstick: lambda: peers.pettingzoo_classic("tictactoe_v3"),
            "PettingZoo Leduc hold'em": lambda: peers.pettingzoo_classic("leduc_holdem_v4"),
            "OpenSpiel Hearts": peers.hearts_from_python,
        }
    )
    loops = {game: aec_loop(matrio_env.make(game)) for game in GAMES} | others
    rates = _rates(plan, loops)
    for name, rate in rates.items():
        target = None if name in others else AEC_TARGET
        yield _play_row(name, loops[name], rate) | _against(rate, rates.get(yardstick), target)
    yield from skipped


def batch(plan: Plan) -> Iterator[Row]:
    """Batches of 1,024, against Pgx's tic-tac-toe and the time only to write their output"""
    yardstick = "Pgx tic-tac-toe"
    others, skipped = _installed(
        {
            yardstick: lambda: peers.pgx_batch("tic_tac_toe", BATCH_SIZE),
            "Pgx Leduc hold'em": lambda: peers.pgx_batch("leduc_holdem", BATCH_SIZE),
        }
    )
    loops, target_of = dict(others), {}
    for game, encoder in itertools.product(GAMES, BATCH_TARGETS):
        name = f"{game}, {encoder}"
        loops[name] = ours.batch_loop(game, BATCH_SIZE, encoder)
        loops[f"{name} limit"] = ours.write_only_loop(game, BATCH_SIZE, encoder)
        target_of[name] = BATCH_TARGETS[encoder][game]
    rates = _rates(plan, loops)
    for name in (*target_of, *others):
        row = _play_row(name, loops[name], rates[name])
        if name in target_of:
            row["share_of_limit"] = rates[name].decisions / rates[f"{name} limit"].decisions
        yield row | _against(rates[name], rates.get(yardstick), target_of.get(name))
    yield from skipped


def jax(plan: Plan) -> Iterator[Row]:
    """1,024 games inside lax.scan, against the plain batch at the same work, and beside Pgx"""
    makers: dict[str, Callable[[], Loop]] = {}
    for game in GAMES:
        makers[game] = partial(speed_jax.ours, game, BATCH_SIZE)
        makers[f"{game}, plain batch"] = partial(speed_jax.plain, game, BATCH_SIZE)
    for name in PGX_GAMES:
        makers[f"Pgx {name}"] = partial(speed_jax.of_pgx, name, BATCH_SIZE)
    loops, skipped = _installed(makers)
    rates = _rates(plan, loops)
    for name, rate in rates.items():
        row = {"name": name, "observation_size": loops[name].observation_size}
        row["decisions_per_s"] = rate.decisions
        yield row | _against(rate, rates.get(f"{name}, plain batch"), JAX_TARGET)
    yield from skipped


def encoders(plan: Plan) -> Iterator[Row]:
    """Each encoder for 256 envs with reuse_buffers, and its decisions(), against a step of flat"""
    for game in GAMES:
        names = [name for name in ENCODERS if name != "history" or find_game(game).history]
        loops = [loop for name in names for loop in ours.encoder_loops(game, 256, name)]
        rates = [rate.decisions for rate in plan.timer.rates(*loops)]
        flat = rates[2 * names.index("flat")]
        for index, name in enumerate(names):
            yield {
                "name": f"{game}, {name}",
                "observation_size": loops[2 * index].observation_size,
                "steps_per_s": rates[2 * index],
                "step_times_flat": flat / rates[2 * index],
                "decisions_times_flat": flat / rates[2 * index + 1],
            }


def search(plan: Plan) -> Iterator[Row]:
    """Search with random rollouts, against OpenSpiel's C++ MCTS on Hearts"""
    yardstick = "OpenSpiel Hearts"
    others, skipped = _installed({yardstick: lambda: peers.hearts_search(plan.simulations)})
    rates = _rates(plan, {"matrio": ours.search_loop(plan.simulations)} | others)
    for name, rate in rates.items():
        row = {"name": name, "per_pick": plan.simulations, "simulations_per_s": rate.decisions}
        yield row | _against(rate, rates.get(yardstick), None if name in others else SEARCH_TARGET)
    yield from skipped


def copying(plan: Plan) -> Iterator[Row]:
    """Games as data: clone(); take, resample and step on 32 worlds of 32 games; and their keys"""
    for game in GAMES:
        clones, leaves, keys = plan.timer.rates(
            ours.clone_loop(game), ours.leaves_loop(game, 32, 32), ours.keys_loop(game, 1024)
        )
        yield {
            "name": game,
            "clones_per_s": clones.decisions,
            "clones_floor": FEWEST_CLONES,
            "leaves_per_s": leaves.decisions,
            "leaves_floor": FEWEST_LEAVES,
            "keys_per_s": keys.decisions,
            "keys_floor": FEWEST_KEYS,
        }


def threads(plan: Plan) -> Iterator[Row]:
    """Two threads against one, on two cores, over the first 64 steps"""
    for game in GAMES:
        if len(CORES) < 2:
            yield {"name": game, "skipped": "only one core is available"}
            continue
        one, two = plan.timer.rates(
            *(ours.opening_loop(game, plan.large_batch, "flat", number) for number in (1, 2))
        )
        row = {"name": game, "envs": plan.large_batch}
        row |= {"one_thread_per_s": one.decisions, "two_threads_per_s": two.decisions}
        yield row | _against(two, one, THREADS_TARGET)


def scaling(plan: Plan) -> Iterator[Row]:
    """The cost per env of the first 64 steps as the batch grows, and of only writing the output"""
    for game, encoder in itertools.product(GAMES, BATCH_TARGETS):
        makers = itertools.product(plan.sizes, (ours.opening_loop, ours.write_only_loop))
        rates = plan.timer.rates(*(make(game, size, encoder) for size, make in makers))
        for size, rate, limit in zip(plan.sizes, rates[::2], rates[1::2], strict=True):
            yield {
                "name": f"{game}, {encoder}",
                "envs": size,
                "ns_per_step": 1e9 / rate.decisions,
                "against_smallest": rates[0].decisions / rate.decisions,
                "write_only_ns": 1e9 / limit.decisions,
                "share_of_limit": rate.decisions / limit.decisions,
            }


def sizes(plan: Plan) -> Iterator[Row]:
    """Sizes"""
    for game in map(find_game, GAMES):
        yield {
            "name": game.name,
            "actions": len(game.actions),
            "observation_size": game.observation.size,
            "state_bytes": game.state.dtype.itemsize,
            "at_most": MOST_STATE_BYTES,
        }


def startup(plan: Plan) -> Iterator[Row]:
    """Wall time of a new process"""
    with tempfile.TemporaryDirectory() as cache:

        def best(*arguments: str, repeats: int = plan.timer.repeats) -> float:
            return min(ours.process_seconds(*arguments, cache=cache) for _ in range(repeats))

        yield {"name": "import matrio_env", "seconds": best("-c", "import matrio_env")}
        yield {"name": "matrio --help", "seconds": best("-m", "matrio_env", "--help")}
        yield {"name": "files that those two compiled", "files": len([*Path(cache).rglob("*.nbc")])}
    for game in GAMES:
        with tempfile.TemporaryDirectory() as cache:
            cold = best("-c", ours.FIRST_STEP, game, repeats=1)
            warm = best("-c", ours.FIRST_STEP, game)
        yield {"name": f"{game}, cold first step", "seconds": cold, "at_most": MOST_COLD_SECONDS}
        yield {"name": f"{game}, warm first step", "seconds": warm, "at_most": MOST_WARM_SECONDS}


SECTIONS = {
    each.__name__: each
    for each in (aec, batch, jax, encoders, search, copying, threads, scaling, sizes, startup)
}


def machine() -> Row:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line for line in lines if "model name" in line).partition(":")[2].strip()
    found = {"processor": processor, "cores": len(CORES), "pinned": CAN_PIN}
    found |= {"system": platform.platform(), "python": platform.python_version()}
    for package in ("matrio-env", "numba", "numpy", "pettingzoo", "open_spiel", "pgx", "jax"):
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def _shown(column: str, value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if column == "share_of_limit":
        return f"{value:.0%}"
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.2f}"


def print_section(title: str, rows: list[Row]) -> None:
    console = Console(markup=False, highlight=False, width=None if sys.stdout.isatty() else 140)
    measured = [row for row in rows if "skipped" not in row]
    columns = list(dict.fromkeys(column for row in measured for column in row))
    table = Table()
    for column in columns:
        heading = column.replace("_per_s", " / s") if column.endswith("_per_s") else column
        justify = "left" if column == "name" else "right"
        table.add_column(heading.replace("_", " "), justify=justify, overflow="fold")
    for row in measured:
        table.add_row(*(_shown(column, row.get(column)) for column in columns))
    console.print(f"\n{title}", table)
    for row in rows:
        if "skipped" in row:
            console.print(f"Skipped {row['name']}: {row['skipped']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="short runs: a check, not figures")
    parser.add_argument("--only", action="append", choices=SECTIONS, help="may be repeated")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    arguments = parser.parse_args()
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")

    report: Row = {"machine": machine(), "quick": arguments.quick}
    if not arguments.json:
        print(", ".join(f"{key}: {value}" for key, value in report["machine"].items()))
    for name in arguments.only or SECTIONS:
        section = SECTIONS[name]
        with on_cores(2 if section is threads else 1):
            report[name] = list(section(QUICK if arguments.quick else FULL))
        if not arguments.json:
            print_section(section.__doc__ or name, report[name])
    if arguments.json:
        print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
