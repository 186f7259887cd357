"""What a Letter Grid player observes, in that player's own frame."""

from typing import Any

import numpy as np

from matrio_env.compiler.bits import count, members
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import laid_out
from matrio_env.compiler.vectors import flags, lanes, write, write_flags, write_scaled
from matrio_env.core import verbs
from matrio_env.core.game import Options
from matrio_env.core.layout import Block, Layout
from matrio_env.core.state import RUNNING
from matrio_env.games.letter_grid.knowledge import rounds_scored, victor_of
from matrio_env.games.letter_grid.pieces import (
    BEARS,
    CHALLENGER,
    DECK_SIZE,
    FRAME,
    KIND_COUNT,
    LABELLING_COUNT,
    LINE_OF,
    MAX_INVENTORY,
    MAX_ROUNDS,
    NUMBER,
    PATTERNS,
    PLAYERS,
    SQUARE_COUNT,
    SQUARE_PLACES,
)
from matrio_env.games.letter_grid.rules import (
    PICK_SQUARE,
    UNLABELLED,
    State,
    deck_size,
    in_own_frame,
    placements,
    placer_of,
    role_of,
)

PER_NUMBER = 1 / 9
_MOST_CARDS = MAX_INVENTORY + MAX_ROUNDS


def _per_square(
    name: str, planes: tuple[int, ...], meaning: str, low: float = 0, **compact: Any
) -> Block:
    return Block(name, (*planes, SQUARE_COUNT), meaning, low, places=SQUARE_PLACES, **compact)


OBSERVATION = Layout(
    Block("reserve", (KIND_COUNT,), "Your copies of each card outside the deck.", 0, _MOST_CARDS),
    Block("their_cards", (KIND_COUNT,), "Copies that you know the other to own.", 0, _MOST_CARDS),
    Block("hand", (KIND_COUNT,), "Your unplayed copies of each card in the deck.", 0, DECK_SIZE),
    Block("picked", (KIND_COUNT,), "The card that you have picked and must now place."),
    Block(
        "picked_face", (4,), "Its number / 9, and whether it bears A, B and C.", scale=PER_NUMBER
    ),
    _per_square("labels", (3,), "The squares on your A, B and C lines."),
    _per_square("owners", (PLAYERS,), "Each player's squares."),
    _per_square(
        "faces",
        (4,),
        "Each placed card's number / 9, and whether it bears A, B and C.",
        scale=PER_NUMBER,
    ),
    _per_square(
        "worth",
        (),
        "Its points / 18 if the square counts; negative for the other's.",
        -1,
        scale=1 / 18,
    ),
    _per_square("gains", (), "On each empty square, the same for your picked card.", scale=1 / 18),
    Block(
        "leads",
        (len(PATTERNS),),
        "Your lead / 18 for each way three squares can count.",
        -3,
        3,
        scale=1 / 18,
    ),
    Block("phase", (4,), "Whether the mover is to choose: a deck, labels, a card, a square."),
    Block("to_move", (PLAYERS,), "Whose turn it is."),
    Block("starter", (PLAYERS,), "Who places first, once that is decided."),
    Block("is_challenger", (1,), "Whether you label the columns in this round."),
    Block("hand_sizes", (PLAYERS,), "Each player's unplayed deck cards / 6.", scale=1 / DECK_SIZE),
    Block(
        "inventory_sizes", (PLAYERS,), "Each player's cards / 10.", 0, _MOST_CARDS / 9, scale=0.1
    ),
    Block("wins", (PLAYERS,), "Each player's rounds won / `rounds`.", scale=1 / 120, rounded=True),
    Block("rounds_left", (1,), "Rounds after this one / 10.", 0, MAX_ROUNDS / 10, scale=0.1),
    Block(
        "net", (1,), "The numbers on the cards you won, less those lost, / 10.", -45, 45, scale=0.1
    ),
    Block("their_last_labels", (LABELLING_COUNT,), "The other's labels in the last round scored."),
)
_ROUND = Layout(
    Block("deck_order", (DECK_SIZE, KIND_COUNT), "Your deck, in the order chosen."),
    Block("round_labels", (PLAYERS, LABELLING_COUNT), "Your labels; the other's once shown."),
    Block("round_starter", (PLAYERS,), "Who placed first."),
    Block("placed_faces", (SQUARE_COUNT, 4), "Each card placed, in order: number / 9 and letters."),
    Block("placed_squares", (SQUARE_COUNT, SQUARE_COUNT), "Its square, in your frame."),
    Block("round_winner", (PLAYERS,), "Who won."),
    Block("stake", (KIND_COUNT,), "The card that changed hands."),
)
HIDDEN = Layout(
    Block("their_hand", (KIND_COUNT,), "The other's unplayed copies of each card.", 0, DECK_SIZE),
    Block("their_reserve", (KIND_COUNT,), "The other's copies outside the deck.", 0, _MOST_CARDS),
    Block("their_labels", (LABELLING_COUNT,), "The other's labels in this round, once chosen."),
)
_OBSERVATION, _HIDDEN = OBSERVATION.packing, HIDDEN.dtype
_ALWAYS_WRITTEN = OBSERVATION.slices["hand"].start
_ROUND_BLOCKS = tuple((_ROUND.slices[block.name].start, block.size) for block in _ROUND.blocks)
_DECK, _LABELS, _STARTER, _FACES, _SQUARES, _WINNER, _STAKE = range(len(_ROUND_BLOCKS))


def history(options: Options) -> Layout:
    """The blocks of a round, each with a first axis over the rounds."""
    return Layout(
        *(
            Block(
                block.name, (options.get("rounds", 1), *block.shape), f"By round. {block.meaning}"
            )
            for block in _ROUND.blocks
        )
    )


