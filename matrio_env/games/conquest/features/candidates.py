"""Matrix Conquest for learners: the balance of power, and what each pick would do."""

from typing import Any

import numpy as np

from matrio_env.compiler.bits import BitSet, count, has, members, only
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import laid_out
from matrio_env.core.features import Features, feature, keep_best_of_each, squashed, write_nearness
from matrio_env.core.layout import Layout
from matrio_env.core.verbs import describe_actions, list_candidates, summarise
from matrio_env.games.conquest import pieces
from matrio_env.games.conquest import state as stages
from matrio_env.games.conquest.board import contested
from matrio_env.games.conquest.cards import known_to
from matrio_env.games.conquest.features.merits import arrival_merit, use_of
from matrio_env.games.conquest.features.position import (
    KIND,
    KIND_BLOCK,
    PLAYER_BLOCKS,
    TURN_BLOCKS,
    largest_stack,
    write_players,
    write_turn,
)
from matrio_env.games.conquest.features.transport import (
    MOVE_BLOCKS,
    danger_and_prey,
    write_move,
)
from matrio_env.games.conquest.odds import (
    WIN_CHANCE,
    largest_rival,
    straight_with,
)
from matrio_env.games.conquest.pieces import (
    CARD_COUNT,
    FIGHT_CARDS,
    KINGS,
    PLAYERS,
    SAME_RANK,
)
from matrio_env.games.conquest.state import State
from matrio_env.games.conquest.transport import (
    along_the_way,
    lengths_for,
    movable_owners,
    reach,
)

SUMMARY = Layout(
    *PLAYER_BLOCKS,
    feature("standing", (5,), "Your army against the best rival's; danger, prey, fights pending."),
    *TURN_BLOCKS,
    feature("seen", (CARD_COUNT,), "For each card of yours, the share of rivals who know it."),
    feature(
        "seen_by", (PLAYERS - 1, 2), "Your cards, and your fight cards, that each rival knows."
    ),
    feature(
        "glimpsed", (PLAYERS, PLAYERS), "By watcher and holder: the cards spied, at least / 4."
    ),
)
CANDIDATE = Layout(
    KIND_BLOCK,
    *MOVE_BLOCKS,
    feature("card", (7,), "Fight card, king, its straight flush and rank, and its use."),
    feature(
        "stack", (4,), "Your stack there: its share, whether largest or contested, its danger."
    ),
    feature("choice", (4,), "A target's agents and cards; or the faction or length named."),
    feature("worth", (1,), "The move's merit, the card's use, or the stack's share."),
    feature("nearness", (1,), "How near that comes to the highest, from 0 to 4."),
)
FEATURES = Features(SUMMARY, CANDIDATE, 64 * PLAYERS * 3 + 8, ("worth", "nearness"))
_SUMMARY, _CANDIDATE = SUMMARY.dtype, CANDIDATE.dtype
_MERIT, _WORTH, _NEARNESS = (
    CANDIDATE.slices[name].start for name in ("merit", "worth", "nearness")
)
_USE, _SHARE = CANDIDATE.slices["card"].start + 5, CANDIDATE.slices["stack"].start


@jit
def _write_standing(state: State, seat: int, out: Any) -> None:
    rival = rival_stack = 0
    for offset in range(1, PLAYERS):
        other = (seat + offset) % PLAYERS
        rival = max(rival, state.totals[other])
        rival_stack = max(rival_stack, largest_stack(state, other))
    army = max(state.totals[seat], 1)
    out.standing[0] = 2 * (army - rival) / (army + rival)
    out.standing[1] = 2 * WIN_CHANCE[largest_stack(state, seat), rival_stack] - 1
    for square in members(state.occupied[seat]):
        stack, opposed = state.agents[seat, square], largest_rival(state, seat, square)
        danger, prey = danger_and_prey(state, seat, square, stack)
        out.standing[2] += 2 * danger * stack / army
        out.standing[3] = max(out.standing[3], squashed(2 * prey / army))
        odds = WIN_CHANCE[stack, opposed]
        out.standing[4] += 2 * (odds * opposed - (1 - odds) * stack) / (army + opposed)


@jit
def _write_exposure(state: State, seat: int, out: Any) -> None:
    for offset in range(PLAYERS):
        watcher = (seat + offset) % PLAYERS
        for holder in range(PLAYERS):
            out.glimpsed[offset, holder] = state.glimpsed[watcher, (seat + holder) % PLAYERS] / 4
        if offset and not has(state.out, watcher):
            seen = state.hands[seat] & (state.public | state.spied[watcher])
            out.seen_by[offset - 1, 0] = squashed(count(seen) / 5)
            out.seen_by[offset - 1, 1] = count(seen & FIGHT_CARDS) / 2
            for card in members(seen):
                out.seen[card] += 1 / (PLAYERS - 1)


@summarise.define(State)
def summary(state: State, seat: int, row: np.ndarray) -> None:
    out = laid_out(row, _SUMMARY)
    write_players(state, seat, out)
    _write_standing(state, seat, out)
    _write_exposure(state, seat, out)
    write_turn(state, seat, out)


