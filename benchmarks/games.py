"""Measure the figures on the games' pages: lengths, truncations, and win rates by seat and faction.

Run: python benchmarks/games.py
"""

import itertools

import numpy as np

import matrio_env
from matrio_env.baselines import evaluate
from matrio_env.games.conquest.pieces import FACTIONS

GAMES = dict.fromkeys(matrio_env.game_names(), 40_000) | {"conquest": 4_000}
PAIRINGS = (("random", "random"), ("heuristic", "random"), ("heuristic", "heuristic"))


def print_pairings(game: str) -> None:
    print(f"\n{game}, {GAMES[game]:,} games a row")
    print("| One seat | Others | Win rate | By seat | Picks a game | Out | Truncated |")
    print("|---|---|---|---|---|---|---|")
    for policy, against in PAIRINGS:
        result = evaluate(game, policy, against, games=GAMES[game])
        low, high = (100 * bound for bound in result.ci95)
        seats = ", ".join(f"{seat.win_rate:.1%}" for seat in result.by_seat)
        print(
            f"| `{policy}` | `{against}` | {result.win_rate:.1%} ({low:.1f} to {high:.1f})"
            f" | {seats} | {result.decisions_per_game:,.0f} | {result.knockouts / result.games:.1%}"
            f" | {result.truncations / result.games:.1%} |",
            flush=True,
        )


def print_factions() -> None:
    """Heuristic play, with the factions in all 24 orders, so that seat and faction come apart."""
    orders = np.array(list(itertools.permutations(FACTIONS.names)))
    results = [
        evaluate(
            "conquest",
            "heuristic",
            "heuristic",
            games=2000,
            seed=seed,
            options={"factions": list(order)},
        )
        for seed, order in enumerate(orders.tolist())
    ]
    rates = np.array([[seat.win_rate for seat in result.by_seat] for result in results])
    print("By seat:", *(f"{rate:.1%}" for rate in rates.mean(axis=0)))
    print("By faction:", *(f"{name} {rates[orders == name].mean():.1%}" for name in FACTIONS.names))


if __name__ == "__main__":
    for name in GAMES:
        print_pairings(name)
    print_factions()