@verbs.observe.define(State)
def observe(state: State, seat: int, row: np.ndarray) -> None:
    out = laid_out(row, _OBSERVATION, _ALWAYS_WRITTEN)
    other, role = 1 - seat, role_of(seat, state.this_round)
    write(out.reserve, lanes(state.reserve, seat))
    write(out.their_cards, lanes(state.shown, other))
    for place in members(state.unplayed[seat]):
        out.hand[state.decks[state.this_round, seat, place]] += np.float32(1)
    for offset in range(PLAYERS):
        write_scaled(out.hand_sizes, count(state.unplayed[seat ^ offset]), 1 / DECK_SIZE, offset)
        write_scaled(out.inventory_sizes, state.sizes[seat ^ offset], 0.1, offset)
        out.wins[offset] = state.wins[seat ^ offset] / state.rounds
    out.is_challenger[0] = role == CHALLENGER
    write_scaled(out.rounds_left, state.rounds - 1 - state.this_round, 0.1, 0)
    write_scaled(out.net, state.net[seat], 0.1, 0)
    if rounds_scored(state):
        out.their_last_labels[state.labels[rounds_scored(state) - 1, other]] = 1
    if state.status == RUNNING:
        out.phase[state.phase] = 1
        out.to_move[state.player ^ seat] = 1
    if state.labels[state.this_round, seat] == UNLABELLED:
        return

    labelling = state.labels[state.this_round, seat]
    for letter in range(3):
        write_flags(out.labels, LINE_OF[role, labelling, letter], letter)
    if state.labels[state.this_round, other] != UNLABELLED:
        _write_board(state, seat, role, labelling, out)


@jit
def _write_board(state: State, seat: int, role: int, labelling: int, out: Any) -> None:
    out.starter[placer_of(state, state.this_round, 0) ^ seat] = 1
    own = flags(out.owners, in_own_frame(state, seat, state.squares[seat]))
    theirs = flags(out.owners, in_own_frame(state, seat, state.squares[1 - seat]))
    numbers, doubled = lanes(state.numbers, seat), 0
    write(out.owners, own, 0)
    write(out.owners, theirs, 1)
    write(out.faces, numbers / 9, 0)
    for letter in range(3):
        write_flags(out.faces, state.bearing[seat, letter], 1 + letter)
        doubled |= state.bearing[seat, letter] & LINE_OF[role, labelling, letter]
    write(out.worth, (own - theirs) * numbers * (1 + flags(out.worth, doubled)) / 18)
    for pattern in range(LABELLING_COUNT):
        top, middle, bottom = PATTERNS[pattern, 0], PATTERNS[pattern, 1], PATTERNS[pattern, 2]
        out.leads[pattern] = out.worth[top] + out.worth[middle] + out.worth[bottom]

    if state.phase == PICK_SQUARE and state.player == seat and state.status == RUNNING:
        out.picked[state.picked] = 1
        out.picked_face[0] = NUMBER[state.picked] * PER_NUMBER
        doubling = 0
        for letter in range(3):
            out.picked_face[1 + letter] = BEARS[state.picked, letter]
            doubling |= LINE_OF[role, labelling, letter] * BEARS[state.picked, letter]
        points = NUMBER[state.picked] * (1 + flags(out.gains, doubling))
        write(out.gains, (1 - own - theirs) * points / 18)


@jit
def _write_face(face: np.ndarray, card: int) -> None:
    face[0] = NUMBER[card] * PER_NUMBER
    for letter in range(3):
        face[1 + letter] = BEARS[card, letter]


@jit
def _start_of(state: State, block: int, round_index: int) -> int:
    """Where one round's part of a history block starts."""
    start, size = _ROUND_BLOCKS[block]
    return int(start * state.rounds + size * round_index)


@verbs.recall.define(State)
def recall(state: State, seat: int, row: np.ndarray) -> None:
    row.fill(0)
    for index in range(state.this_round + 1):
        deck = row[_start_of(state, _DECK, index) :]
        labels = row[_start_of(state, _LABELS, index) :]
        faces = row[_start_of(state, _FACES, index) :]
        squares = row[_start_of(state, _SQUARES, index) :]
        is_scored = index < rounds_scored(state)
        for place in range(deck_size(state) if is_scored else state.chosen[seat]):
            deck[place * KIND_COUNT + state.decks[index, seat, place]] = 1
        if state.labels[index, seat] != UNLABELLED:
            labels[state.labels[index, seat]] = 1
            if state.labels[index, 1 - seat] != UNLABELLED:
                row[_start_of(state, _STARTER, index) + (placer_of(state, index, 0) ^ seat)] = 1
        for turn in range(placements(state) if is_scored else state.placed):
            _write_face(faces[4 * turn :], state.placed_cards[index, turn])
            square = FRAME[role_of(seat, index), state.placed_squares[index, turn]]
            squares[turn * SQUARE_COUNT + square] = 1
        if is_scored:
            labels[LABELLING_COUNT + state.labels[index, 1 - seat]] = 1
            victor = victor_of(state, index)
            # A draw has no winner.
            row[_start_of(state, _WINNER, index) + (victor ^ seat)] = state.wins[victor] > 0
            row[_start_of(state, _STAKE, index) + state.stakes[index]] = not state.open_cards


@verbs.reveal.define(State)
def reveal(state: State, seat: int, row: np.ndarray) -> None:
    out, other = laid_out(row, _HIDDEN), 1 - seat
    write(out.their_reserve, lanes(state.reserve, other))
    for place in members(state.unplayed[other]):
        out.their_hand[state.decks[state.this_round, other, place]] += np.float32(1)
    if state.labels[state.this_round, other] != UNLABELLED:
        out.their_labels[state.labels[state.this_round, other]] = 1
