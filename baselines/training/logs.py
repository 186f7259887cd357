"""Writing a run's folder when it is due: checkpoints, CSV, TensorBoard events and a curve."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from torch.utils.tensorboard import SummaryWriter

from matrio_env.baselines.arena.run_folders import BEST, CHECKPOINT, EXPLOITABILITY
from matrio_env.baselines.training.rating import Rater
from matrio_env.baselines.training.run import Run
from matrio_env.core.files import replacing, write_whole
from matrio_env.formats.escaping import as_csv

_LOG = logging.getLogger("matrio_env")

Progress = Callable[[float, Mapping[str, float]], None]
"""Called with the share of the budget that is spent, and the latest row of the log."""


class Logs:
    """Only the first rank calls it."""

    def __init__(self, run: Run, folder: Path, rater: Rater, progress: Progress | None) -> None:
        self._run, self._folder, self._rater, self._progress = run, folder, rater, progress
        self._events: SummaryWriter | None = None
        self._saved_at, self._steps_before = run.seconds, run.steps

    def start(self) -> None:
        """Finish a save that a kill cut short, and rate a run that is new or already over."""
        run, rater = self._run, self._rater
        is_rated = bool(run.history) and run.history[-1]["steps"] == run.steps
        # A log of version 1 does not name its rival, so its rows have no merit.
        if is_rated and rater.last_row_is_best and rater.rivals.keys() <= run.history[-1].keys():
            write_whole(self._folder / BEST, (self._folder / CHECKPOINT).read_bytes())
        if run.history:
            self._write_log()
        if run.budget_spent >= 1 or (run.config.eval_every and not run.steps):
            self._save({}, with_row=not is_rated)
        if run.budget_spent >= 1:
            _LOG.warning("Nothing was trained: the budget is spent. Raise 'minutes' or 'steps'.")

    def after_iteration(self, losses: Mapping[str, float]) -> None:
        run, every = self._run, self._run.config.eval_every
        is_save_due = run.seconds - self._saved_at >= run.config.checkpoint_seconds
        is_row_due = run.steps // every > self._steps_before // every if every else is_save_due
        is_row_due |= run.budget_spent >= 1
        self._steps_before = run.steps
        if is_row_due or is_save_due:
            self._save(losses, with_row=is_row_due)
        if self._progress:
            self._progress(min(run.budget_spent, 1), run.history[-1] if run.history else {})

    def close(self) -> None:
        if self._events:
            self._events.close()

    def _save(self, losses: Mapping[str, float], *, with_row: bool) -> None:
        run, started = self._run, time.monotonic()
        # A slow row can take a minute, in which the run may be stopped.
        if not with_row or self._rater.next_row_is_slow:
            run.save(self._folder)
        if with_row:
            run.history.append(self._rater.row(losses))
            run.save(self._folder, is_best=self._rater.last_row_is_best)
            self._write_log()
        # From when it was done, so that a slow rival leaves time to train between ratings.
        self._saved_at = run.seconds + time.monotonic() - started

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
            title = f"{run.game.title}, {next(iter(self._rater.rivals)).removeprefix('win_rate ')}"
            learning_curve(run.history, title, 1 / run.game.players).savefig(file, format="png")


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
