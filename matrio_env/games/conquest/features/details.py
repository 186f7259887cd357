"""Matrix Conquest in more detail: who each rival is, and how near each hand is to a Revolution."""

from typing import Any

import numpy as np

from matrio_env.compiler.bits import BitSet, count, has, members, only
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import laid_out
from matrio_env.core.features import feature, squashed
from matrio_env.core.layout import Layout
from matrio_env.core.state import still_in
from matrio_env.core.verbs import list_in_detail, summarise_in_detail
from matrio_env.games.conquest import pieces
from matrio_env.games.conquest import state as stages
from matrio_env.games.conquest.cards import known_to
from matrio_env.games.conquest.features import candidates
from matrio_env.games.conquest.mission import hand_limit, in_sets, picked_for_set
from matrio_env.games.conquest.odds import WIN_CHANCE, nearest_straight, reach_chance
from matrio_env.games.conquest.pieces import (
    ALL_CARDS,
    PLAYERS,
    STRAIGHT_COUNT,
    STRAIGHTS,
    STRAIGHTS_WITH,
)
from matrio_env.games.conquest.state import State
from matrio_env.games.conquest.transport import along_the_way

_PEEK = 7
_SUMMARY = Layout(
    feature("armies", (PLAYERS, 2), "By seat: the agents, and the squares beyond everyone else's."),
    feature(
        "rivals", (PLAYERS, 6), "By faction: known straight, cards; both ways, odds and reach."
    ),
    feature("straights", (2, 4), "Those of which you hold 2 to 5 cards; and those still drawable."),
    feature("cards", (7,), "Your cards, over the limit, in pairs, in trios; deck; pile; outs."),
    feature("coming", (_PEEK,), "Your nearest straight, with each more known card off the deck."),
    feature("players", (PLAYERS - 1,), "Whether two, three or four are in."),
)
_CANDIDATE = Layout(
    feature("victim", (PLAYERS + 2,), "The faction struck, its known straight, and its cards."),
    feature("hunters", (PLAYERS,), "By faction: how likely it takes the stack where it ends."),
    feature("spread", (2,), "The squares that you gain, and whether you then have the most."),
    feature("through", (2, 4), "As `straights`, for those through the card."),
    feature("wanted", (2,), "The straight that it gives the next rival, and any rival."),
)
DETAILS = candidates.FEATURES.with_details(_SUMMARY, _CANDIDATE)
_SUMMARY_SIZE, _CANDIDATE_SIZE = candidates.SUMMARY.size, candidates.CANDIDATE.size
_SUMMARY_RECORD, _CANDIDATE_RECORD = _SUMMARY.dtype, _CANDIDATE.dtype
_EVERY_STRAIGHT = only(STRAIGHT_COUNT) - 1


@jit
def _drawable(state: State, seat: int) -> BitSet:
    """The cards that may yet come to `seat` without a reshuffle."""
    known = known_to(state, seat)
    cards = ALL_CARDS & ~known | state.hands[stages.OFFERED] & known
    for place in range(state.deck_size):
        cards |= only(state.deck[place]) & known
    return cards | (only(state.pile[state.pile_size - 1]) if state.pile_size else 0)


@jit
def _count_straights(straights: BitSet, hand: BitSet, drawable: BitSet, counts: Any) -> BitSet:
    """Returns the cards that would complete one."""
    outs = 0
    for index in members(straights):
        missing = STRAIGHTS[index] & ~hand
        if count(missing) <= 3:
            weight = 0.2 if count(missing) == 3 else 0.5
            counts[0, 3 - count(missing)] += weight
            counts[1, 3 - count(missing)] += 0 if missing & ~drawable else weight
            outs |= missing if count(missing) == 1 else 0
    return outs


@jit
def _known_straight(state: State, seat: int, holder: int, more: BitSet) -> float:
    return (nearest_straight(state.hands[holder] & known_to(state, seat) | more) / 4) ** 2


@jit
def _squares_ahead(state: State, seat: int) -> int:
    most = 0
    for offset in range(1, PLAYERS):
        most = max(most, count(state.occupied[(seat + offset) % PLAYERS]))
    return count(state.occupied[seat]) - most


@jit
def _main_square(state: State, seat: int) -> int:
    chosen = 0
    for square in members(state.occupied[seat]):
        chosen = square if state.agents[seat, square] > state.agents[seat, chosen] else chosen
    return chosen


@jit
def _write_rivals(state: State, seat: int, out: Any) -> None:
    home = _main_square(state, seat)
    for rival in members(still_in(state) & ~only(seat)):
        faction, square = state.factions[rival], _main_square(state, rival)
        if faction != stages.UNPICKED:
            odds = WIN_CHANCE[state.agents[seat, home], state.agents[rival, square]]
            out.rivals[faction, 0] = _known_straight(state, seat, rival, 0)
            out.rivals[faction, 1] = count(state.hands[rival]) / 7
            out.rivals[faction, 2], out.rivals[faction, 3] = odds, 1 - odds
            out.rivals[faction, 4] = reach_chance(state, seat, home, square)
            out.rivals[faction, 5] = reach_chance(state, rival, square, home)


