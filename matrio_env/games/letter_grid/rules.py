"""The rules of Letter Grid and its small games. Squares are in the challenger's frame."""

import numpy as np

from matrio_env.compiler.bits import BitSet, has, lowest, only
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import Ints, field
from matrio_env.core import verbs
from matrio_env.core.chance import below
from matrio_env.core.state import NOBODY, GameState, action_set, allow, finish
from matrio_env.games.letter_grid.pieces import (
    ACTIONS,
    ALL_SQUARES,
    BEARS,
    CHALLENGED,
    CHALLENGER,
    DECK_SIZE,
    FIRST_CARD,
    FIRST_LABELS,
    FIRST_SQUARE,
    FRAME,
    KIND_COUNT,
    LABELLING_COUNT,
    LETTER_OF,
    MAX_ROUNDS,
    NO_CARD,
    NUMBER,
    OPEN_DECK,
    PLAYERS,
    POINTS,
    SQUARE_COUNT,
)

PHASES = ("deck", "labels", "card", "square", "scored")
CHOOSE_DECK, CHOOSE_LABELS, PICK_CARD, PICK_SQUARE, SCORED = range(len(PHASES))
UNLABELLED = -1


class State(GameState):
    inventory_size: int = field(np.int8, lasting=True)
    rounds: int = field(np.int8, lasting=True)
    first_role: int = field(np.int8, lasting=True)  # NOBODY for a coin toss
    open_cards: int = field(np.int8, lasting=True)  # a small game's deck; 0 in the full game

    legal: Ints = action_set(len(ACTIONS))
    phase: int = field(np.int8)
    this_round: int = field(np.int8)
    wins: Ints = field(np.int8, PLAYERS)
    net: Ints = field(np.int16, PLAYERS)
    sizes: Ints = field(np.int8, PLAYERS)
    # Copies of each kind that are owned but not in this round's deck, and the kinds with any.
    reserve: Ints = field(np.int8, PLAYERS, KIND_COUNT)
    in_reserve: Ints = field(np.int64, PLAYERS)
    # Copies of each kind that both players know this player to own.
    shown: Ints = field(np.int8, PLAYERS, KIND_COUNT)

    chosen: Ints = field(np.int8, PLAYERS)
    unplayed: Ints = field(np.int8, PLAYERS)  # a set of places in the deck
    picked: int = field(np.int8)
    placed: int = field(np.int8)
    squares: Ints = field(np.int16, PLAYERS)  # a set for each player
    board: Ints = field(np.int8, SQUARE_COUNT)
    # The board again, in each player's frame: the numbers, and the squares bearing each letter.
    numbers: Ints = field(np.int8, PLAYERS, SQUARE_COUNT)
    bearing: Ints = field(np.int16, PLAYERS, 3)

    # By round. In the two sets, a round is a member if the answer is player_1.
    starters: BitSet = field(np.int64)
    victors: BitSet = field(np.int64)
    stakes: Ints = field(np.int8, MAX_ROUNDS)
    labels: Ints = field(np.int8, MAX_ROUNDS, PLAYERS)
    decks: Ints = field(np.int8, MAX_ROUNDS, PLAYERS, DECK_SIZE)
    placed_cards: Ints = field(np.int8, MAX_ROUNDS, SQUARE_COUNT)
    placed_squares: Ints = field(np.int8, MAX_ROUNDS, SQUARE_COUNT)


@jit
def role_of(seat: int, round_index: int) -> int:
    """CHALLENGER or CHALLENGED. player_0 challenges first, and the roles alternate."""
    return (seat + round_index) & 1


@jit
def placer_of(state: State, round_index: int, turn: int) -> int:
    """Who makes the placement numbered `turn`."""
    return ((state.starters >> round_index) + turn) & 1


@jit
def deck_size(state: State) -> int:
    return state.open_cards if state.open_cards else DECK_SIZE


@jit
def placements(state: State) -> int:
    """A round ends when the board is full, or both decks are empty."""
    return min(SQUARE_COUNT, PLAYERS * deck_size(state))


@jit
def letter_for(state: State, seat: int, square: int) -> int:
    """The letter that `seat` gave the line through `square`: the square's own, if it counts."""
    return LETTER_OF[role_of(seat, state.this_round), state.labels[state.this_round, seat], square]


