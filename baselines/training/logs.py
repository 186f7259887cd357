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
from matrio_env.baselines.arena.run_folders import AGAINST, BEST, CHECKPOINT, EXPLOITABILITY
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.solving.best_response import exploitability_in
from matrio_env.baselines.solving.strategies import try_out
from matrio_env.baselines.solving.survey import estimated_endings
from matrio_env.baselines.solving.tree import Tree, build_tree, no_progress
from matrio_env.baselines.training.run import Run
from matrio_env.core.errors import InputError
from matrio_env.core.files import replacing, write_whole
from matrio_env.formats.escaping import as_csv, printable

# Far from the seeds that people choose, so that their evaluations see fresh deals.
_RATING_SEED = 2**31 - 1
_SECONDS_PER_ENDING, _TRAINING_PER_MEASURING = 4e-7, 5


class Logs:
    """It writes nothing until it has a row."""

    def __init__(self, run: Run, folder: Path, rivals: Sequence[Policy]) -> None:
        self._run, self._folder = run, folder
        self._rivals = {AGAINST + printable(rival.name): rival for rival in rivals}
        if len(self._rivals) < len(rivals):
            raise InputError("Each of 'eval_against' needs a name of its own.")
        logged = [name for row in run.history[-1:] for name in row if name.startswith(AGAINST)]
        if logged and logged != list(self._rivals):
            raise InputError(
                "The rivals, which are 'eval_against' and any policy to exploit, cannot change: "
                f"the log has {', '.join(logged)}."
            )
        self._events: SummaryWriter | None = None
        self._variant = run.encoding.variant
        self._tree: Tree | None = None
        self._exact_at, self._exact_seconds = run.seconds, math.inf
        if run.config.log_exact:
            with suppress(InputError):
                endings = estimated_endings(self._variant)
                # A network that draws noise as it plays has no exact figure.
                try_out(run.policy(), self._variant)
                self._exact_seconds = _SECONDS_PER_ENDING * endings

    def __enter__(self) -> "Logs":
        return self

    def __exit__(self, *error: object) -> None:
        if self._events:
            self._events.close()

    @property
    def is_rated(self) -> bool:
        """Whether the last row is for the weights that the run has."""
        history = self._run.history
        return bool(history) and history[-1]["steps"] == self._run.steps

    def catch_up(self) -> None:
        """Finish the last save, in case a kill came between the checkpoint and the other files."""
        # A log of version 1 does not name its rival, so its rows have no merit.
        if (
            self.is_rated
            and self._is_best()
            and self._rivals.keys() <= self._run.history[-1].keys()
        ):
            write_whole(self._folder / BEST, (self._folder / CHECKPOINT).read_bytes())
        if self._run.history:
            self._write_log()

    def add_row(self, losses: Mapping[str, float]) -> None:
        """Rate the network, and save the run. It is the `best` too, if no row was better."""
        run, folder, policy = self._run, self._folder, self._run.policy()
        results = {
            column: evaluate(
                run.game.id,
                policy,
                rival,
                games=run.config.eval_games,
                seed=(_RATING_SEED - len(run.history) - 2**16 * run.config.seed) % 2**31,
                options=run.config.options,
            )
            for column, rival in self._rivals.items()
        }
        first = next(iter(results.values()))
        rates = {column: result.win_rate for column, result in results.items()}
        row = {"steps": run.steps, "seconds": run.seconds, "win_rate": first.win_rate}
        row |= dict(zip(("win_rate_low", "win_rate_high"), first.ci95, strict=True))
        run.history.append({**row, **losses, **self._exact(policy), **rates})
        run.save(folder, is_best=self._is_best())
        self._write_log()

    def _write_log(self) -> None:
        run, folder, row = self._run, self._folder, self._run.history[-1]
        # A resumed run starts by writing its last row again, in place of any events from there on.
        self._events = self._events or SummaryWriter(
            folder / "tensorboard", purge_step=row["steps"]
        )
        for name in row.keys() - {"steps", "seconds", "win_rate_low", "win_rate_high"}:
            self._events.add_scalar(name, row[name], row["steps"])
        self._events.flush()
        write_whole(folder / "log.csv", as_csv(run.history))
        with replacing(folder / "curve.png") as file:
            title = f"{run.game.title}, {next(iter(self._rivals)).removeprefix('win_rate ')}"
            learning_curve(run.history, title, 1 / run.game.players).savefig(file, format="png")

    def _is_best(self) -> bool:
        merits = [self._merit(row) for row in self._run.history]
        return merits[-1] == max(merits)

    def _merit(self, row: Mapping[str, float]) -> float:
        if self._exact_seconds < math.inf:
            return -row.get(EXPLOITABILITY, math.inf)
        return sum(row.get(column, -math.inf) for column in self._rivals)

    def _exact(self, policy: Policy) -> dict[str, float]:
        """Exploitability, at the end and as often as costs a small share of the run's time."""
        run, started = self._run, time.monotonic()
        is_due = run.seconds - self._exact_at >= _TRAINING_PER_MEASURING * self._exact_seconds
        is_due = is_due or self._exact_seconds < 1 or run.progress >= 1
        if self._exact_seconds == math.inf or not is_due:
            return {}
        if self._exact_seconds >= 1:
            # This can take a minute, in which the run may be stopped.
            run.save(self._folder)
        self._tree = self._tree or build_tree(self._variant, no_progress)
        found = exploitability_in(self._tree, policy)
        self._exact_at = run.seconds + time.monotonic() - started
        return {EXPLOITABILITY: found.exploitability}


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
        (row["steps"] / 1e6, row[EXPLOITABILITY]) for row in history if EXPLOITABILITY in row
    ]:
        axes.plot(*zip(*exact, strict=True), marker=".", markersize=3, label=EXPLOITABILITY)
    axes.set_title(title, parse_math=False, fontsize=10)
    axes.set(xlabel="million decisions", ylim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize=8, loc="lower right")
    return figure
