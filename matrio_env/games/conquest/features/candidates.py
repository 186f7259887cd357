"""Matrix Conquest for learners: the balance of power, and what each pick would do."""

from typing import Any

import numpy as np

from matrio_env.compiler.bits import BitSet, count, has, members, only
from matrio_env.compiler.jit import jit
from matrio_env.compiler.record import laid_out, table
from matrio_env.core.features import Features, feature, keep_best_of_each, squashed, write_nearness
from matrio_env.core.layout import Layout
from matrio_env.core.state import RUNNING
from matrio_env.core.verbs import describe_actions, list_candidates, summarise
from matrio_env.games.conquest import pieces
from matrio_env.games.conquest import state as stages
from matrio_env.games.conquest.board import contested
from matrio_env.games.conquest.cards import known_to
from matrio_env.games.conquest.combat import most_sixes
from matrio_env.games.conquest.features.merits import arrival_merit, use_of
from matrio_env.games.conquest.features.transport import (
    MOVE_BLOCKS,
    danger_and_prey,
    write_move,
)
from matrio_env.games.conquest.odds import (
    WIN_CHANCE,
    largest_rival,
    nearest_straight,
    straight_with,
)
from matrio_env.games.conquest.pieces import (
    ACTIONS,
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
    feature("stage", (len(stages.STAGES),), "What is being decided."),
    feature("faction", (PLAYERS,), "Your faction."),
    feature("by_seat", (PLAYERS, 7), "Share, agents, largest stack, squares, cards, known, is in."),
    feature(
        "by_faction", (2, PLAYERS), "Each faction's share of the agents, and whether it is in."
    ),
    feature("standing", (5,), "Your army against the best rival's; danger, prey, fights pending."),
    feature("hand", (6,), "Fight cards, kings, and the size of your nearest straight flush."),
    feature("turn", (8,), "It is yours, rolls left, the draw, sets, and the game's progress."),
    feature("fight", (6,), "Sixes behind, whether cards can mend that, and what is at stake."),
    feature("seen", (CARD_COUNT,), "For each card of yours, the share of rivals who know it."),
    feature(
        "seen_by", (PLAYERS - 1, 2), "Your cards, and your fight cards, that each rival knows."
    ),
    feature(
        "glimpsed", (PLAYERS, PLAYERS), "By watcher and holder: the cards spied, at least / 4."
    ),
)
CANDIDATE = Layout(
    feature("kind", (len(ACTIONS.blocks),), "The action's block."),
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
_KIND = table([kind for kind, block in enumerate(ACTIONS.blocks) for _ in block.names])
_MERIT, _WORTH, _NEARNESS = (
    CANDIDATE.slices[name].start for name in ("merit", "worth", "nearness")
)
_USE, _SHARE = CANDIDATE.slices["card"].start + 5, CANDIDATE.slices["stack"].start


@jit
def _largest(state: State, seat: int) -> int:
    largest = 0
    for square in members(state.occupied[seat]):
        largest = max(largest, state.agents[seat, square])
    return largest


@jit
def _write_powers(state: State, seat: int, out: Any) -> None:
    everyone = rival = rival_stack = 0
    for other in range(PLAYERS):
        everyone += state.totals[other]
    for offset in range(PLAYERS):
        other = (seat + offset) % PLAYERS
        agents, largest, hand = state.totals[other], _largest(state, other), state.hands[other]
        out.by_seat[offset, 0] = 2 * agents / everyone
        out.by_seat[offset, 1] = squashed(agents / 12)
        out.by_seat[offset, 2] = 2 * largest / everyone
        out.by_seat[offset, 3] = squashed(count(state.occupied[other]) / 3)
        out.by_seat[offset, 4] = squashed(count(hand) / 5)
        out.by_seat[offset, 5] = count(hand & known_to(state, seat) & FIGHT_CARDS) / 2
        out.by_seat[offset, 6] = agents > 0
        if state.factions[other] != stages.UNPICKED:
            out.by_faction[0, state.factions[other]] = 2 * agents / everyone
            out.by_faction[1, state.factions[other]] = agents > 0
        if offset:
            rival, rival_stack = max(rival, agents), max(rival_stack, largest)
    army = max(state.totals[seat], 1)
    out.standing[0] = 2 * (army - rival) / (army + rival)
    out.standing[1] = 2 * WIN_CHANCE[_largest(state, seat), rival_stack] - 1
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
    hand = state.hands[seat]
    out.stage[state.stage] = 1
    if state.factions[seat] != stages.UNPICKED:
        out.faction[state.factions[seat]] = 1
    _write_powers(state, seat, out)
    _write_exposure(state, seat, out)
    out.hand[0], out.hand[1] = count(hand & FIGHT_CARDS) / 2, count(hand & KINGS) / 2
    out.hand[max(nearest_straight(hand), 2)] = 1
    out.turn[0], out.turn[1] = state.active == seat, state.has_drawn
    for length in range(len(state.rolls)):
        out.turn[2] += state.rolls[length] / 2
        out.turn[3] += state.manipulations[length] / 2
    out.turn[4] = state.set_size / 2 if state.active == seat else 0
    out.turn[5], out.turn[6] = squashed(state.cycles / 10), state.cycles / state.max_cycles
    out.turn[7] = state.peeked / 7
    if state.status == RUNNING and state.stage == stages.FIGHT and has(state.sides, seat):
        behind = most_sixes(state, state.sides & ~only(seat)) - state.sixes[seat]
        out.fight[0], out.fight[1], out.fight[2] = squashed(behind), behind == 0, behind > 0
        out.fight[3] = behind >= 0 and count(hand & FIGHT_CARDS) >= behind
        out.fight[4] = state.agents[seat, state.battlefield] / state.totals[seat]
        out.fight[5] = squashed(largest_rival(state, seat, state.battlefield) / state.totals[seat])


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
    out.stack[0], out.stack[1] = stack / state.totals[seat], stack == _largest(state, seat)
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
                out.kind[_KIND[action]] = 1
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
                out.kind[_KIND[action]] = 1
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
