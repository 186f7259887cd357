"""A paper's figure and table from training runs, with intervals over their seeds."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from matrio_env.baselines.arena.intervals import Moments, spanning, wilson
from matrio_env.baselines.arena.run_folders import EXPLOITABILITY, SavedRun, saved_runs
from matrio_env.core.errors import InputError, import_extra
from matrio_env.core.files import PathLike, replacing, write_whole
from matrio_env.formats.escaping import as_csv, printable

__all__ = ["Report", "report"]

_POINTS = 200
_TIE = 5e-4  # the table shows three decimals
_MARKDOWN_MARKS = re.compile(r"[\\`*_|<>\[\]&~$]")
# tabulate escapes the rest. After a row's \\, LaTeX would take [ or * as that command's argument.
_LATEX_MARKS = str.maketrans({"|": r"\textbar{}", "[": "{[}", "*": "{*}"})


@dataclass(frozen=True)
class _Group:
    """Runs that differ only in their seeds."""

    name: str
    runs: list[SavedRun]

    @property
    def label(self) -> str:
        return printable(self.name) + " (unfinished)" * (not all(r.is_finished for r in self.runs))

    @property
    def measures(self) -> list[str]:
        return [m for m in self.runs[0].curves if all(m in run.curves for run in self.runs)]

    @property
    def games(self) -> int:
        """How many games are behind a mean win rate, if every run had as few as the fewest."""
        return min(run.eval_games for run in self.runs) * len(self.runs)

    def estimate(self, sample: np.ndarray, measure: str) -> dict[str, float | None]:
        """Student's interval over the seeds, but never narrower than the games' own luck."""
        mean = float(sample.mean())
        # Exact figures that tie say nothing of how far another seed might be.
        if len(sample) == 1 or (measure == EXPLOITABILITY and np.ptp(sample) < _TIE):
            return {"mean": mean, "low": None, "high": None}
        low, high = Moments.of(sample).interval(np.inf if measure == EXPLOITABILITY else 1.0)
        if measure != EXPLOITABILITY:
            low, high = spanning((low, high), wilson(min(max(mean, 0), 1), self.games))
        return {"mean": mean, "low": max(low, 0.0), "high": high}


@dataclass(frozen=True)
class Report:
    """Each figure is the mean over seeds of a run's last rating, with a 95% interval."""

    _groups: Sequence[_Group]

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each run and measure. `low` and `high` are None where seeds show no spread."""
        return [
            {
                "run": group.label,
                "game": group.runs[0].env,
                "seeds": len(group.runs),
                "decisions": round(np.mean([run.steps for run in group.runs])),
                "minutes": float(np.mean([run.seconds for run in group.runs])) / 60,
                "measure": measure,
                **group.estimate(
                    np.array([run.curves[measure][-1, 1] for run in group.runs]), measure
                ),
            }
            for group in self._groups
            for measure in group.measures
        ]

    def csv(self) -> str:
        return as_csv(self.rows)

    def markdown(self) -> str:
        cells = [[_MARKDOWN_MARKS.sub(r"\\\g<0>", cell) for cell in row] for row in self._cells()]
        return _laid_out(cells, "pipe")

    def latex(self) -> str:
        """A `tabular`, which needs the package booktabs."""
        return _laid_out(self._cells(), "latex_booktabs").translate(_LATEX_MARKS)

    def figure(self) -> Any:
        """A Matplotlib figure, with a panel for each game and measure."""
        panels = list({(g.runs[0].env, m): None for g in self._groups for m in g.measures})
        width = min(len(panels), 3)
        height = -(-len(panels) // width)
        figure = import_extra("matplotlib.figure", "train").Figure(
            (3.8 * width, 2.9 * height), dpi=150, layout="constrained"
        )
        for place, (env, measure) in enumerate(panels, 1):
            axes, lines = figure.add_subplot(height, width, place), {}
            for index, group in enumerate(self._groups):
                if group.runs[0].env == env and measure in group.measures:
                    line = _draw(axes, group, measure, f"C{index}")
                    lines[line] = group.label
            axes.set_title(printable(env), fontsize=10, parse_math=False)
            axes.set_ylabel(printable(measure).replace("win_rate", "win rate"), parse_math=False)
            axes.set(xlabel="million decisions", ylim=(0, None))
            axes.spines[["top", "right"]].set_visible(False)
            legend = axes.legend(lines, [""] * len(lines), frameon=False, fontsize=8)
            # Set afterwards, since a legend would drop a label that starts with _.
            for text, label in zip(legend.get_texts(), lines.values(), strict=True):
                text.set(text=label, parse_math=False)
        return figure

    def save(self, folder: PathLike) -> list[Path]:
        """Write the table as Markdown, CSV and LaTeX, and the figure as PDF and PNG."""
        texts = {"table.md": self.markdown(), "table.csv": self.csv(), "table.tex": self.latex()}
        figure, pictures = self.figure(), ("figure.pdf", "figure.png")
        Path(folder).mkdir(parents=True, exist_ok=True)
        for name in pictures:
            with replacing(Path(folder, name)) as file:
                figure.savefig(file, format=name[-3:])
        for name, text in texts.items():
            write_whole(Path(folder, name), text)
        return [Path(folder, name) for name in (*texts, *pictures)]

    def _cells(self) -> list[list[str]]:
        """A line for each run, and a column for each measure."""
        measures = list({measure: None for group in self._groups for measure in group.measures})
        titles = [printable(each).replace("win_rate", "wins") for each in measures]
        titles = [title[0].upper() + title[1:] for title in titles]
        lines = [["Run", "Game", "Seeds", "Decisions", "Minutes", *titles]]
        for group in self._groups:
            rows = {row["measure"]: row for row in Report([group]).rows}
            row = next(iter(rows.values()))
            spent = [str(row["seeds"]), f"{row['decisions']:,}", f"{row['minutes']:.1f}"]
            figures = [_shown(rows[each]) if each in rows else "" for each in measures]
            lines.append([row["run"], printable(row["game"]), *spent, *figures])
        return lines


def report(runs: Iterable[PathLike] | PathLike) -> Report:
    """Each of `runs` is a folder that `train` or `train_seeds` wrote.

    Folders of single runs are pooled if they differ only in their seeds.
    """
    folders = [Path(runs)] if isinstance(runs, str | Path) else list(map(Path, runs))  # type: ignore[arg-type]
    if not folders:
        raise InputError("A report needs one run or more.")
    return Report(list(_groups(folders)))


def _groups(folders: Sequence[Path]) -> Iterator[_Group]:
    pools, seen = list[tuple[list[Path], list[SavedRun]]](), set[Path]()
    for folder in folders:
        runs = saved_runs(folder)
        for run in runs:
            if run.folder.resolve() in seen:
                raise InputError(f"The run in {run.folder} is named twice.")
            seen.add(run.folder.resolve())
            if run.recipe != runs[0].recipe:
                raise InputError(f"{run.folder} and {runs[0].folder} have different settings.")
        for names, pool in pools:
            are_single = runs[0].folder == folder and pool[0].folder == names[0]
            if are_single and all(
                r.recipe == runs[0].recipe and r.seed != runs[0].seed for r in pool
            ):
                names.append(folder)
                pool += runs
                break
        else:
            pools.append(([folder], runs))
    names_differ = len({folder.resolve().name for folder in folders}) == len(folders)
    for names, pool in pools:
        group = _Group(", ".join(n.resolve().name if names_differ else str(n) for n in names), pool)
        if not group.measures:
            raise InputError(f"The seeds in {group.name} were not rated against the same rival.")
        yield group


def _laid_out(cells: list[list[str]], style: str) -> str:
    """Names go to the left and figures to the right. A run named 1e3 keeps that name."""
    sides = ["left"] * 2 + ["right"] * (len(cells[0]) - 2)
    return tabulate(cells, "firstrow", style, disable_numparse=True, colalign=sides) + "\n"


def _shown(row: dict[str, Any]) -> str:
    scale, form, unit = (1, ".3f", "") if row["measure"] == EXPLOITABILITY else (100, ".1f", "%")
    text = f"{scale * row['mean']:{form}}{unit}"
    if row["low"] is None:
        return text
    return f"{text} ({scale * row['low']:{form}} to {scale * row['high']:{form}})"


def _draw(axes: Any, group: _Group, measure: str, colour: str) -> Any:
    """Seeds are rated at different steps, so their curves are interpolated where all have one."""
    curves = [run.curves[measure] for run in group.runs]
    stop = min(curve[-1, 0] for curve in curves)
    steps = np.linspace(min(max(curve[0, 0] for curve in curves), stop), stop, _POINTS)
    values = np.stack([np.interp(steps, *curve.T) for curve in curves], axis=1)
    if len(curves) > 1:
        bands = [group.estimate(sample, measure) for sample in values]
        low, high = (np.array([band[key] for band in bands], float) for key in ("low", "high"))
        axes.fill_between(steps / 1e6, low, high, color=colour, alpha=0.2, lw=0)
    return axes.plot(steps / 1e6, values.mean(axis=1), color=colour, marker=".", markevery=[-1])[0]
