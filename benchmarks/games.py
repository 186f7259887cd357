"""Measure the figures on the games' pages: lengths, truncations, and win rates by seat and faction.

Run: python benchmarks/games.py
"""

import numpy as np

import matrio_env
from matrio_env.baselines import evaluate, load_policy, play_out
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


def print_conquest_in_self_play(policy: str, games: int) -> None:
    """With random factions, so that seat and faction come apart."""
    batch = matrio_env.make_batch("conquest", games, 0, autoreset=False, factions="random")
    batch.reset()
    player, dealt, lost_early = load_policy(policy, "conquest", 0), batch.raw_states(), 0
    opening, rows = batch, np.arange(games)
    while len(rows):
        opening = opening.take(rows)
        opening.step(player.act_batch(opening))
        states = opening.raw_states()
        lost_early += np.count_nonzero(states["out"])
        rows = np.flatnonzero((states["cycles"] == 0) & (states["out"] == 0))
    shares = (3 * play_out(batch, player) + 1) / 4
    by_faction = (shares[dealt["factions"] == faction].mean() for faction in range(4))
    figures = (lost_early / games, shares[np.arange(games), dealt["starter"]].mean(), *by_faction)
    print(f"| `{policy}` | {games:,} | {' | '.join(f'{each:.1%}' for each in figures)} |")


def revolutions_bought(agents: int, seed: int) -> int:
    """In one Mission in which Zion sacrifices all that it may, and else plays as the heuristic."""
    env, heuristic = matrio_env.make("conquest"), load_policy("heuristic", "conquest", seed)
    armies = [{"a1": 4}, {"a8": 4}, {"h8": 4}, {"h1": agents}]
    env.reset(seed, {"agents": armies, "active": 3, "phase": "mission"})
    sacrifice = env.parse_action("sacrifice h1")
    while (view := env.view())["phase"] == "mission" and view["status"] == "running":
        env.step(sacrifice if sacrifice in env.legal_actions() else heuristic.act(env))
        while env.terminations[env.agent_selection] and env.view()["status"] == "running":
            env.step(None)
    return len(view["out"])


def print_conquest() -> None:
    names = " | ".join(FACTIONS.names)
    print(f"\n| Policy | Games | Knock-out in round 1 | Starter | {names} |\n{'|---' * 8}|")
    for policy, games in (("heuristic", 40_000), ("pretrained", 4_000), ("expert", 4_000)):
        print_conquest_in_self_play(policy, games)
    print("\n| Zion's agents | No Revolution | One | Two | Three |\n|---|---|---|---|---|")
    for agents in (5, 10, 15, 20, 25):
        counts = np.bincount([revolutions_bought(agents, seed) for seed in range(500)], minlength=4)
        print(f"| {agents} | {' | '.join(f'{count / 500:.0%}' for count in counts)} |")


if __name__ == "__main__":
    for name in GAMES:
        print_pairings(name)
    print_conquest()
