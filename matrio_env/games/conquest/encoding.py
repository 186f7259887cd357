"""What a Matrix Conquest player observes."""

from typing import Any

import numpy as np

from matrio_env.compiler.bits import count, has, members, only
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import laid_out
from matrio_env.compiler.vectors import lanes, write, write_flags, write_scaled
from matrio_env.core import verbs
from matrio_env.core.layout import Block, Layout
from matrio_env.core.state import NOBODY, RUNNING
from matrio_env.games.conquest.board import full_lines, held_by_rivals
from matrio_env.games.conquest.cards import known_to
from matrio_env.games.conquest.mission import picked_for_set
from matrio_env.games.conquest.odds import (
    WIN_CHANCE,
    largest_rival,
    nearest_straight,
    straight_with,
)
from matrio_env.games.conquest.pieces import (
    CARD_COUNT,
    FIGHT_CARDS,
    KINGS,
    LONGEST_ROLL,
    PLAYERS,
    SQUARE_COUNT,
    SQUARE_PLACES,
    TOKENS,
)
from matrio_env.games.conquest.state import (
    COMBAT_PHASE,
    COUNT,
    DECISION_COUNT,
    DESTINATION,
    DROP,
    OFFERED,
    OWNER,
    PHASE_OF,
    SOURCE,
    UNPICKED,
    State,
)
from matrio_env.games.conquest.transport import lengths_for, reach

PER_AGENT = 1 / 8
_MOST = TOKENS * PER_AGENT
_FINEST = 1 / 127
_NEARNESS = (1 / np.arange(1, CARD_COUNT + 1)).astype(np.float32)


def _per_square(
    name: str, planes: tuple[int, ...], meaning: str, high: float = 1, **compact: Any
) -> Block:
    return Block(name, (*planes, SQUARE_COUNT), meaning, 0, high, SQUARE_PLACES, **compact)


OBSERVATION = Layout(
    _per_square("agents", (PLAYERS,), "Each player's agents / 8.", _MOST, scale=PER_AGENT),
    _per_square("reach", (), "Where your rolls could take your agents, or the stack picked."),
    _per_square(
        "odds",
        (),
        "On rivals' squares: your odds against the largest stack, cards aside, with your agents "
        "there and the largest stack of yours that can join them.",
        scale=_FINEST,
        rounded=True,
    ),
    Block("hand", (CARD_COUNT,), "Your cards."),
    Block("in_play", (CARD_COUNT,), "Your picks for a set, or Zion's drawn cards that you know."),
    Block("known", (PLAYERS - 1, CARD_COUNT), "The cards that you know each rival to hold."),
    Block("held_over", (CARD_COUNT,), "In a hand at the last reshuffle, and not shown since."),
    _per_square("source", (), "Where the half-made move starts."),
    _per_square("focus", (), "Where it ends, or the square being fought over."),
    Block(
        "pile", (CARD_COUNT,), "1 / each discard's place from the top.", scale=_FINEST, rounded=True
    ),
    Block(
        "deck",
        (CARD_COUNT,),
        "1 / the place from the top of each deck card that you know.",
        scale=_FINEST,
        rounded=True,
    ),
    Block("stage", (DECISION_COUNT,), "What is being decided."),
    Block("to_move", (PLAYERS,), "Who decides."),
    Block("active", (PLAYERS,), "Whose turn it is."),
    Block("starter", (PLAYERS,), "Whose seat begins each round."),
    Block("seat", (PLAYERS,), "Your own seat, which tells your corner."),
    Block("factions", (PLAYERS, PLAYERS), "Each player's faction."),
    Block("out", (PLAYERS,), "Who is out."),
    Block("totals", (PLAYERS,), "Each player's agents / 8.", 0, _MOST, scale=PER_AGENT),
    Block("squares", (PLAYERS,), "Each player's squares / 8.", 0, _MOST, scale=PER_AGENT),
    Block("lines", (PLAYERS,), "Each player's full lines / 2.", 0, 9, scale=1 / 2),
    Block("hand_sizes", (PLAYERS,), "Each player's cards / 8.", 0, _MOST, scale=1 / 8),
    Block(
        "held_over_sizes", (PLAYERS,), "How many of them are held over / 8.", 0, _MOST, scale=1 / 8
    ),
    Block(
        "pile_sizes",
        (2,),
        "Cards in the deck, and in the discard pile, / 52.",
        scale=1 / CARD_COUNT,
    ),
    Block("rolls", (LONGEST_ROLL + 1,), "Unspent rolls of any length, then of 1 to 6.", 0, 8),
    Block("manipulations", (LONGEST_ROLL + 1,), "The same for Manipulation rolls.", 0, 2),
    Block("plans", (LONGEST_ROLL,), "The Architect's named rolls of 1 to 6.", 0, 2),
    Block("owner", (PLAYERS,), "Whose agents the half-made move takes."),
    Block(
        "moving",
        (2,),
        "The stack picked, and the agents still to arrive, / 8.",
        0,
        _MOST,
        scale=PER_AGENT,
    ),
    Block("sides", (PLAYERS,), "Who is in the fight."),
    Block("sixes", (PLAYERS,), "Each side's sixes / 4.", 0, 34, scale=1 / 4),
    Block(
        "fight", (2,), "Passes in a row / 4, and escaping agents / 8.", 0, _MOST, scale=PER_AGENT
    ),
    Block(
        "mission",
        (4,),
        "Done this turn: the draw, a pair, a trio. Draws still due / 3.",
        scale=1 / 3,
    ),
    Block("set_size", (3,), "Whether you are picking a card for a peek, a pair or a trio."),
    Block("looked_at", (PLAYERS,), "Whose hand the Merovingian saw last."),
    Block("peeked", (1,), "How deep Zion knows the deck / 7.", scale=1 / 7),
    Block("powers", (2,), "Your sixes and queens / 8, and your kings / 4.", scale=1 / 8),
    Block(
        "straight",
        (2,),
        "Cards in your best straight flush / 5; in one with the top discard.",
        scale=1 / 5,
    ),
    Block("progress", (1,), "Rounds played / `max_cycles`.", scale=_FINEST, rounded=True),
)
HIDDEN = Layout(
    Block("their_hands", (PLAYERS - 1, CARD_COUNT), "Each rival's cards."),
    Block("offered", (CARD_COUNT,), "The cards that Zion has drawn and is choosing between."),
    Block("deck", (CARD_COUNT,), "1 / each deck card's place from the top."),
)
_OBSERVATION, _HIDDEN = OBSERVATION.packing, HIDDEN.dtype
_ALWAYS_WRITTEN = OBSERVATION.slices["source"].start


