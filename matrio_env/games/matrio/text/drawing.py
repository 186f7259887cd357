"""MatriO as a picture: the row matrix on the left, the column matrix above, and their product."""

import functools
from collections.abc import Iterator

from matrio_env.core.game import View
from matrio_env.core.scene import FAINT, INK, RULE, Box, Icon, Label, Layer, Line, Scene, Shape
from matrio_env.drawing import art
from matrio_env.games.matrio.pieces import CARDS, PLAYERS, SUITS, TRAY_PLACES, TRAYS, VALUE
from matrio_env.games.matrio.text.notation import spoken

_LEFT, _TOP, _STEP_X, _STEP_Y, _GAP = 52, 38, 70, 76, 26


def _place(row: int, column: int, width: float = 56) -> Box:
    x = _LEFT + column * _STEP_X + (_GAP + 6 * (column - 4) if column >= 4 else 0)
    return Box(x + (_STEP_X - width) / 2, _TOP + row * _STEP_Y + _GAP * (row >= 4), width, 70)


_PANELS = [Box(606, 14 + 154 * seat, 340, 148) for seat in range(PLAYERS)]
_CELLS = _place(4, 4, 70)._replace(width=3 * _STEP_X + 12, height=3 * _STEP_Y)
_TRAY_BOXES = {name: _place(*place) for name, place in zip(TRAYS.names, TRAY_PLACES, strict=True)}


@functools.cache
def _table() -> Layer:
    shapes: list[Shape] = [
        Label("MatriO", 44, 50, 34, INK, "start", True),
        Label("Each cell is its row times its column,", 44, 90, 16, FAINT, "start"),
        Label("suit by suit. Red cards are negative.", 44, 111, 16, FAINT, "start"),
    ]
    for (top, left), (bottom, right) in (((4, 0), (6, 3)), ((0, 4), (3, 6)), ((4, 4), (6, 6))):
        first, last = _place(top, left, 70), _place(bottom, right, 70)
        width, height = last.x + last.width - first.x, last.y + last.height - first.y
        shapes += art.brackets(first.x - 6, first.y - 6, width + 12, height + 12)
    for number in range(3):
        shapes.append(Label(f"r{number + 1}", 28, _place(4 + number, 0).y + 35, 16, FAINT))
        shapes.append(Label(f"c{number + 1}", _place(0, 4 + number).x + 28, 19, 16, FAINT))
    for index, suit in enumerate(SUITS):
        above, beside, colour = _place(4, index), _place(index, 4), art.suit_colour(suit)
        shapes.append(Icon(suit, above.x + 28, above.y - 17, 14, colour))
        shapes.append(Icon(suit, beside.x - 28, beside.y + 35, 14, colour))
    return tuple(shapes)


def _tray(name: str, top: str | None, last_move: View | None) -> Layer:
    at = _TRAY_BOXES[name]
    if not top:
        return at._replace(fill=art.WELL), Icon(name[-1], at.x + 28, at.y + 35, 20, RULE)
    if last_move and last_move["tray"] == name:
        return art.card(top, at, marked=True) + art.marker(
            last_move["seat"], at.x + 9, at.y + 61, 10
        )
    return art.card(top, at)


def _worked_sum(view: View) -> Iterator[Shape]:
    """The dot product of the largest cell that the last card is part of."""
    line = view["last_move"]["tray"][:2] if view["last_move"] else None
    cells = [
        (abs(score), f"r{row}", f"c{column}", score)
        for row, scores in enumerate(view["cells"], 1)
        for column, score in enumerate(scores, 1)
        if score is not None and line in (f"r{row}", f"c{column}")
    ]
    if not cells:
        return
    _, row_name, column_name, total = max(cells)
    yield Label(row_name, 112, 160, 16, FAINT, "end")
    yield Label(column_name, 172, 160, 16, FAINT, "end")
    for index, suit in enumerate(SUITS):
        tops = (view["trays"][name + suit] for name in (row_name, column_name))
        left, right = (int(VALUE[CARDS.parse(top)]) for top in tops)
        y = 184 + 23 * index
        yield Icon(suit, 60, y, 13, art.suit_colour(suit))
        for text, x in ((left, 112), ("x", 137), (right, 172), ("=", 198), (left * right, 244)):
            yield Label(str(text), x, y, 16, FAINT if isinstance(text, str) else INK, "end")
    yield Line(((204, 268), (246, 268)), INK, 1)
    yield Label(str(total), 244, 283, 17, INK, "end", True)


def _cell(row: int, column: int, owner: int | None, score: int | None) -> Layer:
    at = _place(4 + row, 4 + column, 70)
    if owner is None:
        return (at._replace(edge=RULE),)
    return (
        at._replace(fill=art.TINTS[owner], edge=art.COLOURS[owner], weight=1.5),
        *art.marker(owner, at.x + 35, at.y + 18, 16),
        Label(str(score), at.x + 35, at.y + 46, 23, bold=True),
    )


def draw(view: View) -> Scene:
    scene = Scene([_table()], list(_TRAY_BOXES.items()))
    scene.panes = [Box(14, 6, 586, 600), *art.own_first(view, _PANELS)]
    scene.remarks = [("The cells are worked out from the trays, which take the cards.", _CELLS)]
    scene.add(*_worked_sum(view))
    for name, top in view["trays"].items():
        scene.add(*_tray(name, top, view["last_move"]))
    for row, column in (divmod(cell, 3) for cell in range(9)):
        scene.add(*_cell(row, column, view["owners"][row][column], view["cells"][row][column]))
    for seat in range(PLAYERS):
        area = _PANELS[seat]
        scene.add(*art.panel(view, seat, area, "", str(view["totals"][seat])))
        names = view["hands"][seat] or [None] * view["hand_sizes"][seat]
        places = art.slots(Box(area.x + 10, area.y + 33, 326, 112), len(names), 43, 52)
        art.hand(scene, names, places, [view["picked"]])
    scene.add(art.caption(view, f"place {spoken(view['picked'])}" if view["picked"] else ""))
    return scene
