"""PSRO (Lanctot and others, 2017) in the tiny Letter Grid, with exact best responses.

python examples/psro.py --iterations 30

In a larger game, train each response instead, with `baselines.training.train(opponents=mixture)`.
"""

import argparse

from matrio_env.baselines import exploitability, league, load_policy

GAME = "letter_grid_tiny"


def run(iterations: int, games: int) -> list[float]:
    """The exploitability of each iteration's mixture."""
    population = {name: load_policy(name, GAME) for name in ("random", "heuristic")}
    curve = []
    for iteration in range(iterations):
        nash = league(GAME, list(population.values()), games=games).nash
        mixture = {population[name]: weight for name, weight in nash.items()}
        found = exploitability(GAME, mixture)
        curve.append(found.exploitability)
        print(f"{len(population)} policies: exploitability {found.exploitability:.3f}", flush=True)
        name = f"response {iteration}"
        population[name] = load_policy(found.responder, GAME, name=name)
    return curve


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--iterations", type=int, default=16)
    parser.add_argument("--games", type=int, default=500, help="for each pairing")
    run(**vars(parser.parse_args()))