@verbs.observe.define(State)
def observe(state: State, seat: int, row: np.ndarray) -> None:
    out = laid_out(row, _OBSERVATION, _ALWAYS_WRITTEN)
    _write_players(state, seat, out)
    _write_cards(state, seat, out)
    out.progress[0] = state.cycles / state.max_cycles
    if state.status == RUNNING:
        _write_turn(state, seat, out)
    _write_odds(state, seat, out)


@jit
def _write_players(state: State, seat: int, out: Any) -> None:
    out.seat[seat] = 1
    out.starter[(state.starter - seat) % PLAYERS] = 1
    if state.looked_at != NOBODY:
        out.looked_at[(state.looked_at - seat) % PLAYERS] = 1
    for offset in range(PLAYERS):
        other = (seat + offset) % PLAYERS
        write_scaled(out.agents, lanes(state.agents, other), PER_AGENT, offset)
        if state.factions[other] != UNPICKED:
            out.factions[offset, state.factions[other]] = 1
        out.out[offset] = has(state.out, other)
        write_scaled(out.totals, state.totals[other], PER_AGENT, offset)
        write_scaled(out.squares, count(state.occupied[other]), PER_AGENT, offset)
        write_scaled(out.lines, full_lines(state, other), 1 / 2, offset)
        write_scaled(out.hand_sizes, count(state.hands[other]), 1 / 8, offset)
        write_scaled(
            out.held_over_sizes, count(state.hands[other] & state.held_over), 1 / 8, offset
        )
        out.sides[offset] = has(state.sides, other)
        write_scaled(out.sixes, state.sixes[other], 1 / 4, offset)


