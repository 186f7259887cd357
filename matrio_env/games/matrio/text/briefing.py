"""MatriO for a reader who has nothing but text."""

import numpy as np

from matrio_env.compiler.bits import count
from matrio_env.core.game import Options, View
from matrio_env.games.matrio.pieces import CARDS, LINES, SUITS, TRAYS, TRAYS_OF_CELL, VALUE
from matrio_env.games.matrio.rules import State
from matrio_env.games.matrio.text.notation import spoken


def fine_print(options: Options) -> tuple[str, ...]:
    return (
        "The deck has no 4C or 10D, and two jokers. Each player is dealt 13 cards, in secret, and "
        "the turn goes up through the seats. S and C (spades and clubs) are positive; D and H are "
        "negative." + " The first card must be 2C." * options["lead_two_of_clubs"],
        "There are three rows, r1 to r3, and three columns, c1 to c3. Each has a tray for each "
        "suit, such as r1S or c2H. Only a tray's top card counts, with its own value and sign.",
        "The cell r1c2 is worth r1S*c2S + r1D*c2D + r1C*c2C + r1H*c2H, and so on. Whoever fills "
        "the last of its eight trays owns it for good, so one move can claim up to three cells.",
        "A move is a card and a tray, such as: 7S r1S",
    )


def _valued(card: str | None) -> str:
    return f"{spoken(card)} ({VALUE[CARDS.parse(card)]})" if card else "empty"


def briefing(state: State, view: View) -> str:
    moves = zip(state.move_seats, state.move_cards, state.move_trays, strict=True)
    played = [f"p{seat} {spoken(CARDS[card])} {TRAYS[tray]}" for seat, card, tray in moves]
    lines = [f"Moves so far: {', '.join(played[: state.moves]) or 'none'}", "Trays, with values:"]
    for line in LINES:
        lines.append(", ".join(f"{line}{s} {_valued(view['trays'][line + s])}" for s in SUITS))
    lines.append("Cells:")
    values = np.reshape(state.values.tolist(), (2, 3, len(SUITS)))
    for (row, column), product in np.ndenumerate(values[0] @ values[1].T):
        owner, gaps = view["owners"][row][column], TRAYS_OF_CELL[3 * row + column] & ~state.filled
        holder = f"unowned, empty trays {count(gaps)}" if owner is None else f"player_{owner}"
        lines.append(f"r{row + 1}c{column + 1} = {product}, {holder}")
    for seat, (total, cards) in enumerate(zip(view["totals"], view["hand_sizes"], strict=True)):
        standing = "out" if total is None else f"total {total}, cards in hand {cards}"
        lines.append(f"player_{seat}: {standing}")
    hand = view["hands"][view["seat"]]
    seen = {*hand, *view["discarded"][view["seat"]], *view["covered"], *view["trays"].values()}
    unseen = [spoken(card) for card in CARDS.names if card not in seen]
    return "\n".join(
        [
            *lines,
            f"Covered cards: {' '.join(map(spoken, view['covered'])) or 'none'}",
            f"Cards that you have not seen: {' '.join(unseen) or 'none'}",
            f"Your hand: {', '.join(map(_valued, hand))}",
        ]
    )
