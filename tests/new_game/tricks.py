"""Tricks, a whole game in one file: two players each get three of the cards 1 to 9.

The higher card of each pair takes the trick and leads the next. More tricks win.
"""

import numpy as np

from matrio_env.authoring import (
    ActionBlock,
    Actions,
    Block,
    Features,
    Game,
    GameState,
    Layout,
    allow,
    count,
    feature,
    field,
    finish,
    laid_out,
    members,
    only,
    some_members,
    status_line,
    verbs,
)

CARDS, NONE = 9, -1
DECK = 2**CARDS - 1
OBSERVATION = Layout(
    Block("hand", (CARDS,), "Your cards."),
    Block("played", (CARDS,), "The cards played."),
    Block("led", (CARDS,), "The card to beat."),
    Block("tricks", (2,), "Your tricks, and the other's.", high=3),
)
MOVE = Layout(
    feature("result", (1,), "1 if the card takes the trick, −1 if it loses it, and 0 if it leads."),
    feature("higher", (1,), "The share of the unseen cards that are higher."),
)
_BLOCKS, _MOVE_BLOCKS = OBSERVATION.dtype, MOVE.dtype


class State(GameState):
    hands = field(np.int16, 2)
    played = field(np.int16)
    led = field(np.int8)
    tricks = field(np.int8, 2)


@verbs.deal.define(State)
def deal(state):
    state.hands[0] = some_members(state, DECK, 3)
    state.hands[1] = some_members(state, DECK & ~state.hands[0], 3)
    state.led = NONE


@verbs.offer.define(State)
def offer(state):
    allow(state, 0, state.hands[state.player])


@verbs.play.define(State)
def play(state, card):
    state.hands[state.player] &= ~only(card)
    state.played |= only(card)
    if state.led == NONE:
        state.led, state.player = card, 1 - state.player
        return
    state.player = state.player if card > state.led else 1 - state.player
    state.tricks[state.player] += 1
    state.led = NONE
    if not state.hands[state.player]:
        finish(state, only(int(state.tricks[1] > state.tricks[0])))


@verbs.score.define(State)
def score(state, seat):
    return state.tricks[seat]


@verbs.observe.define(State)
def observe(state, seat, row):
    out = laid_out(row, _BLOCKS)
    for card in members(state.hands[seat]):
        out.hand[card] = 1
    for card in members(state.played):
        out.played[card], out.led[card] = 1, card == state.led
    out.tricks[0], out.tricks[1] = state.tricks[seat], state.tricks[1 - seat]


@verbs.describe_moves.define(State)
def describe_moves(state, scratch, actions, rows):
    hand = state.hands[state.player]
    unseen = DECK & ~state.played & ~hand
    for index, card in enumerate(members(hand)):
        out, actions[index] = laid_out(rows[index], _MOVE_BLOCKS), card
        if state.led != NONE:
            out.result[0] = 1 if card > state.led else -1
        out.higher[0] = count(unseen >> card) / count(unseen)
    return count(hand)


@verbs.resample.define(State)
def resample(state, seat):
    unseen = DECK & ~state.played & ~state.hands[seat]
    state.hands[1 - seat] = some_members(state, unseen, count(state.hands[1 - seat]))


def describe(state, seat):
    hands = [[card + 1 for card in members(hand)] for hand in state.hands]
    return {
        "hands": [hand if seat in (None, owner) else None for owner, hand in enumerate(hands)],
        "led": None if state.led == NONE else int(state.led) + 1,
        "tricks": state.tricks.tolist(),
    }


GAME = Game(
    name="tricks",
    title="Tricks",
    summary="Three tricks from nine cards",
    players=2,
    state=State,
    actions=Actions(ActionBlock("card", [str(card + 1) for card in range(CARDS)], "Play it.")),
    observation=OBSERVATION,
    moves=Features(summary=OBSERVATION, candidate=MOVE, most_candidates=3),
    describe=describe,
    as_text=lambda view: f"hands {view['hands']}, led {view['led']}\n{status_line(view)}",
    why_illegal=lambda state, action: "that card is not in the hand",
)
