"""Set inventories and first-round positions of Letter Grid. A position is reached by playing it."""

from collections.abc import Mapping

import numpy as np

from matrio_env.core import engine
from matrio_env.core.errors import InputError, as_integer, brief, whole_number
from matrio_env.core.game import Options
from matrio_env.core.positions import read_hands, read_list, read_seat
from matrio_env.core.state import NOBODY, is_legal
from matrio_env.games.letter_grid.pieces import (
    CARDS,
    DECK_SIZE,
    FIRST_CARD,
    FIRST_LABELS,
    FIRST_SQUARE,
    FRAME,
    KIND_COUNT,
    LABELS,
    MAX_INVENTORY,
    PLAYERS,
    SQUARE_COUNT,
)
from matrio_env.games.letter_grid.rules import (
    CHOOSE_DECK,
    PICK_CARD,
    State,
    placements,
    set_starter,
    stock,
)
from matrio_env.games.letter_grid.text.notation import why_illegal

ROUND_KEYS = ("labels", "starter", "board", "picked")
POSITION_KEYS = ("inventories", "decks", *ROUND_KEYS, "round")


def stage(states: np.ndarray, position: Options) -> None:
    state: State = states[0]
    # A view of a later round has the same keys, but other roles and knowledge.
    if as_integer(position.get("round", 1)) != 1:
        raise InputError(
            f"Only round 1 can be staged, not round {brief(position['round'])}. "
            "Play on from there, or keep a later position with clone()."
        )
    source = next((key for key in ("inventories", "decks") if key in position), None)
    if source is None:
        raise InputError("A Letter Grid position needs 'inventories' or 'decks'.")
    _set_inventories(state, read_hands(source, position[source], CARDS, PLAYERS), source)
    engine.refresh_one(states)

    for seat, deck in enumerate(
        read_hands("decks", position.get("decks", [[], []]), CARDS, PLAYERS)
    ):
        for card in deck:
            if state.player != seat or state.phase != CHOOSE_DECK:
                raise InputError(f"A deck has {DECK_SIZE} cards, and player_0's is filled first.")
            _take(states, FIRST_CARD + card, f"decks[{seat}]")
    stage_round(states, position)


def stage_round(states: np.ndarray, position: Options) -> None:
    """From full decks on."""
    state: State = states[0]
    for seat, labels in enumerate(read_list("labels", position.get("labels", [None] * 2), PLAYERS)):
        if labels is not None:
            if state.player != seat:
                if state.open_cards:
                    raise InputError("player_0's labels come first.")
                raise InputError("Labels follow two full decks, and player_0's come first.")
            _take(states, FIRST_LABELS + LABELS.parse(labels), f"labels[{seat}]")
    _fill_board(states, position)
    if position.get("picked") is not None:
        _take(states, FIRST_CARD + CARDS.parse(position["picked"]), "picked")


def _set_inventories(state: State, inventories: list[list[int]], source: str) -> None:
    for seat, cards in enumerate(inventories):
        if not DECK_SIZE <= len(cards) <= MAX_INVENTORY:
            raise InputError(
                f"{source}[{seat}] has {len(cards)} cards, but an inventory holds "
                f"{DECK_SIZE} to {MAX_INVENTORY}."
            )
        state.sizes[seat] = len(cards)
        for card in range(KIND_COUNT):
            stock(state, seat, card, cards.count(card) - state.reserve[seat, card])


def _read_board(board: object) -> list[list[tuple[int, int]]]:
    """For each seat, its (square, card) placements in the order played."""
    rows = [read_list("each row of board", row, 3) for row in read_list("board", board, 3)]
    placements: list[list[tuple[int, int, int]]] = [[], []]
    for square, entry in enumerate(entry for row in rows for entry in row):
        if entry is None:
            continue
        if not isinstance(entry, Mapping) or not {"seat", "card"} <= entry.keys():
            raise InputError(f"A square is None or has a 'seat' and a 'card', not {brief(entry)}.")
        turn = whole_number("A square's turn", entry.get("turn", 1), 1, SQUARE_COUNT)
        seat = read_seat("A square's seat", entry["seat"], PLAYERS)
        placements[seat].append((turn, square, CARDS.parse(entry["card"])))
    return [[(square, card) for _, square, card in sorted(own)] for own in placements]


def _read_starter(state: State, starter: object, counts: list[int]) -> int:
    # In the first round a player's role is their seat.
    fixed = int(state.first_role)
    if starter is None:
        return counts.index(max(counts)) if fixed == NOBODY else fixed
    seat = read_seat("starter", starter, PLAYERS)
    if fixed not in (NOBODY, seat):
        rule = "this game" if state.open_cards else "the option 'first'"
        raise InputError(f"starter is {seat}, but {rule} has player_{fixed} start.")
    return seat


def _fill_board(states: np.ndarray, position: Options) -> None:
    state: State = states[0]
    placed = _read_board(position.get("board", [[None] * 3] * 3))
    counts, starter = [len(own) for own in placed], position.get("starter")
    if starter is None and not any(counts) and position.get("picked") is None:
        return
    if state.phase != PICK_CARD:
        decks = "" if state.open_cards else "both decks and "
        raise InputError(f"'board', 'starter' and 'picked' need {decks}both players' labels.")
    starter = _read_starter(state, starter, counts)
    if counts[starter] - counts[1 - starter] not in (0, 1) or sum(counts) >= placements(state):
        raise InputError(
            f"The board needs an empty square and a card for it. The starter, player_{starter}, "
            "must have placed as many cards as the other or one more. "
            f"They have placed {counts[0]} and {counts[1]}."
        )
    set_starter(state, starter)
    engine.refresh_one(states)
    for _ in range(sum(counts)):
        square, card = placed[state.player].pop(0)
        seen_at = int(FRAME[state.player, square])
        _take(states, FIRST_CARD + card, "board")
        _take(states, FIRST_SQUARE + seen_at, "board")


def _take(states: np.ndarray, action: int, source: str) -> None:
    if not is_legal(states[0], action):
        raise InputError(f"In {source}: {why_illegal(states[0], action)}.")
    engine.advance_one(states, action)
