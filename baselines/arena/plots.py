"""Pictures of a league."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.colors import TwoSlopeNorm
from matplotlib.figure import Figure

from matrio_env.baselines.arena.ratings import Rating
from matrio_env.core.files import replacing
from matrio_env.formats.escaping import printable

_LONGEST_LABEL = 40


def _labels(names: Sequence[str]) -> list[str]:
    """Long names lose their middle, where file paths differ least."""
    half = _LONGEST_LABEL // 2
    shown = map(printable, names)
    return [f"{n[:half]}…{n[-half:]}" if len(n) > _LONGEST_LABEL else n for n in shown]


def heat_map(names: Sequence[str], table: list[list[float | None]], fair_share: float) -> Figure:
    labels, rates = _labels(names), np.array(table, float)
    side = 1.4 + 0.65 * len(names) + 0.06 * max(map(len, labels))
    figure = Figure((side + 0.4, side), dpi=130, layout="constrained")
    axes, scale = figure.subplots(), TwoSlopeNorm(fair_share, 0, 1)
    axes.imshow(rates, cmap="RdBu", norm=scale)
    for (row, column), rate in np.ndenumerate(rates):
        if not np.isnan(rate):
            colour = "white" if abs(scale(rate) - 0.5) > 0.3 else "black"
            axes.text(column, row, f"{rate:.1%}", ha="center", va="center", color=colour, size=9)
    axes.set_xticks(range(len(names)), labels, parse_math=False, rotation=30, ha="right")
    axes.set_yticks(range(len(names)), labels, parse_math=False)
    axes.set(xlabel="in every other seat", ylabel="in one seat")
    axes.set_title(f"Win rate (fair share {fair_share:.0%})", size=10)
    axes.spines[:].set_visible(False)
    return figure


def rating_plot(ratings: Sequence[Rating]) -> Figure:
    labels = _labels([each.policy for each in ratings])
    size = (4 + 0.07 * max(map(len, labels)), 0.9 + 0.35 * len(ratings))
    figure = Figure(size, dpi=130, layout="constrained")
    axes = figure.subplots()
    for place, each in enumerate(ratings):
        axes.plot(each.ci95, (place, place), "|-", color="C0")
        axes.plot(each.rating, place, "o", color="C0", markersize=4)
    axes.set_yticks(range(len(ratings)), labels, parse_math=False)
    axes.set(xlabel="rating, with 95% interval", ylim=(len(ratings) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    return figure


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as file, warnings.catch_warnings(), rc_context({"svg.fonttype": "none"}):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format=path.suffix[1:])