@jit
def stock(state: State, seat: int, card: int, copies: int) -> None:
    """Add to a player's reserve, or take from it."""
    state.reserve[seat, card] += copies
    state.in_reserve[seat] &= ~only(card)
    state.in_reserve[seat] |= only(card) if state.reserve[seat, card] else 0


@jit
def cards_in_hand(state: State, seat: int) -> BitSet:
    cards = 0
    for place in range(DECK_SIZE):
        card = state.decks[state.this_round, seat, place]
        cards |= only(card) if has(state.unplayed[seat], place) else 0
    return cards


@jit
def empty_squares(state: State) -> BitSet:
    return ALL_SQUARES & ~(state.squares[0] | state.squares[1])


@jit
def copies_placed(state: State, round_index: int, seat: int, card: int, turns: int) -> int:
    copies = 0
    for turn in range(placer_of(state, round_index, 0) ^ seat, turns, 2):
        copies += state.placed_cards[round_index, turn] == card
    return copies


@verbs.deal.define(State)
def deal(state: State) -> None:
    for seat in range(PLAYERS):
        state.sizes[seat] = state.inventory_size
        for _ in range(state.inventory_size):
            stock(state, seat, below(state, KIND_COUNT), 1)
    begin_round(state)
    for seat in range(PLAYERS):
        for place in range(state.open_cards):
            stock(state, seat, OPEN_DECK[place], 1)
            state.shown[seat, OPEN_DECK[place]] += 1
            state.sizes[seat] += 1
            _add_to_deck(state, OPEN_DECK[place])


@jit
def begin_round(state: State) -> None:
    state.phase = CHOOSE_DECK
    state.player = state.this_round & 1
    state.picked = NO_CARD
    state.placed = 0
    for seat in range(PLAYERS):
        state.chosen[seat] = state.unplayed[seat] = state.squares[seat] = 0
        state.labels[state.this_round, seat] = UNLABELLED
        for letter in range(3):
            state.bearing[seat, letter] = 0
        for square in range(SQUARE_COUNT):
            state.numbers[seat, square] = 0


@verbs.offer.define(State)
def offer(state: State) -> None:
    if state.phase == CHOOSE_DECK:
        allow(state, FIRST_CARD, state.in_reserve[state.player])
    elif state.phase == CHOOSE_LABELS:
        allow(state, FIRST_LABELS, only(LABELLING_COUNT) - 1)
    elif state.phase == PICK_CARD:
        allow(state, FIRST_CARD, cards_in_hand(state, state.player))
    else:
        allow(state, FIRST_SQUARE, in_own_frame(state, state.player, empty_squares(state)))


@jit
def in_own_frame(state: State, seat: int, squares: BitSet) -> BitSet:
    top, middle, bottom = squares & 0o007, squares & 0o070, squares & 0o700
    flip = 6 * (role_of(seat, state.this_round) == CHALLENGED)
    return top << flip | middle | bottom >> flip


@verbs.play.define(State)
def play(state: State, action: int) -> None:
    if state.phase == CHOOSE_DECK:
        _add_to_deck(state, action - FIRST_CARD)
    elif state.phase == CHOOSE_LABELS:
        _label(state, action - FIRST_LABELS)
    elif state.phase == PICK_CARD:
        state.picked = action - FIRST_CARD
        state.phase = PICK_SQUARE
    else:
        _place(state, FRAME[role_of(state.player, state.this_round), action - FIRST_SQUARE])


@jit
def _add_to_deck(state: State, card: int) -> None:
    seat = state.player
    stock(state, seat, card, -1)
    state.decks[state.this_round, seat, state.chosen[seat]] = card
    state.unplayed[seat] |= only(state.chosen[seat])
    state.chosen[seat] += 1
    if state.chosen[seat] == deck_size(state):
        state.player = 1 - seat
        if role_of(seat, state.this_round) == CHALLENGED:
            state.phase = CHOOSE_LABELS


@jit
def _label(state: State, labelling: int) -> None:
    seat = state.player
    state.labels[state.this_round, seat] = labelling
    state.player = 1 - seat
    if role_of(seat, state.this_round) == CHALLENGED:
        first_role = below(state, 2) if state.first_role == NOBODY else state.first_role
        set_starter(state, (first_role + state.this_round) & 1)


