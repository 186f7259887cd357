"""The pieces that the games' pictures share: cards, players' markers and panels."""

import functools
from collections.abc import Sequence

from matrio_env.core.game import View, status_line
from matrio_env.core.scene import (
    FAINT,
    HEIGHT,
    INK,
    RULE,
    WHITE,
    Box,
    Icon,
    Label,
    Layer,
    Line,
    Scene,
)

# Okabe and Ito's colours, which colour-blind readers tell apart. Each has its own shape too.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")
TINTS = ("#dcecf6", "#fcefd2", "#d8f1e9", "#f7e6ef")
_MARKERS = ("circle", "square", "shield", "rhombus")
_ON_MARKER = (WHITE, INK, WHITE, INK)
RED, HIGHLIGHT, WELL = "#c2262e", "#fff3a6", "#efede7"
_BACK = "#66728a"


def suit_colour(suit: str) -> str:
    return RED if suit in "DH" else INK


@functools.lru_cache(4096)
def marker(seat: int, x: float, y: float, size: float, text: str = "") -> Layer:
    icon = Icon(_MARKERS[seat], x, y, size, COLOURS[seat])
    return (icon, Label(text, x, y, size * 0.5, _ON_MARKER[seat], bold=True)) if text else (icon,)


@functools.lru_cache(8192)
def card(name: str | None, at: Box, *, marked: bool = False) -> Layer:
    """A playing card that fills `at`: a rank over a suit, a joker, or for None a back."""
    x, y, width, height = at[:4]
    if name is None:
        inner = Box(x + 4, y + 4, width - 8, height - 8, None, "#aab3c4", 1, 2)
        return Box(x, y, width, height, _BACK, WHITE, 1), inner
    face = Box(x, y, width, height, *((HIGHLIGHT, INK, 2.5) if marked else (WHITE, "#9b9da3", 1)))
    is_joker, size = name.startswith("X"), min(height * 0.36, width * 0.58)
    rank, suit = ("joker", "star") if is_joker else (name[:-1], name[-1])
    colour = FAINT if is_joker else suit_colour(suit)
    return (
        face,
        Label(
            rank,
            x + width / 2,
            y + height * 0.28,
            width * 0.32 if is_joker else size,
            colour,
            bold=True,
        ),
        Icon(suit, x + width / 2, y + height * 0.7, size, colour),
    )


@functools.lru_cache(1024)
def slots(area: Box, count: int, width: float, height: float) -> tuple[Box, ...]:
    """Places for `count` cards in rows, of that size if they fit in `area`, and else smaller."""
    while int(area.width // (width + 3)) * int(area.height // (height + 3)) < count:
        width, height = width * 0.95, height * 0.95
    across = int(area.width // (width + 3))
    places = (divmod(index, across) for index in range(count))
    return tuple(
        Box(area.x + column * (width + 3), area.y + row * (height + 3), width, height)
        for row, column in places
    )


@functools.lru_cache(1024)
def _cards(
    names: tuple[str | None, ...], places: tuple[Box, ...], marked: tuple[str, ...]
) -> tuple[Layer, tuple[tuple[str, Box], ...]]:
    pairs = list(zip(names, places, strict=True))
    layer = tuple(part for name, at in pairs for part in card(name, at, marked=name in marked))
    return layer, tuple((name, at) for name, at in pairs if name)


def hand(
    scene: Scene, names: Sequence[str | None], places: tuple[Box, ...], marked: Sequence[str] = ()
) -> None:
    """Draw cards as one layer. Each that is face up can be clicked."""
    layer, targets = _cards(tuple(names), places, tuple(marked))
    scene.layers.append(layer)
    scene.targets += targets


def panel(view: View, seat: int, area: Box, title: str, figure: str) -> Layer:
    """A player's frame and heading. The mover's and the winners' stand out."""
    is_lit = view["to_move"] == seat or seat in view["winners"]
    name = f"player_{seat}{' (you)' if view['seat'] == seat else ''}{title}"
    return _panel(seat, area, name, figure, is_lit, seat in view["out"])


@functools.lru_cache(1024)
def _panel(seat: int, area: Box, name: str, figure: str, is_lit: bool, is_out: bool) -> Layer:
    style, middle = (TINTS[seat], COLOURS[seat], 2) if is_lit else (WHITE, RULE, 1), area.y + 17
    return (
        Box(*area[:4], *style, 8),
        *marker(seat, area.x + 19, middle, 18),
        Label(name, area.x + 35, middle, 15, FAINT if is_out else INK, "start"),
        Label("out" if is_out else figure, area.x + area.width - 12, middle, 16, INK, "end", True),
    )


def own_first(view: View, panels: Sequence[Box]) -> list[Box]:
    """The players' panels as panes, going round the table from the viewer."""
    panes = [Box(at.x - 3, at.y - 3, at.width + 6, at.height + 6) for at in panels]
    return panes[view["seat"] or 0 :] + panes[: view["seat"] or 0]


def caption(view: View, task: str = "") -> Label:
    text = status_line(view) + (f": {task}" if task and view["to_move"] is not None else "")
    return Label(text, 24, HEIGHT - 18, 15, INK, "start")


def brackets(x: float, y: float, width: float, height: float) -> Layer:
    return tuple(
        Line(((edge + lip, y), (edge, y), (edge, y + height), (edge + lip, y + height)))
        for edge, lip in ((x, 8), (x + width, -8))
    )


def text_scene(text: str) -> Scene:
    """The picture of a game that has no drawing of its own."""
    lines = enumerate(text.splitlines())
    return Scene([tuple(Label(line, 24, 28 + 22 * row, 16, INK, "start") for row, line in lines)])
