"""A run's ratings, kept as CSV, TensorBoard events and a learning curve."""

import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from torch.utils.tensorboard import SummaryWriter

from matrio_env.baselines.arena.match import evaluate
from matrio_env.baselines.heuristics import heuristic_action
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.loading import load_policy
from matrio_env.baselines.policies.network import NetworkPolicy
from matrio_env.baselines.solving.response import exploitability_in
from matrio_env.baselines.solving.survey import estimated_endings
from matrio_env.baselines.solving.tree import Tree, build_tree, no_progress
from matrio_env.baselines.training.run import Run
from matrio_env.core.errors import InputError
from matrio_env.formats.documents import as_csv
from matrio_env.formats.files import replacing, write_whole
from matrio_env.games import find_game
from matrio_env.variant import Variant

# Far from the seeds that people choose, so that their evaluations see fresh deals.
_RATING_SEED = 2**31 - 1
_SECONDS_PER_ENDING, _TRAINING_PER_MEASURING = 4e-7, 5


def yardstick(game: str) -> Policy:
    has_heuristic = heuristic_action.is_defined(find_game(game).state.dtype)
    return load_policy("heuristic" if has_heuristic else "random", game)


class Logs:
    def __init__(self, run: Run, folder: Path, rival: Policy) -> None:
        self._run, self._folder, self._rival = run, folder, rival
        # Events written after the checkpoint that a run resumes from are dropped.
        self._events = SummaryWriter(folder / "tensorboard", purge_step=run.steps + 1)
        self._variant = Variant(run.game.id, run.config.options)
        self._tree: Tree | None = None
        self._exact_at, self._exact_seconds = run.seconds, math.inf
        if run.config.log_exact:
            with suppress(InputError):
                self._exact_seconds = _SECONDS_PER_ENDING * estimated_endings(self._variant)

    def __enter__(self) -> "Logs":
        return self

    def __exit__(self, *error: object) -> None:
        self._events.close()

    def add_row(self, losses: Mapping[str, float]) -> None:
        run, game = self._run, self._run.game
        result = evaluate(
            game.id,
            NetworkPolicy(run.weights(), game.id),
            self._rival,
            games=run.config.eval_games,
            seed=_RATING_SEED - len(run.history),
            options=run.config.options,
        )
        low, high = result.ci95
        rating = {"win_rate": result.win_rate, "win_rate_low": low, "win_rate_high": high}
        losses = {**losses, **self._exact()}
        run.history.append({"steps": run.steps, "seconds": run.seconds, **rating, **losses})
        for name, value in {"win_rate": result.win_rate, **losses}.items():
            self._events.add_scalar(name, value, run.steps)
        self._events.flush()
        write_whole(self._folder / "log.csv", as_csv(run.history))
        with replacing(self._folder / "curve.png") as file:
            title = f"{game.title}, against {self._rival.name}"
            learning_curve(run.history, title, 1 / game.players).savefig(file, format="png")

    def _exact(self) -> dict[str, float]:
        """Exploitability, at the end and as often as costs a small share of the run's time."""
        run, started = self._run, time.monotonic()
        is_due = run.seconds - self._exact_at >= _TRAINING_PER_MEASURING * self._exact_seconds
        if self._exact_seconds == math.inf or not (is_due or run.progress >= 1):
            return {}
        # This can take a minute, in which the run may be stopped.
        run.save(self._folder)
        self._tree = self._tree or build_tree(self._variant, no_progress)
        found = exploitability_in(self._tree, NetworkPolicy(run.weights(), run.game.id))
        self._exact_at = run.seconds + time.monotonic() - started
        return {"exploitability": found.exploitability}


def learning_curve(history: Sequence[Mapping[str, float]], title: str, fair_share: float) -> Figure:
    def column(name: str) -> list[float]:
        return [row[name] for row in history]

    figure = Figure((4.2, 2.8), dpi=110, layout="constrained")
    axes = figure.subplots()
    millions = [steps / 1e6 for steps in column("steps")]
    axes.fill_between(millions, column("win_rate_low"), column("win_rate_high"), alpha=0.25, lw=0)
    axes.plot(millions, column("win_rate"), marker=".", markersize=3, label="win rate, 95% band")
    axes.axhline(fair_share, color="grey", linestyle=":", label="fair share")
    if exact := [
        (row["steps"] / 1e6, row["exploitability"]) for row in history if "exploitability" in row
    ]:
        axes.plot(*zip(*exact, strict=True), marker=".", markersize=3, label="exploitability")
    axes.set_title(title, parse_math=False, fontsize=10)
    axes.set(xlabel="million decisions", ylim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize=8, loc="lower right")
    return figure
