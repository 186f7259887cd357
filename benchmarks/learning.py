"""Measure inference and training, alone or beside another checkout. Needs the `train` extra.

Each side runs in processes of its own, in turns, on one core unless a section says otherwise.
"""

import argparse
import csv
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch
from speed_timing import Loop, Timer, on_cores

import matrio_env
from matrio_env.baselines import evaluate, load_policy
from matrio_env.baselines.network.policy import NetworkPolicy

HERE = Path(__file__).parent.parent
GAMES = ("matrio", "letter_grid", "conquest")
RIVALS = ("heuristic", "pretrained")
# For each line that it is given, it prints the picks a second in so many more steps.
PICKS = """
import sys, time, matrio_env
from matrio_env.baselines import load_policy
batch = matrio_env.make_batch(sys.argv[1], 512, 0)
policy = load_policy("pretrained", sys.argv[1], 0)
batch.reset()
for line in sys.stdin:
    seconds = 0.0
    for _ in range(int(line)):
        started = time.process_time()
        actions = policy.act_batch(batch)
        seconds += time.process_time() - started
        batch.step(actions)
    print(int(line) * 512 / seconds, flush=True)
"""
# For each line that it is given, it prints the decisions a second in so many more iterations.
TRAINER = """
import sys, time
from matrio_env.baselines.training import train
BUDGET = 10**9
def windows(spent=0):
    for line in sys.stdin:
        started, before = time.process_time(), spent
        for _ in range(int(line)):
            spent = yield
        print((spent - before) * BUDGET / (time.process_time() - started), flush=True)
    sys.exit()
timer = windows()
next(timer)
train(sys.argv[1], sys.argv[3], encoder=sys.argv[2], steps=BUDGET, eval_every=BUDGET, eval_games=4,
      imitation_steps=0, checkpoint_seconds=BUDGET, progress=lambda spent, row: timer.send(spent))
"""