@jit
def _write_cards(state: State, seat: int, out: Any) -> None:
    hand, known = state.hands[seat], known_to(state, seat)
    write_flags(out.hand, hand)
    write_flags(out.held_over, state.held_over)
    picked = picked_for_set(state) if seat == state.active else 0
    write_flags(out.in_play, picked | state.hands[OFFERED] & known)
    for offset in range(1, PLAYERS):
        write_flags(out.known, state.hands[(seat + offset) % PLAYERS] & known, offset - 1)
    # Unsigned indices spare Numba's check for negative ones, which is half of this loop.
    top: Any = np.uint64(max(state.pile_size - 1, 0))
    for depth in range(np.uint64(state.pile_size)):
        out.pile[np.uint8(state.pile[top - depth])] = _NEARNESS[depth]
    unplaced = count(known) - state.pile_size
    for holder in range(PLAYERS + 1):
        unplaced -= count(known & state.hands[holder])
    # What is known of the deck lies at its two ends.
    for depth in range(state.deck_size):
        if not unplaced:
            break
        place = depth >> 1 if depth & 1 else state.deck_size - 1 - (depth >> 1)
        if has(known, state.deck[place]):
            out.deck[state.deck[place]] = _NEARNESS[state.deck_size - 1 - place]
            unplaced -= 1
    write_scaled(out.pile_sizes, state.deck_size, 1 / CARD_COUNT, 0)
    write_scaled(out.pile_sizes, state.pile_size, 1 / CARD_COUNT, 1)
    write_scaled(out.peeked, state.peeked, 1 / 7, 0)
    write_scaled(out.powers, count(hand & FIGHT_CARDS), 1 / 8, 0)
    write_scaled(out.powers, count(hand & KINGS), 1 / 4, 1)
    write_scaled(out.straight, nearest_straight(hand), 1 / 5, 0)
    if state.pile_size:
        write_scaled(out.straight, straight_with(hand, state.pile[state.pile_size - 1]), 1 / 5, 1)


@jit
def _write_turn(state: State, seat: int, out: Any) -> None:
    out.stage[state.stage] = 1
    out.to_move[(state.player - seat) % PLAYERS] = 1
    out.active[(state.active - seat) % PLAYERS] = 1
    write(out.rolls, lanes(state.rolls))
    write(out.manipulations, lanes(state.manipulations))
    for base in range(2):
        if state.plans[base]:
            out.plans[state.plans[base] - 1] += 1
    if OWNER <= state.stage <= DROP:
        out.source[state.source] = 1
    if DESTINATION <= state.stage <= DROP:
        out.owner[(state.owner - seat) % PLAYERS] = 1
        write_scaled(out.moving, state.agents[state.owner, state.source], PER_AGENT, 0)
        write_scaled(out.moving, state.arriving, PER_AGENT, 1)
    if COUNT <= state.stage <= DROP:
        out.focus[state.destination] = 1
    if PHASE_OF[state.stage] == COMBAT_PHASE:
        out.focus[state.battlefield] = 1
        out.fight[0] = state.passes / 4
        write_scaled(out.fight, state.escaping, PER_AGENT, 1)
    out.mission[0] = state.has_drawn
    out.mission[1] = state.used_pair
    out.mission[2] = state.used_trio
    write_scaled(out.mission, state.draws_due, 1 / 3, 3)
    if state.set_size and seat == state.active:
        out.set_size[state.set_size - 1] = 1


@jit
def _write_odds(state: State, seat: int, out: Any) -> None:
    own, rivals = state.occupied[seat], held_by_rivals(state, seat)
    movers = lengths = reached = 0
    is_moving = seat == state.active and state.status == RUNNING
    if is_moving and state.stage == SOURCE:
        movers, lengths = own, lengths_for(state, seat)
    elif is_moving and state.stage == DESTINATION:
        lengths = lengths_for(state, state.owner)
        reached = reach(state.source, lengths)
        movers = only(state.source) if state.owner == seat else 0
    stacks = 0
    for square in members(movers):
        reached |= reach(square, lengths)
        stacks |= only(square) if state.agents[seat, square] > 1 else 0
    write_flags(out.reach, reached)
    write_flags(out.odds, 0)
    joinable = rivals & reached if movers else 0
    for square in members(rivals & own | joinable):
        out.odds[square] = _chance_on(state, seat, square, has(joinable, square))
    for source in members(stacks):
        for square in members(reach(source, lengths) & rivals):
            chance = _chance_on(state, seat, square, state.agents[seat, source])
            out.odds[square] = max(out.odds[square], chance)


@jit
def _chance_on(state: State, seat: int, square: int, joining: int) -> Any:
    return WIN_CHANCE[state.agents[seat, square] + joining, largest_rival(state, seat, square)]


@verbs.reveal.define(State)
def reveal(state: State, seat: int, row: np.ndarray) -> None:
    out = laid_out(row, _HIDDEN)
    for offset in range(1, PLAYERS):
        hand = state.hands[(seat + offset) % PLAYERS]
        write_flags(out.their_hands, hand, offset - 1)
    write_flags(out.offered, state.hands[OFFERED])
    for depth in range(state.deck_size):
        out.deck[state.deck[state.deck_size - 1 - depth]] = _NEARNESS[depth]