@jit
def _write_card(hand: BitSet, card: int, out: Any) -> None:
    out.card[0], out.card[1] = has(FIGHT_CARDS, card), has(KINGS, card)
    out.card[2], out.card[3] = straight_with(hand, card) / 3, straight_with(hand, card) >= 4
    out.card[4] = count(hand & SAME_RANK[card] & ~only(card))
    out.card[5], out.card[6] = 2 * squashed(use_of(hand, card) / 10), use_of(hand, card) >= 8


@jit
def _write_stack(state: State, square: int, out: Any) -> None:
    seat = state.player
    stack = state.agents[seat, square]
    out.stack[0], out.stack[1] = stack / state.totals[seat], stack == largest_stack(state, seat)
    out.stack[2] = has(contested(state), square)
    out.stack[3] = 2 * danger_and_prey(state, seat, square, stack)[0]


@jit
def _write_pick(state: State, action: int, out: Any) -> None:
    seat = state.player
    hand = state.hands[seat]
    if pieces.FIRST_MOVE <= action < pieces.FIRST_ESCAPE:
        agents = 1 + action - pieces.FIRST_MOVE
        write_move(state, state.source, state.owner, state.destination, agents, out)
    elif action < pieces.FIRST_CARD:
        _write_stack(state, action % pieces.SQUARE_COUNT, out)
    elif action < pieces.FIRST_OWNER:
        _write_card(hand, action - pieces.FIRST_CARD, out)
    elif action < pieces.DRAW:
        square = along_the_way(state, 1 + action - pieces.FIRST_DROP)
        write_move(state, state.destination, state.owner, square, 1, out)
    elif action == pieces.TAKE:
        _write_card(hand, state.pile[state.pile_size - 1], out)
    elif action == pieces.DRAW:
        if state.deck_size and has(known_to(state, seat), state.deck[state.deck_size - 1]):
            _write_card(hand, state.deck[state.deck_size - 1], out)
    elif pieces.FIRST_TARGET <= action < pieces.FIRST_PLAN:
        rival = (seat + 1 + action - pieces.FIRST_TARGET) % PLAYERS
        out.choice[0] = 4 * squashed(state.totals[rival] / state.totals[seat])
        out.choice[1] = squashed(count(state.hands[rival] & ~known_to(state, seat)) / 2)
    elif pieces.FIRST_PLAN <= action < pieces.FIRST_FACTION:
        out.choice[2] = (action - pieces.FIRST_PLAN) / 5
    elif pieces.FIRST_FACTION <= action < pieces.PASS:
        out.choice[action - pieces.FIRST_FACTION] = 1


@jit
def _best_square(state: State, source: int, owner: int, squares: BitSet, agents: int) -> BitSet:
    """The heuristic's favourite of `squares`, as a set."""
    best, chosen = -1e9, 0
    for square in members(squares):
        merit = arrival_merit(state, source, owner, square, agents)
        if merit > best:
            best, chosen = merit, only(square)
    return chosen


@jit
def _list_moves(state: State, action: int, actions: np.ndarray, rows: np.ndarray, size: int) -> int:
    """Add the moves of one agent or a whole stack that `action` begins: all, or the likeliest."""
    source = action - pieces.FIRST_FROM if state.stage == stages.SOURCE else state.source
    owners = movable_owners(state, source)
    if state.stage == stages.OWNER:
        owners = only((state.active + action - pieces.FIRST_OWNER) % PLAYERS)
    for owner in members(only(state.owner) if state.stage == stages.DESTINATION else owners):
        stack, squares = int(state.agents[owner, source]), reach(source, lengths_for(state, owner))
        for agents in range(1, stack + 1, max(stack - 1, 1)):
            if state.stage == stages.DESTINATION:
                tried = only(action - pieces.FIRST_TO)
            else:
                tried = _best_square(state, source, owner, squares, agents)
                if agents > 1:
                    tried |= _best_square(state, source, owner, squares & ~tried, agents)
            for square in members(tried):
                out = laid_out(rows[size], _CANDIDATE)
                out.kind[KIND[action]] = 1
                write_move(state, source, owner, square, agents, out)
                actions[size] = action
                size += 1
    return size


@describe_actions.define(State)
def best_moves(state: State, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    return keep_best_of_each(actions, rows, candidates(state, scratch, actions, rows), _MERIT)


@list_candidates.define(State)
def candidates(state: State, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    size = 0
    for word in range(len(state.legal)):
        for bit in members(state.legal[word]):
            action = 64 * word + bit
            is_owner = pieces.FIRST_OWNER <= action < pieces.FIRST_DROP
            if is_owner or pieces.FIRST_FROM <= action < pieces.FIRST_MOVE:
                size = _list_moves(state, action, actions, rows, size)
            else:
                out = laid_out(rows[size], _CANDIDATE)
                out.kind[KIND[action]] = 1
                _write_pick(state, action, out)
                actions[size] = action
                size += 1
    best = rows[0, _MERIT]
    for index in range(size):
        best = max(best, rows[index, _MERIT])
    for index in range(size):
        gap = 8 * (best - rows[index, _MERIT])
        rows[index, _MERIT + 1], rows[index, _MERIT + 2] = 2 * squashed(3 * gap), gap < 1e-4
        rows[index, _WORTH] = rows[index, _MERIT] + rows[index, _USE] + rows[index, _SHARE]
    write_nearness(rows, size, _WORTH, _NEARNESS, 0.05)
    return size
