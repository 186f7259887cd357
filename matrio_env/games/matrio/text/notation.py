"""MatriO in words: views, the text board, and the reasons for refusing an action."""

from matrio_env.compiler.bits import BitSet, count, has, members, set_of
from matrio_env.core.game import View, status_line
from matrio_env.core.state import NOBODY, RUNNING
from matrio_env.games.matrio.pieces import (
    CARDS,
    CELL_COUNT,
    FIRST_CARD,
    FIRST_TRAY,
    NO_CARD,
    PLAYERS,
    SUIT,
    SUITS,
    TRAY_COUNT,
    TRAYS,
)
from matrio_env.games.matrio.rules import State, hand_of, open_trays

SUIT_WORDS = ("spades", "diamonds", "clubs", "hearts")


def spoken(name: str) -> str:
    """The jokers' names, X1 and X2, would read as "times 1" and "times 2"."""
    return "joker" if name.startswith("X") else name


def _names(cards: BitSet) -> list[str]:
    return [CARDS[card] for card in members(cards)]


def describe(state: State, seat: int | None) -> View:
    seats = range(PLAYERS)

    def per_cell(values: list[int]) -> list[list[int | None]]:
        shown = [values[cell] if has(state.claimed, cell) else None for cell in range(CELL_COUNT)]
        return [shown[:3], shown[3:6], shown[6:]]

    def private(cards: list[BitSet]) -> list[list[str] | None]:
        return [_names(cards[other]) if seat in (None, other) else None for other in seats]

    tops = {tray: int(state.tops[tray]) for tray in members(state.filled)}
    shows_pick = (
        state.picked != NO_CARD and state.status == RUNNING and seat in (None, state.player)
    )
    return {
        "hands": private([hand_of(state, other) for other in seats]),
        "hand_sizes": [count(hand_of(state, other)) for other in seats],
        "discarded": private([state.hands[other] ^ hand_of(state, other) for other in seats]),
        "picked": CARDS[state.picked] if shows_pick else None,
        "starter": None if state.starter == NOBODY else int(state.starter),
        "trays": {
            TRAYS[tray]: CARDS[tops[tray]] if tray in tops else None for tray in range(TRAY_COUNT)
        },
        "covered": _names(state.seen & ~set_of(tops.values())),
        "owners": per_cell(state.owners.tolist()),
        "cells": per_cell(state.cells.tolist()),
        "totals": [None if has(state.out, other) else int(state.totals[other]) for other in seats],
        "last_move": _last_move(state),
    }


def _last_move(state: State) -> View | None:
    if not state.moves:
        return None
    move = state.moves - 1
    return {
        "seat": int(state.move_seats[move]),
        "card": CARDS[state.move_cards[move]],
        "tray": TRAYS[state.move_trays[move]],
    }


def as_text(view: View) -> str:
    last_tray = (view["last_move"] or {}).get("tray")

    def tray(name: str) -> str:
        card = spoken(view["trays"][name] or ".")
        return f"[{card}]" if name == last_tray else card

    def line(label: str, left: list[str], right: list[str]) -> str:
        return f"{label:<3}{''.join(f'{text:^6}' for text in left):<24}" + "".join(
            f"{text:^10}" for text in right
        )

    lines = [line("", [], ["c1", "c2", "c3"])]
    for suit in SUITS:
        heading = [f"{'':>5}"] * 3 + [f"{suit:>6}"]
        lines.append(line("", heading, [tray(f"c{column}{suit}") for column in "123"]))
    lines.append(line("", list(SUITS), []))
    for row, (owners, scores) in enumerate(zip(view["owners"], view["cells"], strict=True), 1):
        cells = [
            "-" if owner is None else f"{score} (p{owner})"
            for owner, score in zip(owners, scores, strict=True)
        ]
        lines.append(line(f"r{row}", [tray(f"r{row}{suit}") for suit in SUITS], cells))
    lines.append("")
    for seat, (total, hand) in enumerate(zip(view["totals"], view["hands"], strict=True)):
        cards = f"{view['hand_sizes'][seat]} cards" if hand is None else " ".join(map(spoken, hand))
        lines.append(f"player_{seat} " + ("  out" if total is None else f"{total:>5}  {cards}"))
    lines.append(
        status_line(view) + (f", placing {spoken(view['picked'])}" if view["picked"] else "")
    )
    return "\n".join(line.rstrip() for line in lines)


def why_illegal(state: State, action: int) -> str:
    if action < FIRST_TRAY:
        card = action - FIRST_CARD
        if state.picked != NO_CARD:
            return f"{spoken(CARDS[state.picked])} is picked, and needs a tray"
        if not has(state.hands[state.player], card):
            # The hand may hold the other joker.
            kind = "the joker " if spoken(CARDS[card]) == "joker" else ""
            return f"{kind}{CARDS[card]} is not in the hand"
        return "the first card must be 2C, since lead_two_of_clubs is on"
    if state.picked == NO_CARD:
        return "a card must be picked before a tray"
    name, suit = CARDS[state.picked], SUIT_WORDS[SUIT[state.picked]]
    if open_trays(state, state.picked) & ~state.filled:
        return f"while a {suit} tray is empty, {name} must go on an empty {suit} tray"
    return f"all {suit} trays are filled, so {name} must cover a card, not fill an empty tray"
