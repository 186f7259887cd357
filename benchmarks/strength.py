"""Measure `expert` and `master` on fresh deals, beside their floors. It takes several hours.

The exploiters need the `train` extra, and a core to themselves.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

from matrio_env.baselines import MatchResult, evaluate, exploit

GAMES = ("matrio", "letter_grid", "conquest")
RIVALS = Path(__file__).with_name("rivals")
SEED = 2026
# Win shares in per cent, in the order of GAMES. `unmet` is the game's agent in RIVALS.
FLOORS = {
    "expert": {"pretrained": (31, 53, 32), "unmet": (28, 51, 30), "heuristic": (52, 58, 48)},
    "master": {"expert": (30, 50, 31), "heuristic": (62, 58, 55)},
}
# The points that `exploit` must find in `expert`.
LEAST_GAINED = (20, 10, 12)
# Enough for about 1.5 points either way, or 3 with search.
GAMES_PLAYED = {"expert": 4400, "master": 1000}


def _told(match: MatchResult) -> str:
    low, high = match.ci95
    return f"{match.win_rate:.1%} ({low:.1%} to {high:.1%}) of {match.games:,} games"


def _matches(policy: str, game: str, jobs: int) -> Iterator[str]:
    for rival, floors in FLOORS[policy].items():
        against = RIVALS / f"{game}.safetensors" if rival == "unmet" else rival
        match = evaluate(game, policy, against, games=GAMES_PLAYED[policy], seed=SEED, jobs=jobs)
        floor, pace = floors[GAMES.index(game)], f"{match.ms_per_decision:.3g} ms a pick"
        yield f"against {rival}: {_told(match)}, at {pace}; floor {floor}%"


def expert(game: str, arguments: argparse.Namespace) -> Iterator[str]:
    return _matches("expert", game, arguments.jobs)


def master(game: str, arguments: argparse.Namespace) -> Iterator[str]:
    return _matches("master", game, arguments.jobs)


def exploiters(game: str, arguments: argparse.Namespace) -> Iterator[str]:
    for target in arguments.targets:
        found = exploit(game, target, minutes=arguments.minutes, seed=SEED)
        for each in found.responders:
            yield f"on {target}, {each.kind}: {100 * each.gain:+.1f} by {each.description}"
        low, high = (100 * end for end in found.gain_ci95)
        floor = f"; floor {LEAST_GAINED[GAMES.index(game)]}" if target == "expert" else ""
        yield (
            f"on {target}: {100 * found.gain:+.1f} ({low:+.1f} to {high:+.1f}) "
            f"in {found.games:,} games{floor}"
        )


def main() -> None:
    sections = {each.__name__: each for each in (expert, master, exploiters)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    parser.add_argument("--games", nargs="+", choices=GAMES, default=GAMES)
    parser.add_argument("--jobs", type=int, default=1, help="for the matches")
    parser.add_argument("--targets", nargs="+", default=["expert", "pretrained", "heuristic"])
    parser.add_argument("--minutes", type=float, default=10, help="for each exploiter")
    arguments = parser.parse_args()
    for name in arguments.only:
        for game in arguments.games:
            for line in sections[name](game, arguments):
                print(f"{game}, {name} {line}", flush=True)


if __name__ == "__main__":
    main()
