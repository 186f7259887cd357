"""Matrix Conquest as a picture."""

import functools
import math
from collections.abc import Iterator

from matrio_env.core.game import View
from matrio_env.core.scene import (
    FAINT,
    INK,
    RULE,
    WHITE,
    Box,
    Icon,
    Label,
    Layer,
    Line,
    Point,
    Scene,
    Shape,
)
from matrio_env.core.telling import counted
from matrio_env.drawing import art
from matrio_env.games.conquest.pieces import PLAYERS, SQUARE_PLACES, SQUARES
from matrio_env.games.conquest.text.notation import squares_passed, task_of
from matrio_env.games.conquest.text.refusals import why_no_square

_LEFT, _TOP, _STEP = 34, 52, 66
_SIDE = 580
_PANELS = [Box(_SIDE, 121 + 92 * seat, 366, 86) for seat in range(PLAYERS)]
_TABLE, _DICE, _PILES = Box(10, 10, 558, 594), Box(577, 11, 372, 106), Box(577, 490, 372, 110)
_PHASES = ("recruit", "transport", "combat", "mission")
_BOXES = {
    name: Box(_LEFT + _STEP * column, _TOP + _STEP * row, _STEP, _STEP, radius=0)
    for name, (row, column) in zip(SQUARES.names, SQUARE_PLACES, strict=True)
}
# A sacrifice is not among these, since a stray click on the board must not kill an agent.
_SQUARE_ACTIONS = {
    "recruit": "recruit",
    "reinforce": "recruit",
    "source": "from",
    "destination": "to",
    "escape": "escape",
}
_PLAYER_ACTIONS = {"owner": "owner", "overthrow": "target", "insight": "target"}
_TOP_CARDS = {
    "Deck": ("draw", "Only the top card of the deck, on the left, can be drawn."),
    "Discards": ("take", "Only the top discard, on the left, can be taken."),
}
_CORNERS = ((1, -1), (-1, 1), (1, 1), (-1, -1))
# For each face of a die, its pips among nine places.
_PIPS = ("4", "26", "246", "0268", "02468", "023568")


def _middle(square: str) -> Point:
    return _BOXES[square].x + _STEP / 2, _BOXES[square].y + _STEP / 2


@functools.cache
def _board() -> Layer:
    shapes: list[Shape] = [Box(_LEFT, _TOP, 8 * _STEP, 8 * _STEP, "#f3f1ea", None, 0, 0)]
    for at, (row, column) in zip(_BOXES.values(), SQUARE_PLACES, strict=True):
        shapes += [at._replace(fill="#dedbd0")] * ((row + column) % 2)
    shapes.append(Box(_LEFT, _TOP, 8 * _STEP, 8 * _STEP, None, FAINT, 1, 0))
    for file, rank in zip("abcdefgh", "12345678", strict=True):
        x, y = _middle(file + rank)
        shapes += [Label(file, x, _TOP + 8 * _STEP + 12, 15, FAINT), Label(rank, 21, y, 15, FAINT)]
    return (*shapes, Label("Matrix Conquest", _LEFT, 27, 24, INK, "start", True))


def _marks(view: View) -> Iterator[Shape]:
    """This turn's fights, and the move being made or the last one."""
    move = view["move"] or view["last_move"]
    for square in filter(None, (move["from"], move["to"])) if move else ():
        yield _BOXES[square]._replace(fill=art.HIGHLIGHT)
    for square in view["fought"]:
        x, y = _BOXES[square][:2]
        if not view["fight"] or square != view["fight"]["square"]:
            yield Icon("star", x + 9, y + 9, 14, art.RED)
    if view["fight"]:
        yield _BOXES[view["fight"]["square"]]._replace(edge=art.RED, weight=3)
    if move and move["to"]:
        (x, y), (to_x, to_y) = _middle(move["from"]), _middle(move["to"])
        heading = math.atan2(y - to_y, x - to_x)

        def back(length: float, turn: float = 0) -> Point:
            angle = heading + turn
            return to_x + length * math.cos(angle), to_y + length * math.sin(angle)

        yield Line((back(math.dist((x, y), (to_x, to_y)) - 18), back(28)), INK, 2.5)
        yield Line((back(39, 0.2), back(28), back(39, -0.2)), INK, 2.5)


@functools.lru_cache(4096)
def _stack(square: str, sides: tuple[tuple[int, int], ...]) -> Layer:
    """`sides` are (seat, agents)."""
    x, y = _middle(square)
    if len(sides) == 1:
        seat, agents = sides[0]
        return art.marker(seat, x, y, 30 + 2 * min(agents, 10), str(agents))
    return tuple(
        part
        for (seat, agents), (right, down) in zip(sides, _CORNERS, strict=False)
        for part in art.marker(seat, x + 15 * right, y + 15 * down, 30, str(agents))
    )


@functools.lru_cache(16)
def _stacks(armies: tuple[tuple[tuple[str, int], ...], ...]) -> tuple[Layer, ...]:
    """A layer for each rank, from each seat's (square, agents)."""
    sides: dict[str, list[tuple[int, int]]] = {}
    for seat, own in enumerate(armies):
        for square, agents in own:
            sides.setdefault(square, []).append((seat, agents))
    ranks: dict[str, Layer] = dict.fromkeys("12345678", ())
    for square, there in sides.items():
        ranks[square[1]] += _stack(square, tuple(there))
    return tuple(ranks.values())


@functools.cache
def _square_targets(verb: str) -> tuple[tuple[str, Box], ...]:
    return tuple((f"{verb} {square}", at) for square, at in _BOXES.items())