@jit
def set_starter(state: State, seat: int) -> None:
    state.player = seat
    state.starters = state.starters & ~only(state.this_round) | (
        only(state.this_round) if seat else 0
    )
    state.phase = PICK_CARD


@jit
def take_from_hand(state: State, seat: int, card: int) -> None:
    copies = 0
    for place in range(DECK_SIZE):
        copies |= only(place) if state.decks[state.this_round, seat, place] == card else 0
    state.unplayed[seat] &= ~only(lowest(copies & state.unplayed[seat]))


@jit
def lay(state: State, card: int, square: int) -> None:
    """Move one of the mover's cards to the board."""
    seat = state.player
    take_from_hand(state, seat, card)
    state.picked = NO_CARD
    state.board[square] = card
    state.squares[seat] |= only(square)
    for viewer in range(PLAYERS):
        seen_at = FRAME[role_of(viewer, state.this_round), square]
        state.numbers[viewer, seen_at] = NUMBER[card]
        for letter in range(3):
            state.bearing[viewer, letter] |= BEARS[card, letter] << seen_at
    state.placed_cards[state.this_round, state.placed] = card
    state.placed_squares[state.this_round, state.placed] = square
    state.placed += 1
    copies = copies_placed(state, state.this_round, seat, card, state.placed)
    state.shown[seat, card] = max(state.shown[seat, card], copies)


@jit
def _place(state: State, square: int) -> None:
    lay(state, state.picked, square)
    if state.placed < placements(state):
        state.player = 1 - state.player
        state.phase = PICK_CARD
    elif state.open_cards:
        _settle_without_stake(state)
    else:
        _settle(state)


@jit
def round_points(state: State, round_index: int, seat: int) -> tuple[int, int]:
    """A player's (points, squares held) among the three squares that count in a finished round."""
    columns = state.labels[round_index, round_index & 1]
    rows = state.labels[round_index, 1 - (round_index & 1)]
    points = held = 0
    for turn in range(placer_of(state, round_index, 0) ^ seat, placements(state), 2):
        square = state.placed_squares[round_index, turn]
        letter = LETTER_OF[CHALLENGER, columns, square]
        counts = letter == LETTER_OF[CHALLENGED, rows, square]
        points += POINTS[state.placed_cards[round_index, turn], letter] * counts
        held += counts
    return points, held


@jit
def _return_decks(state: State) -> None:
    for seat in range(PLAYERS):
        state.unplayed[seat] = 0
        for place in range(deck_size(state)):
            stock(state, seat, state.decks[state.this_round, seat, place], 1)
    state.phase = SCORED


@jit
def _settle_without_stake(state: State) -> None:
    """A small game leaves squares empty, so it can be drawn."""
    first, second = round_points(state, 0, 0), round_points(state, 0, 1)
    state.wins[0], state.wins[1] = first > second, second > first
    state.victors = state.wins[1]
    _return_decks(state)
    finish(state, (only(0) if first >= second else 0) | (only(1) if second >= first else 0))


@jit
def _settle(state: State) -> None:
    """Score the round, hand over the stake, and go on to the next round or the end."""
    winner = int(
        round_points(state, state.this_round, 1) > round_points(state, state.this_round, 0)
    )
    loser = 1 - winner
    state.wins[winner] += 1
    state.victors |= only(state.this_round) if winner else 0
    _return_decks(state)

    stake = state.decks[state.this_round, loser, below(state, DECK_SIZE)]
    state.stakes[state.this_round] = stake
    for seat, copies in ((winner, 1), (loser, -1)):
        stock(state, seat, stake, copies)
        state.sizes[seat] += copies
        state.net[seat] += copies * NUMBER[stake]
        state.shown[seat, stake] = max(state.shown[seat, stake] + copies, 0)

    if state.this_round + 1 == state.rounds:
        lead = state.wins[0] - state.wins[1]
        finish(state, (only(0) if lead >= 0 else 0) | (only(1) if lead <= 0 else 0))
    elif state.sizes[loser] < DECK_SIZE:
        finish(state, only(winner))
    else:
        state.this_round += 1
        begin_round(state)


@verbs.score.define(State)
def score(state: State, seat: int) -> int:
    if state.open_cards and state.phase == SCORED:
        return round_points(state, 0, seat)[0]
    return state.net[seat]
