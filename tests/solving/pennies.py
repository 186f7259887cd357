"""A game without chance or a history encoder, whose answers can be worked out by hand.

player_0 hides a coin, player_1 guesses its side, and player_0 must then pass. A right guess wins
for player_1. In round two, player_0 is not shown the coin again, and must remember it to name it:
failing to do so loses, whatever the guess was.
"""

import numpy as np

from matrio_env.authoring import (
    ActionBlock,
    Actions,
    Block,
    Game,
    GameState,
    Layout,
    allow,
    field,
    finish,
    laid_out,
    only,
    verbs,
)

HIDE, GUESS, PASS, NAME = range(4)
OBSERVATION = Layout(Block("phase", (4,), "What is being decided."), Block("coin", (2,), "Yours."))
_BLOCKS = OBSERVATION.dtype


class State(GameState):
    phase = field(np.int8)
    coin = field(np.int8)
    guess = field(np.int8)


@verbs.deal.define(State)
def deal(state):
    pass


@verbs.offer.define(State)
def offer(state):
    allow(state, 0, 0b01 if state.phase == PASS else 0b11)


@verbs.play.define(State)
def play(state, side):
    if state.phase == NAME:
        finish(state, only(int(side != state.coin or state.guess == state.coin)))
        return
    state.coin = side if state.phase == HIDE else state.coin
    state.guess = side if state.phase == GUESS else state.guess
    state.phase += 1
    state.player = state.phase == GUESS


@verbs.score.define(State)
def score(state, seat):
    return 0


@verbs.observe.define(State)
def observe(state, seat, row):
    out = laid_out(row, _BLOCKS)
    out.phase[state.phase] = 1
    out.coin[state.coin] = seat == 0 and state.phase == PASS


@verbs.resample.define(State)
def resample(state, seat):
    pass


GAME = Game(
    name="pennies",
    title="Pennies",
    summary="Matching pennies, with a test of memory",
    players=2,
    state=State,
    actions=Actions(ActionBlock("side", ["heads", "tails"], "A side of the coin.")),
    observation=OBSERVATION,
    describe=lambda state, seat: {"phase": int(state.phase)},
    as_text=lambda view: f"phase {view['phase']}",
    why_illegal=lambda state, action: "only heads passes",
)