@summarise_in_detail.define(State)
def summary(state: State, seat: int, scratch: np.ndarray, row: np.ndarray) -> None:
    candidates.summary(state, seat, row)
    out, drawable = laid_out(row[_SUMMARY_SIZE:], _SUMMARY_RECORD), _drawable(state, seat)
    hand = state.hands[seat] & ~(picked_for_set(state) if seat == state.active else 0)
    for offset in range(PLAYERS):
        other = (seat + offset) % PLAYERS
        out.armies[offset, 0] = state.totals[other] / 24
        out.armies[offset, 1] = squashed(_squares_ahead(state, other) - 0.5)
    _write_rivals(state, seat, out)
    outs = _count_straights(_EVERY_STRAIGHT, hand, drawable, out.straights)
    out.cards[0], out.cards[1] = count(hand) / 8, squashed(count(hand) - hand_limit(state, seat))
    out.cards[2], out.cards[3] = count(in_sets(hand, 2)) / 6, count(in_sets(hand, 3)) / 6
    out.cards[4], out.cards[5] = state.deck_size / 24, state.pile_size / 24
    out.cards[6] = count(outs & drawable) / 2
    for depth in range(min(_PEEK, state.deck_size)):
        card = state.deck[state.deck_size - 1 - depth]
        if not has(known_to(state, seat), card):
            break
        hand |= only(card)
        out.coming[depth] = (nearest_straight(hand) / 4) ** 3
    out.players[max(count(still_in(state)) - 2, 0)] = 1


@jit
def _write_victim(state: State, victim: int, out: Any) -> None:
    out.victim[state.factions[victim]] = 1
    out.victim[PLAYERS] = _known_straight(state, state.player, victim, 0)
    out.victim[PLAYERS + 1] = count(state.hands[victim]) / 7


@jit
def _write_move(state: State, source: int, square: int, agents: int, out: Any) -> None:
    seat, owner = state.active, state.owner
    stack = state.agents[seat, square] + (agents if owner == seat else 0)
    for rival in members(still_in(state) & ~only(seat)):
        if state.agents[rival, square] or rival == owner:
            _write_victim(state, rival, out)
        for start in members(state.occupied[rival] & ~only(square) if stack else 0):
            odds = WIN_CHANCE[state.agents[rival, start], stack]
            chance = odds * reach_chance(state, rival, start, square)
            faction = state.factions[rival]
            out.hunters[faction] = max(out.hunters[faction], chance)
    if owner == seat:
        gained = int(not state.agents[seat, square]) - int(agents == state.agents[seat, source])
        out.spread[0], out.spread[1] = gained, _squares_ahead(state, seat) + gained > 0


@jit
def _write_card(state: State, card: int, drawable: BitSet, out: Any) -> None:
    seat = state.player
    hand = state.hands[seat] & ~picked_for_set(state) | only(card)
    _count_straights(STRAIGHTS_WITH[card], hand, drawable, out.through)
    for offset in range(PLAYERS - 1, 0, -1):
        rival = (seat + offset) % PLAYERS
        if not has(state.out, rival):
            with_it = _known_straight(state, seat, rival, only(card))
            out.wanted[0] = with_it - _known_straight(state, seat, rival, 0)
            out.wanted[1] = max(out.wanted[1], out.wanted[0])


@jit
def _write_pick(state: State, action: int, is_whole: bool, drawable: BitSet, out: Any) -> None:
    if pieces.FIRST_TO <= action < pieces.FIRST_MOVE:
        agents = state.agents[state.owner, state.source] if is_whole else 1
        _write_move(state, state.source, action - pieces.FIRST_TO, agents, out)
    elif pieces.FIRST_MOVE <= action < pieces.FIRST_ESCAPE:
        _write_move(state, state.source, state.destination, 1 + action - pieces.FIRST_MOVE, out)
    elif pieces.FIRST_DROP <= action < pieces.DRAW:
        square = along_the_way(state, 1 + action - pieces.FIRST_DROP)
        _write_move(state, state.destination, square, 1, out)
    elif pieces.FIRST_CARD <= action < pieces.FIRST_OWNER:
        _write_card(state, action - pieces.FIRST_CARD, drawable, out)
    elif action == pieces.TAKE:
        _write_card(state, state.pile[state.pile_size - 1], drawable, out)
    elif pieces.FIRST_TARGET <= action < pieces.FIRST_PLAN:
        _write_victim(state, (state.player + 1 + action - pieces.FIRST_TARGET) % PLAYERS, out)


@list_in_detail.define(State)
def list_moves(state: State, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    size = candidates.candidates(state, scratch, actions, rows)
    drawable = _drawable(state, state.player)
    for index in range(size):
        # A destination has a row for one agent, and then one for the whole stack.
        is_whole = index > 0 and actions[index] == actions[index - 1]
        out = laid_out(rows[index, _CANDIDATE_SIZE:], _CANDIDATE_RECORD)
        _write_pick(state, actions[index], is_whole, drawable, out)
    return size
