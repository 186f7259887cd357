"""Letter Grid as a picture, in the viewer's own frame."""

from collections import Counter

from matrio_env.core.game import View
from matrio_env.core.scene import FAINT, INK, RULE, WHITE, Box, Label, Layer, Scene, Shape
from matrio_env.drawing import art
from matrio_env.games.letter_grid.pieces import CARDS, PLAYERS, POINTS, SQUARE_PLACES
from matrio_env.games.letter_grid.text.notation import TASKS, edge_letters, result_line

_LEFT, _TOP, _STEP = 92, 134, 142
_TABLE = Box(14, 12, 536, 596)
_PANELS = [Box(566, 14 + 306 * seat, 380, 298) for seat in range(PLAYERS)]
_OPEN_PANELS = [Box(566, _TOP + 216 * seat, 380, 204) for seat in range(PLAYERS)]
_IS_IN_DECK = "That card is already in your deck. Undo takes back the last one that you added."
_IS_NOT_IN_DECK = "That card is not in your deck for this round, so it cannot be placed."


def _card(name: str | None, at: Box, *, marked: bool = False, edge: str = "#9b9da3") -> Layer:
    if name is None:
        return art.card(None, at)
    x, weight = at.x + at.width / 2, 2.5 if marked or at.width > 70 else 1
    return (
        at._replace(fill=art.HIGHLIGHT if marked else WHITE, edge=edge, weight=weight),
        Label(name[0], x, at.y + at.height * 0.36, at.height * 0.42, bold=True),
        Label(name[1:], x, at.y + at.height * 0.75, at.height * 0.24),
    )


def _edges(view: View, columns: str, rows: str) -> Layer:
    """Each letter is beside the marker of the player who chose it."""
    shapes: list[Shape] = []
    for index in range(3):
        along = _STEP * index + _STEP / 2 - 3
        shapes += art.marker(view["challenger"], _LEFT + along, _TOP - 28, 38, columns[index])
        shapes += art.marker(1 - view["challenger"], _LEFT - 32, _TOP + along, 38, rows[index])
        shapes.append(Label(f"c{index + 1}", _LEFT + along, _TOP + 3 * _STEP + 7, 15, FAINT))
        shapes.append(Label(f"r{index + 1}", _LEFT + 3 * _STEP + 9, _TOP + along, 15, FAINT))
    return tuple(shapes)


def _square(at: Box, placed: View | None, letter: str | None, last_turn: int) -> Layer:
    """`letter` is set where the square is known to count."""
    shapes: list[Shape] = [at._replace(fill=art.WELL, edge=INK if letter else RULE, radius=8)]
    if letter:
        shapes[0] = at._replace(fill="#e2dfd5", edge=INK, weight=2, radius=8)
        words = f"counts as {letter}"
        if placed:
            words = f"{letter}: scores {POINTS[CARDS.parse(placed['card']), 'ABC'.index(letter)]}"
        shapes.append(Label(words, at.x + at.width / 2, at.y + 123, 15))
    if placed:
        face, seat = Box(at.x + 29, at.y + 12, 78, 98), placed["seat"]
        is_last = placed["turn"] == last_turn
        shapes += _card(placed["card"], face, marked=is_last, edge=art.COLOURS[seat])
        shapes += art.marker(seat, face.x + 12, face.y + 13, 14)
    return tuple(shapes)


def _player(scene: Scene, view: View, seat: int) -> None:
    area, role = _PANELS[seat], "columns" if seat == view["challenger"] else "rows"
    scene.add(*art.panel(view, seat, area, f", {role}", f"{view['wins'][seat]} won"))
    is_open = view["hands"][seat] is not None
    held = view["hands"][seat] or [None] * view["hand_sizes"][seat]
    others = Counter(view["reserves"][seat] if is_open else view["shown"][seat])
    in_hand = art.slots(Box(area.x + 11, area.y + 58, 362, 80), len(held), 57, 74)
    beside = art.slots(Box(area.x + 11, area.y + 164, 362, 130), len(others), 48, 62)
    picked = held.index(view["picked"]) if view["picked"] and view["to_move"] == seat else None
    size = view["inventory_sizes"][seat]
    heading = "Rest of the inventory" if is_open else f"Seen so far, of {size} cards"
    shapes: list[Shape] = [
        Label(f"Deck for round {view['round']}", area.x + 12, area.y + 45, 13, FAINT, "start"),
        Label(heading, area.x + 12, area.y + 151, 13, FAINT, "start"),
    ]
    for index, (name, at) in enumerate(zip(held, in_hand, strict=True)):
        shapes += _card(name, at, marked=index == picked)
    for (name, copies), at in zip(others.items(), beside, strict=True):
        shapes += _card(name, at)
        if copies > 1:
            corner = (at.x + at.width - 2, at.y + at.height * 0.13)
            shapes.append(Label(f"x{copies}", *corner, at.height * 0.18, FAINT, "end"))
    scene.add(*shapes)
    if view["to_move"] == seat and is_open:
        if view["phase"] == "deck":
            scene.targets += zip(others, beside, strict=True)
            scene.remarks += [(_IS_IN_DECK, at) for at in in_hand]
        else:
            scene.targets += zip(held, in_hand, strict=True)
            scene.remarks += [(_IS_NOT_IN_DECK, at) for at in beside]


