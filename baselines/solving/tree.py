"""A whole game in sequence form: its information states, and a row for each ending.

A sequence is one seat's action at one information state, and stands for all that seat's choices
up to there. Sequence `seat` is that seat's empty one. A parent always comes before its children.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from matrio_env.baselines.policies.table import key_of, multipliers_for
from matrio_env.baselines.solving import survey
from matrio_env.compiler.jit import jit, kernel
from matrio_env.core import engine
from matrio_env.core.state import RUNNING, GameState, count_legal, nth_legal
from matrio_env.core.verbs import observe, recall
from matrio_env.envs.batch import GameBatch
from matrio_env.games.variant import Variant

Progress = Callable[[str, int, int], None]
"""Called with what is being done, how much of it is done, and how much there is."""

NONE = -1
STATE = np.dtype(
    [
        ("key", np.uint64),
        ("parent", np.int32),  # a sequence
        ("first", np.int32),  # its sequences are first, first + 1, ...
        ("sibling", np.int32),  # the state before it with the same parent
        ("count", np.int16),
        ("seat", np.int16),
    ],
    align=True,
)
# The fewest positions from which every information state can be shown to a policy, as a tree.
# The `state` of a forced pick may be NONE.
NODE = np.dtype(
    [("parent", np.int32), ("state", np.int32), ("action", np.int16), ("is_new", np.bool_)],
    align=True,
)
_FRAME = np.dtype(
    [("state", np.int64), ("tried", np.int64), ("action", np.int64), ("node", np.int64)]
)
_DEPTH, _STATES, _SEQUENCES, _NODES, _ENDINGS, _ENDINGS_SEEN = range(6)
_GOES_ON, _FINISHED, _CHANCE, _TOO_DEEP, _BLIND = range(5)
_STEPS_IN_A_CALL = 2**17


def no_progress(task: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class Tree:
    variant: Variant
    states: np.ndarray  # of STATE
    nodes: np.ndarray  # of NODE, depth first
    sequences: int
    # (E, players): each seat's last sequence. By default, those that pay nothing are left out.
    endings: np.ndarray
    payoffs: np.ndarray  # (E, players)


def build_tree(variant: Variant, progress: Progress, *, keeps_draws: bool = False) -> Tree:
    expected, game = survey.estimated_endings(variant), variant.game
    root = GameBatch(
        variant.name, 1, 0, encoder="history" if game.history else "flat", **variant.options
    )
    root.deal(seed=0)
    positions = root.raw_states([0] * (survey.MAX_PICKS + 1))
    frames = np.zeros(len(positions), _FRAME)
    sequences = np.zeros((len(positions), game.players), np.int32)
    frames[0], sequences[0] = (NONE, 0, NONE, NONE), range(game.players)
    seen = np.zeros(root.layout.size, np.float32)
    reader = (
        seen,
        seen.view(np.uint32),
        multipliers_for(len(seen)),
        game.observation.size if game.history else None,
    )
    counts = np.array([0, 0, game.players, 0, 0, 0])
    states, children, nodes = np.zeros(0, STATE), np.zeros(0, np.int32), np.zeros(0, NODE)
    endings = np.zeros((0, game.players), np.int32)
    payoffs = np.zeros((0, game.players), np.float32)
    grown: dict[int, list[np.ndarray]] = {
        _STATES: [states],
        _SEQUENCES: [children],
        _NODES: [nodes],
        _ENDINGS: [endings, payoffs],
    }
    outcome = _GOES_ON
    while outcome == _GOES_ON:
        for counter, arrays in grown.items():
            for array in arrays:
                _make_room(
                    array, counts[counter] + _STEPS_IN_A_CALL + len(game.actions) + len(positions)
                )
        found = (states, children, nodes, endings, payoffs)
        outcome = _explore(positions, frames, sequences, *reader, counts, *found, keeps_draws)
        progress("Listing the game", min(counts[_ENDINGS_SEEN], expected), expected)
        if outcome == _TOO_DEEP or counts[_ENDINGS_SEEN] > survey.MAX_ENDINGS:
            excess = "longer games" if outcome == _TOO_DEEP else "more endings"
            raise survey.is_too_large(variant, excess)
    if outcome == _CHANCE:
        raise survey.has_chance(variant)
    if outcome == _BLIND:
        raise survey.refusal(
            variant, "positions that a player cannot tell apart have different masks"
        )
    used = states[: counts[_STATES]], nodes[: counts[_NODES]], int(counts[_SEQUENCES])
    return Tree(variant, *used, endings[: counts[_ENDINGS]], payoffs[: counts[_ENDINGS]])


def _make_room(array: np.ndarray, size: int) -> None:
    """In place, since a copy of the endings would double the memory needed."""
    if len(array) < size:
        array.resize((size + size // 8, *array.shape[1:]), refcheck=False)


@jit
def _information_state(
    position: GameState,
    key: np.uint64,
    parent: int,
    counts: np.ndarray,
    states: np.ndarray,
    children: np.ndarray,
) -> int:
    """The one with this key and parent, which is added if it is new.

    `children` has, for each sequence, 1 + the latest state that follows it.
    """
    index = int(children[parent]) - 1
    while index != NONE and states[index]["key"] != key:
        index = states[index]["sibling"]
    if index == NONE:
        index = int(counts[_STATES])
        state = states[index]
        state["key"], state["seat"], state["count"] = key, position.player, count_legal(position)
        state["parent"], state["first"] = parent, counts[_SEQUENCES]
        state["sibling"], children[parent] = children[parent] - 1, index + 1
        counts[_STATES] += 1
        counts[_SEQUENCES] += state["count"]
    return index


@jit
def _keep_path(frames: np.ndarray, depth: int, counts: np.ndarray, nodes: np.ndarray) -> None:
    """Add the position at `depth`, whose information state is new, with the way to it."""
    for level in range(depth + 1):
        frame = frames[level]
        if frame["node"] == NONE:
            frame["node"], node = counts[_NODES], nodes[counts[_NODES]]
            node["parent"] = frames[level - 1]["node"] if level else NONE
            node["state"], node["action"] = frame["state"], frame["action"]
            node["is_new"] = level == depth
            counts[_NODES] += 1


@kernel
def _explore(
    positions: np.ndarray,
    frames: np.ndarray,
    sequences: np.ndarray,
    seen: np.ndarray,
    words: np.ndarray,
    multipliers: np.ndarray,
    history_from: int | None,
    counts: np.ndarray,
    states: np.ndarray,
    children: np.ndarray,
    nodes: np.ndarray,
    endings: np.ndarray,
    payoffs: np.ndarray,
    keeps_draws: bool,
) -> int:
    """Go on depth first for a while. The first three arrays are the stack."""
    players, most_sequences = sequences.shape[1], counts[_SEQUENCES] + _STEPS_IN_A_CALL
    for _ in range(_STEPS_IN_A_CALL):
        depth = counts[_DEPTH]
        if depth < 0:
            return _FINISHED
        if depth + 1 == len(positions):
            return _TOO_DEEP
        if counts[_SEQUENCES] > most_sequences:
            break
        position, frame = positions[depth], frames[depth]
        seat = position.player
        choices = count_legal(position)
        # With a history to tell what was seen on the way, a forced pick needs no state of its own.
        if not frame["tried"] and (choices > 1 or history_from is None):
            observe(position, seat, seen)
            previous = np.uint64(0)
            if history_from is not None:
                recall(position, seat, seen[history_from:])
            else:
                for level in range(depth):
                    if positions[level].player == seat:
                        previous = states[frames[level]["state"]]["key"]
            key, known = key_of(previous, seat, words, multipliers), counts[_STATES]
            parent = sequences[depth, seat]
            frame["state"] = _information_state(position, key, parent, counts, states, children)
            if states[frame["state"]]["count"] != choices:
                return _BLIND
            if counts[_STATES] > known:
                _keep_path(frames, depth, counts, nodes)
        if frame["tried"] == choices:
            counts[_DEPTH] -= 1
            continue

        action = nth_legal(position, frame["tried"])
        positions[depth + 1] = position
        after, below = positions[depth + 1], frames[depth + 1]
        engine.advance(after, action)
        if after.rng != position.rng:
            return _CHANCE
        for other in range(players):
            sequences[depth + 1, other] = sequences[depth, other]
        if frame["state"] != NONE:
            sequences[depth + 1, seat] = states[frame["state"]]["first"] + frame["tried"]
        frame["tried"] += 1
        if after.status == RUNNING:
            below["state"], below["tried"], below["action"], below["node"] = NONE, 0, action, NONE
            counts[_DEPTH] += 1
            continue
        pays = keeps_draws
        for other in range(players):
            endings[counts[_ENDINGS], other] = sequences[depth + 1, other]
            payoffs[counts[_ENDINGS], other] = engine.payoff(after, other)
            pays |= payoffs[counts[_ENDINGS], other] != 0
        counts[_ENDINGS] += pays
        counts[_ENDINGS_SEEN] += 1
    return _GOES_ON