@functools.cache
def _phases(now: str | None, seat: int) -> Layer:
    shapes: list[Shape] = []
    for index, phase in enumerate(_PHASES):
        at = Box(_SIDE + 92.5 * index, 14, 88, 27, edge=RULE, radius=13)
        if phase == now:
            at = at._replace(fill=art.TINTS[seat], edge=art.COLOURS[seat], weight=2)
        shapes += at, Label(phase.capitalize(), at.x + 44, 27.5, 14, INK if phase == now else FAINT)
    return tuple(shapes)


def _die_shapes(length: int | None, x: float, y: float, fill: str) -> Iterator[Shape]:
    yield Box(x, y, 28, 28, fill, INK, 1.2)
    if length is None:
        yield Label("?", x + 14, y + 14, 17, bold=True)
    for pip in map(int, _PIPS[length - 1]) if length else ():
        yield Icon("circle", x + 7 + 7 * (pip % 3), y + 7 + 7 * (pip // 3), 5.4)


_die = functools.cache(lambda *arguments: tuple(_die_shapes(*arguments)))


def _dice_or_fight(view: View) -> Iterator[Shape]:
    yield Box(_SIDE, 52, 366, 62, WHITE, art.RED if view["fight"] else RULE, 1, 8)
    if fight := view["fight"]:
        escape = f"; {fight['escaping']} escaping" if fight["escaping"] else ""
        yield Label(f"Sixes on {fight['square']}{escape}", _SIDE + 12, 66, 13, FAINT, "start")
        sides = [(seat, sixes) for seat, sixes in enumerate(fight["sixes"]) if sixes is not None]
        for index, (seat, sixes) in enumerate(sides):
            yield from art.marker(seat, _SIDE + 23 + 84 * index, 93, 20)
            yield Label(str(sixes), _SIDE + 41 + 84 * index, 93, 21, INK, "start", True)
        return
    if view["fought"] and view["phase"] != "transport":
        yield Icon("star", _SIDE + 20, 93, 14, art.RED)
        yield Label("marks the latest fights", _SIDE + 34, 93, 13, FAINT, "start")
    planned = f"; the Architect plans {' and '.join(map(str, view['plans']))}" * bool(view["plans"])
    tinted = ", Manipulation tinted" * bool(view["manipulations"])
    yield Label(f"Rolls{tinted}{planned}", _SIDE + 12, 66, 13, FAINT, "start")
    dice = [(length, WHITE) for length in view["rolls"]]
    dice += [(length, art.TINTS[view["active"]]) for length in view["manipulations"]]
    for index, (length, fill) in enumerate(dice):
        yield from _die(length, _SIDE + 12 + 35 * index, 78, fill)


def _players(scene: Scene, view: View) -> None:
    for seat in range(PLAYERS):
        area, faction = _PANELS[seat], view["factions"][seat]
        title, agents = f", {faction.capitalize()}" if faction else "", view["totals"][seat]
        scene.add(*art.panel(view, seat, area, title, counted(agents, "agent")))
        known = view["known"][seat]
        names = known + [None] * (view["hand_sizes"][seat] - len(known))
        places = art.slots(Box(area.x + 10, area.y + 32, 352, 52), len(names), 36, 47)
        art.hand(scene, names, places, view["set"]["cards"] if view["set"] else ())
        if verb := _PLAYER_ACTIONS.get(view["stage"]):
            seats_on = (seat - view["to_move"]) % PLAYERS
            scene.targets += [(f"{verb} +{seats_on}", area)] * (seats_on > 0 or verb == "owner")


def _piles(scene: Scene, view: View) -> None:
    is_choosing = view["stage"] == "keep"
    drawn = view["offered"] + [None] * (2 - len(view["offered"]))
    rows = (
        ("Drawn", drawn, "keep one") if is_choosing else ("Deck", view["deck"], None),
        ("Discards", view["discards"], None),
    )
    for index, (title, cards, note) in enumerate(rows):
        y = 494 + 54 * index
        scene.add(
            Label(title, _SIDE + 2, y + 15, 14, INK, "start"),
            Label(
                note or counted(len(cards), "card"),
                _SIDE + 2,
                y + 33,
                13,
                FAINT,
                "start",
            ),
        )
        places = art.slots(Box(_SIDE + 88, y, 280, 52), len(cards[:7]), 36, 47)
        if title == "Drawn":
            art.hand(scene, cards, places)
            continue
        scene.add(*(part for pair in zip(cards, places, strict=False) for part in art.card(*pair)))
        action, remark = _TOP_CARDS[title]
        scene.targets.append((action, Box(_SIDE + 88, y, 36, 47)))
        scene.remarks += [(remark, at) for at in places[1:]]


def draw(view: View) -> Scene:
    own, *others = art.own_first(view, _PANELS)
    scene = Scene([_board()], panes=[_TABLE, _DICE, own, _PILES, *others])
    scene.add(*_marks(view))
    scene.layers += _stacks(tuple(tuple(own.items()) for own in view["agents"]))
    scene.add(Label(f"round {view['round']} of {view['max_cycles']}", 562, 29, 15, FAINT, "end"))
    scene.add(*_phases(view["phase"], view["active"]))
    scene.add(*_dice_or_fight(view))
    _players(scene, view)
    _piles(scene, view)
    scene.add(art.caption(view, task_of(view)))
    if verb := _SQUARE_ACTIONS.get(view["stage"]):
        scene.targets += _square_targets(verb)
    elif view["stage"]:
        scene.remarks.append((why_no_square(view), Box(_LEFT, _TOP, 8 * _STEP, 8 * _STEP)))
    if view["stage"] == "drop":
        passed = enumerate(squares_passed(view["move"]), 1)
        scene.targets += [(f"drop {steps}", _BOXES[square]) for steps, square in passed]
    return scene