def _open_player(scene: Scene, view: View, seat: int) -> None:
    """A small game's player, who has only a hand, face up."""
    area = _OPEN_PANELS[seat]
    points = f"{view['result']['points'][seat]} points" if view["result"] else ""
    scene.add(*art.panel(view, seat, area, (", columns", ", rows")[seat], points))
    held, is_mover = view["hands"][seat], view["to_move"] == seat
    places = art.slots(Box(area.x + 11, area.y + 68, 362, 110), len(held), 70, 91)
    heading = "Cards to place" if held else "No cards left"
    shapes: list[Shape] = [Label(heading, area.x + 12, area.y + 51, 13, FAINT, "start")]
    for name, at in zip(held, places, strict=True):
        shapes += _card(name, at, marked=is_mover and name == view["picked"])
    scene.add(*shapes)
    if is_mover and view["seat"] in (None, seat):
        scene.targets += zip(held, places, strict=True)


def _board(scene: Scene, played: View, seat: int | None) -> None:
    columns, rows = edge_letters(played, seat)
    scene.add(*_edges(played, columns, rows))
    last_turn = sum(placed is not None for row in played["board"] for placed in row)
    for row, column in SQUARE_PLACES:
        at = Box(_LEFT + _STEP * column, _TOP + _STEP * row, _STEP - 6, _STEP - 6)
        letter = rows[row] if rows[row] == columns[column] != "?" else None
        scene.add(*_square(at, played["board"][row][column], letter, last_turn))
        scene.targets.append((f"r{row + 1}c{column + 1}", at))


def _footer(scene: Scene, view: View) -> None:
    earlier = [
        f"Round {view['round'] - 1}: {result_line(each['result'])}"
        for each in view["earlier_rounds"][-1:]
    ]
    news = result_line(view["result"]) if view["result"] else "".join(earlier)
    scene.add(Label(news, 24, 596, 15, FAINT, "start"))
    is_told = view["seat"] in (None, view["to_move"])
    scene.add(art.caption(view, TASKS.get(view["phase"], "") * is_told))


def draw(view: View) -> Scene:
    # While new decks are chosen, the last round stays on the table, or nobody would see it end.
    is_between = view["phase"] == "deck" and view["earlier_rounds"]
    played = view["earlier_rounds"][-1] if is_between else view
    heading = f"round {view['round'] - bool(is_between)} of {view['rounds']}"
    notes = [f"Decks are being chosen for round {view['round']}"] if is_between else []
    notes += [f"From player_{played['challenger']}'s side"] * (view["seat"] is None)
    scene = Scene(panes=[_TABLE, *art.own_first(view, _PANELS)])
    scene.add(
        Label("Letter Grid", 24, 36, 28, INK, "start", True),
        Label(heading + ", as it ended" * bool(is_between), 540, 38, 15, FAINT, "end"),
        Label(". ".join(notes), 24, 67, 15, FAINT, "start"),
    )
    _board(scene, played, view["seat"])
    for seat in range(PLAYERS):
        _player(scene, view, seat)
    _footer(scene, view)
    return scene


def draw_small(title: str, view: View) -> Scene:
    scene = Scene(panes=[_TABLE, *art.own_first(view, _OPEN_PANELS)])
    scene.add(
        Label(title, 24, 36, 28, INK, "start", True),
        Label("From player_0's side" * (view["seat"] is None), 24, 67, 15, FAINT, "start"),
    )
    _board(scene, view, view["seat"])
    for seat in range(PLAYERS):
        _open_player(scene, view, seat)
    _footer(scene, view)
    return scene
