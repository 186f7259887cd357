"""Letter Grid in words: views, the text board, and the reasons for refusing an action."""

from collections.abc import Iterable

from matrio_env.compiler.bits import count, members
from matrio_env.core.game import View, status_line
from matrio_env.core.state import RUNNING
from matrio_env.games.letter_grid.knowledge import rounds_scored, victor_of
from matrio_env.games.letter_grid.pieces import (
    ACTIONS,
    CARDS,
    CHALLENGER,
    FRAME,
    LABELS,
    PLAYERS,
    SQUARE_COUNT,
)
from matrio_env.games.letter_grid.rules import (
    CHOOSE_DECK,
    CHOOSE_LABELS,
    PHASES,
    PICK_CARD,
    PICK_SQUARE,
    SCORED,
    UNLABELLED,
    State,
    placements,
    placer_of,
    role_of,
    round_points,
)

TASKS = {
    "deck": "add a card to the deck",
    "labels": "choose labels",
    "card": "pick a card to place",
    "square": "pick a square",
}


def _names(cards: Iterable[int]) -> list[str]:
    return [CARDS[card] for card in sorted(cards)]


def _copies(counts: list[int]) -> list[int]:
    return [card for card, copies in enumerate(counts) for _ in range(copies)]


def describe(state: State, seat: int | None) -> View:
    seats = range(PLAYERS)
    visible = [seat in (None, owner) for owner in seats]
    this_round = _describe_round(state, int(state.this_round), seat)
    decks = [
        state.decks.tolist()[state.this_round][owner][: state.chosen[owner]] for owner in seats
    ]
    in_play = [[], []] if state.phase == SCORED else decks
    reserves = [_copies(counts) for counts in state.reserve.tolist()]

    def private(cards: list[list[int]]) -> list[list[str] | None]:
        return [
            _names(cards[owner]) if visible[owner] or state.open_cards else None for owner in seats
        ]

    shows_pick = state.phase == PICK_SQUARE and state.status == RUNNING and visible[state.player]
    return {
        "round": int(state.this_round) + 1,
        "rounds": int(state.rounds),
        "phase": PHASES[state.phase],
        "wins": state.wins.tolist(),
        "net": state.net.tolist(),
        "inventories": private([reserves[owner] + in_play[owner] for owner in seats]),
        "inventory_sizes": state.sizes.tolist(),
        "shown": [_names(_copies(counts)) for counts in state.shown.tolist()],
        "reserves": private(reserves),
        "decks": private(decks),
        "hands": private(
            [[decks[o][place] for place in members(state.unplayed[o])] for o in seats]
        ),
        "hand_sizes": [count(state.unplayed[owner]) for owner in seats],
        "picked": CARDS[state.picked] if shows_pick else None,
        **this_round,
        "earlier_rounds": [
            _describe_round(state, index, seat) for index in range(state.this_round)
        ],
    }


def _describe_round(state: State, index: int, seat: int | None) -> View:
    is_scored = index < rounds_scored(state)
    role = CHALLENGER if seat is None else role_of(seat, index)
    labels = [int(state.labels[index, owner]) for owner in range(PLAYERS)]
    squares: list[View | None] = [None] * SQUARE_COUNT
    for turn in range(placements(state) if is_scored else state.placed):
        squares[FRAME[role, state.placed_squares[index, turn]]] = {
            "seat": int(placer_of(state, index, turn)),
            "card": CARDS[state.placed_cards[index, turn]],
            "turn": turn + 1,
        }
    return {
        "challenger": index % 2,
        "labels": [
            LABELS[label] if label != UNLABELLED and (is_scored or seat in (None, owner)) else None
            for owner, label in enumerate(labels)
        ],
        "starter": None if UNLABELLED in labels else int(placer_of(state, index, 0)),
        "board": [squares[:3], squares[3:6], squares[6:]],
        "result": _describe_result(state, index) if is_scored else None,
    }


def _describe_result(state: State, index: int) -> View:
    return {
        "points": [int(round_points(state, index, owner)[0]) for owner in range(PLAYERS)],
        "winner": int(victor_of(state, index)) if any(state.wins) else None,
        "stake": None if state.open_cards else CARDS[state.stakes[index]],
    }


def edge_letters(played: View, seat: int | None) -> tuple[str, str]:
    """The letters of a round's columns and rows as `seat` faces them, with ? for unknown ones."""
    challenger = played["challenger"]
    columns, rows = (played["labels"][owner] or "???" for owner in (challenger, 1 - challenger))
    return columns, rows if seat == 1 - challenger else rows[::-1]


def result_line(result: View) -> str:
    winner, points = result["winner"], result["points"]
    if winner is None:
        return f"a draw at {points[0]} each"
    won = f"player_{winner} won {points[winner]} to {points[1 - winner]}"
    is_tied = points[0] == points[1]
    if result["stake"]:
        return f"{won}{', with more squares' * is_tied}, and took {result['stake']}"
    return f"{won}, holding more of the three squares" if is_tied else won


def _board_lines(view: View) -> list[str]:
    columns, rows = edge_letters(view, view["seat"])
    lines = [" " * 6 + "".join(f"{f'c{n} {letter}':^11}" for n, letter in enumerate(columns, 1))]
    for number, (letter, row) in enumerate(zip(rows, view["board"], strict=True), 1):
        cards = (f"{placed['card']} (p{placed['seat']})" if placed else "." for placed in row)
        lines.append(f"r{number} {letter}  " + "".join(f"{card:^11}" for card in cards))
    return lines


def as_text(view: View) -> str:
    lines = [f"round {view['round']} of {view['rounds']}, player_{view['challenger']} challenges"]
    if view["earlier_rounds"]:
        lines.append("last round: " + result_line(view["earlier_rounds"][-1]["result"]))
    lines += _board_lines(view)
    for seat in range(PLAYERS):
        lines.append(
            f"player_{seat}  {view['wins'][seat]} won, {view['inventory_sizes'][seat]} cards"
        )
        if view["hands"][seat] is None:
            lines.append(f"  hand: {view['hand_sizes'][seat]} cards")
        else:
            lines.append("  hand: " + " ".join(view["hands"][seat]))
            lines.append("  reserve: " + " ".join(view["reserves"][seat]))
    return _with_outcome(lines, view)


def small_as_text(view: View) -> str:
    lines = ["player_0 labels the columns and player_1 the rows", *_board_lines(view)]
    lines += [f"player_{seat}  hand: {' '.join(hand)}" for seat, hand in enumerate(view["hands"])]
    return _with_outcome(lines, view)


def _with_outcome(lines: list[str], view: View) -> str:
    if view["result"]:
        lines.append(result_line(view["result"]))
    task = f": {TASKS[view['phase']]}" if view["to_move"] is not None else ""
    lines.append(status_line(view) + task + (f" for {view['picked']}" if view["picked"] else ""))
    return "\n".join(line.rstrip() for line in lines)


def why_illegal(state: State, action: int) -> str:
    wanted = {CHOOSE_LABELS: "labels", PICK_SQUARE: "square"}.get(state.phase, "card")
    if ACTIONS.block_of(action) != wanted:
        return f"it is time to {TASKS[PHASES[state.phase]]}"
    if state.phase == CHOOSE_DECK:
        return f"the inventory has no {ACTIONS[action]} left"
    if state.phase == PICK_CARD:
        return f"{ACTIONS[action]} is not among the unplayed cards of the deck"
    return "a card must go on an empty square"
