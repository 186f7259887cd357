"""Measure what stock MaskablePPO learns from each encoder, and plot it against CPU time.

Each run starts from random weights, and is trained and rated against heuristics. It needs the
`sb3` and `train` extras.
"""

import argparse
import time
from collections.abc import Iterator

import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sb3_contrib import MaskablePPO

from matrio_env.baselines import evaluate
from matrio_env.games import find_game
from matrio_env.wrappers.sb3 import ModelPolicy, Rescale, ScorerPolicy, make_vec_env

ENVS, STEPS, POINTS = 64, 32, 7
# Only `matrio train` reads `candidates` and `detailed`.
POLICIES = {
    **dict.fromkeys(("flat", "compact", "planes", "history"), "MlpPolicy"),
    "dict": "MultiInputPolicy",
    "moves": ScorerPolicy,
    "features": "MlpPolicy",
    "actions": ScorerPolicy,
}
WITH_ADVICE = ("features", "actions")


def win_rates(game: str, encoder: str, times: np.ndarray, games: int) -> Iterator[float]:
    """The win rate after each of so many CPU-seconds of training."""
    envs = make_vec_env(game, ENVS, "heuristic", encoder=encoder, skip_forced=True)
    envs.reset()  # compiles
    rescaling = {
        "features_extractor_class": Rescale,
        "features_extractor_kwargs": {"scale": envs.layout.scale},
    }
    spent, first_rate = 0.0, 1e-2 if encoder in ("moves", *WITH_ADVICE) else 2e-3
    model = MaskablePPO(
        POLICIES[encoder],
        envs,
        learning_rate=lambda _: first_rate * (1 - spent / times[-1]),
        n_steps=STEPS,
        batch_size=512,
        n_epochs=1,
        gamma=1.0,
        gae_lambda=0.8,
        policy_kwargs=rescaling if encoder == "compact" else None,
        seed=0,
        device="cpu",
    )
    for seconds in times:
        while spent < seconds:
            started = time.process_time()
            model.learn(STEPS * ENVS, reset_num_timesteps=False)
            spent += time.process_time() - started
        policy = ModelPolicy(model, game, encoder=encoder)
        yield evaluate(game, policy, "heuristic", games=games, seed=1).win_rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="matrio", choices=("matrio", "letter_grid"))
    parser.add_argument("--seconds", type=float, default=120, help="of training, for each encoder")
    parser.add_argument("--games", type=int, default=2000, help="for each point")
    parser.add_argument("--plot", default="encoders.png")
    args = parser.parse_args()
    torch.set_num_threads(1)
    game, times = find_game(args.game), args.seconds * np.linspace(0, 1, POINTS) ** 2

    figure = Figure((7, 3.8), layout="constrained")
    axes = figure.subplots()
    for encoder in POLICIES:
        rates = list(win_rates(args.game, encoder, times, args.games))
        print(encoder, *(f"{rate:.1%}" for rate in rates), flush=True)
        if encoder in WITH_ADVICE:
            axes.plot(times, rates, ".--", label=f"{encoder} (a script's advice)")
        else:
            axes.plot(times, rates, ".-", label=encoder)
    axes.axhline(1 / game.players, color="grey", linestyle=":", label="fair share")
    axes.set(xlabel="CPU-seconds of training", ylabel="Win rate against heuristics", ylim=0)
    axes.set_title(f"MaskablePPO in {game.title}, from random weights")
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(args.plot, dpi=130)


if __name__ == "__main__":
    main()
