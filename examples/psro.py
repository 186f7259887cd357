"""PSRO (Lanctot and others, 2017) in the tiny Letter Grid. Needs the `train` extra.

python examples/psro.py --iterations 8
"""

import argparse
import tempfile
from pathlib import Path

from matrio_env.baselines import exploitability, league, load_policy
from matrio_env.baselines.training import train

GAME = "letter_grid_tiny"
# A response has a fixed opponent, so it needs no pull towards its own average.
TRAINING = {"averaging": 1, "kl_weight": 0.0, "log_exact": False}


def run(iterations: int, steps: int) -> list[float]:
    """The exact exploitability of each iteration's mixture."""
    population, curve = [load_policy(name, GAME) for name in ("random", "heuristic")], []
    while True:
        nash = league(GAME, population, games=4000).nash
        mixture = {policy: nash[policy.name] for policy in population if nash[policy.name]}
        curve.append(exploitability(GAME, mixture).exploitability)
        print(f"{len(mixture)} of {len(population)} policies: exploitability {curve[-1]:.3f}")
        if len(curve) > iterations:
            return curve
        with tempfile.TemporaryDirectory() as folder:
            weights = train(GAME, Path(folder), opponents=mixture, steps=steps, **TRAINING)
            population.append(load_policy(weights, GAME, name=f"response {len(curve)}"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--iterations", type=int, default=8)
    parser.add_argument("--steps", type=int, default=100_000, help="to train each response for")
    run(**vars(parser.parse_args()))