def python_in(checkout: Path, *arguments: object) -> "subprocess.Popen[str]":
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=checkout,
        env={**os.environ, "PYTHONPATH": ".", "OMP_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def matmul_rate() -> float:
    """Floating-point operations a second of torch's BLAS, on matrices that fit the cache."""
    left, right, out = torch.rand(3, 256, 256)

    def product() -> tuple[int, int]:
        torch.mm(left, right, out=out)
        return 2 * 256**3, 0

    return Timer(0.2, 5).rates(Loop(product))[0].decisions


def operations_per_pick(policy: NetworkPolicy, *, choices_only: bool = False) -> float:
    """Those of the network's products, on average over the policy's own games."""
    sizes = {
        name: tensor.size for name, tensor in policy.weights.tensors.items() if tensor.ndim > 1
    }
    per_candidate = sum(size for name, size in sizes.items() if name.startswith("score"))
    batch, counts = matrio_env.make_batch(policy.game, 64, 0, encoder=policy.encoder), list[int]()
    batch.reset()
    for _ in range(400):
        counts += [count for count in batch.decisions().counts.tolist() if count > choices_only]
        batch.step(policy.act_batch(batch))
    return 2 * (sum(sizes.values()) + per_candidate * (statistics.mean(counts) - 1))


def network_in(source: str | Path, game: str) -> NetworkPolicy:
    policy = load_policy(source, game, 0)
    assert isinstance(policy, NetworkPolicy)
    return policy


def picks(arguments: argparse.Namespace) -> Iterator[str]:
    """`pretrained` in every seat of 512 games"""
    for game in GAMES:
        sides = [python_in(checkout, "-c", PICKS, game) for checkout in (HERE, *arguments.beside)]
        ours, *others, peak = _in_turns(sides, 96)
        share = ours * operations_per_pick(network_in("pretrained", game)) / peak
        yield f"{game}: {_compared(ours, 'picks', others, share, peak)}"


def _in_turns(sides: "list[subprocess.Popen[str]]", amount: int) -> list[float]:
    """Each side's median rate over windows of this `amount` of work, and then `matmul_rate`'s."""

    def rate(side: "subprocess.Popen[str]") -> float:
        assert side.stdin and side.stdout
        print(amount, file=side.stdin, flush=True)
        return float(side.stdout.readline())

    # The first window compiles.
    windows = [[*map(rate, sides), matmul_rate()] for _ in range(6)][1:]
    for side in sides:
        side.communicate()
    return list(map(statistics.median, zip(*windows, strict=True)))


def _compared(ours: float, unit: str, others: list[float], share: float, peak: float) -> str:
    beside = "".join(f", {ours / other:.2f} times {other:,.0f}" for other in others)
    return f"{ours:,.0f} {unit} a second{beside}; {share:.0%} of {peak / 1e9:.0f} GFLOPS"


def _run_in(
    checkout: Path, folder: Path, *flags: object, launcher: tuple[str, ...] = ()
) -> list[tuple[float, float]]:
    """The (steps, seconds) of each row that `matrio train matrio --encoder detailed` logs."""
    command = ("-m", "matrio_env", "train", "matrio", "--encoder=detailed", "--out", folder, *flags)
    process = python_in(checkout, *launcher, *command)
    process.communicate()
    if process.returncode:
        raise SystemExit(f"Training failed in {checkout}.")
    rows = csv.DictReader((folder / "log.csv").read_text().splitlines())
    return [(float(row["steps"]), float(row["seconds"])) for row in rows]


def cores(arguments: argparse.Namespace) -> Iterator[str]:
    """`matrio train matrio` on two cores against one, from the first row of its log to the last"""
    ways = {
        "one core": ((), 1),
        "two workers": (("-m", "tests.loopback"), 1),
        "two threads": ((), 2),
    }
    for seed in arguments.seeds:
        rates = []
        for launcher, threads in ways.values():
            flags = ("--seed", seed, "--threads", threads, "--minutes", 0.3, "--eval-games", 4)
            with tempfile.TemporaryDirectory() as scratch:
                first, *_, last = _run_in(
                    HERE, Path(scratch), *flags, "--checkpoint-seconds", 5, launcher=launcher
                )
            rates.append((last[0] - first[0]) / (last[1] - first[1]))
        each = (f"{way} {rate / rates[0]:.2f}" for way, rate in zip(ways, rates, strict=True))
        yield f"seed {seed}: {rates[0]:,.0f} decisions a second, times: {', '.join(each)}"


def learning(arguments: argparse.Namespace) -> Iterator[str]:
    """What `matrio train matrio` learns in a time. Another checkout gets two minutes"""
    plans = [(HERE, time) for time in arguments.minutes] + [(each, 2) for each in arguments.beside]
    rates: dict[tuple[Path, float], list[list[float]]] = {plan: [] for plan in plans}
    with tempfile.TemporaryDirectory() as scratch:
        folders = (Path(scratch, str(number)) for number in range(10**6))
        for checkout in (HERE, *arguments.beside):
            _run_in(checkout, next(folders), "--steps", 1)
        for seed in arguments.seeds:
            for checkout, minutes in plans:
                folder = next(folders)
                steps = _run_in(checkout, folder, "--minutes", minutes, "--seed", seed)[-1][0]
                weights = folder / "policy.safetensors"
                own = [
                    evaluate("matrio", weights, rival, games=arguments.games, seed=1).win_rate
                    for rival in RIVALS
                ]
                rates[checkout, minutes].append(own)
                yield f"{checkout}, {minutes} min, seed {seed}: {steps:,.0f} steps, {_told(own)}"
    for (checkout, minutes), rows in rates.items():
        means = [statistics.mean(column) for column in zip(*rows, strict=True)]
        yield f"{checkout}, {minutes} min, mean: {_told(means)}"


def _told(rates: list[float]) -> str:
    return ", ".join(
        f"{rate:.1%} against {rival}" for rate, rival in zip(rates, RIVALS, strict=True)
    )


def trainer(arguments: argparse.Namespace) -> Iterator[str]:
    """Decisions learned from a second, each with two passes forwards and one back"""
    for game, encoder in (("matrio", "detailed"), *((game, "actions") for game in GAMES)):
        with tempfile.TemporaryDirectory() as scratch:
            sides = [
                python_in(checkout, "-c", TRAINER, game, encoder, Path(scratch, str(number)))
                for number, checkout in enumerate((HERE, *arguments.beside))
            ]
            ours, *others, peak = _in_turns(sides, 3)
            policy = network_in(Path(scratch, "0", "policy.safetensors"), game)
        # A pass backwards has two products for each one forwards.
        share = ours * 4 * operations_per_pick(policy, choices_only=True) / peak
        yield f"{game}, {encoder}: {_compared(ours, 'decisions', others, share, peak)}"


def main() -> None:
    sections = {each.__name__: each for each in (picks, trainer, cores, learning)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=sections, help="may be repeated")
    parser.add_argument("--beside", type=Path, nargs=1, default=[], help="another checkout")
    parser.add_argument("--minutes", type=float, nargs="+", default=[0.5, 1.0])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--games", type=int, default=6000, help="against each rival")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    for name in arguments.only or sections:
        with on_cores(2 if sections[name] is cores else 1):
            print(f"\n{sections[name].__doc__}")
            for line in sections[name](arguments):
                print(line, flush=True)


if __name__ == "__main__":
    main()
