"""The compiled functions that a game defines. Everything else in the package is built on these."""

from typing import Any

import numpy as np

from matrio_env.compiler.jit import Verb, jit
from matrio_env.core.chance import Generator
from matrio_env.core.state import count_legal, nth_legal, random_action

MOST_RETRACED = 128
SECRET = -1


@Verb
def deal(state: Any) -> None:
    """Start a game. Every field but the options is zero, and the generator is seeded."""


@Verb
def offer(state: Any) -> None:
    """`allow` each action that `state.player` may take: at least one."""


@Verb
def play(state: Any, action: int) -> None:
    """Carry out a legal action, and go on to the next decision or the end."""


@Verb
def score(state: Any, seat: int) -> int:
    """A seat's points in the game's own units."""
    raise NotImplementedError


@Verb
def observe(state: Any, seat: int, row: np.ndarray) -> None:
    """Write what `seat` knows into `row`, laid out as the game's observation."""


@Verb
def recall(state: Any, seat: int, row: np.ndarray) -> None:
    """Write all that `seat` has seen and done, in order. Only for games with a `history` layout."""


@Verb
def reveal(state: Any, seat: int, row: np.ndarray) -> None:
    """Write the truth of what is hidden from `seat`. Only for games with a `hidden` layout."""


@Verb
def resample(state: Any, seat: int) -> None:
    """Redraw all that `seat` does not know, without reading any of it."""


@Verb.optional
def audit(state: Any) -> None:
    """Raise AssertionError if the state breaks one of the game's invariants."""


# The rest serve learners. Each may read only what the player in question knows.


@jit
def _one_hot_actions(state: Any, actions: np.ndarray, rows: np.ndarray) -> int:
    for index in range(count_legal(state)):
        actions[index] = nth_legal(state, index)
        rows[index].fill(0)
        rows[index, actions[index]] = 1
    return count_legal(state)


@Verb.optional
def describe_position(state: Any, seat: int, row: np.ndarray) -> None:
    """Write the `summary` of the game's `moves`. By default, this is the flat observation."""
    observe(state, seat, row)


@Verb.optional
def describe_moves(state: Any, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    """For every legal move, write its first action and its row. Returns how many there are.

    Write each through `laid_out`, and touch no row beyond them: the rest may be an observation's
    padding. `scratch` has room for two states. By default, a move is one action, and is one-hot.
    """
    return _one_hot_actions(state, actions, rows)


@Verb.optional
def summarise(state: Any, seat: int, row: np.ndarray) -> None:
    """As `describe_position`, for the game's `features`."""
    observe(state, seat, row)


@Verb.optional
def describe_actions(state: Any, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    """As `describe_moves`, for the game's `features`, with one row for each legal action."""
    return _one_hot_actions(state, actions, rows)


@Verb.optional
def list_candidates(state: Any, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    """The same, but an action may get several rows: one for each whole move that it begins."""
    return describe_actions(state, scratch, actions, rows)


@Verb.optional
def summarise_in_detail(state: Any, seat: int, scratch: np.ndarray, row: np.ndarray) -> None:
    """As `summarise`, for the game's `details`."""
    summarise(state, seat, row)


@Verb.optional
def list_in_detail(state: Any, scratch: np.ndarray, actions: np.ndarray, rows: np.ndarray) -> int:
    """As `list_candidates`, for the game's `details`."""
    return list_candidates(state, scratch, actions, rows)


@Verb
def retrace(state: Any, start: Any, picks: np.ndarray) -> int:
    """Set `start`, a copy of `state`, back to an earlier decision, and list the picks since.

    Returns how many there are, up to MOST_RETRACED. Played again, they give `state`. A pick of
    another's may be listed as SECRET if the mover never saw it.
    """
    raise NotImplementedError


@Verb.optional
def heuristic_action(state: Any, generator: Generator) -> int:
    """A sensible action for the mover. A game without a heuristic rolls out at random."""
    return random_action(state, generator)


@Verb
def heuristic_weights(state: Any, generator: Generator, weights: np.ndarray) -> None:
    """Add to the zeroed `weights`, in proportion to the probabilities of `heuristic_action`.

    Without this, they are estimated from many draws.
    """


@Verb.optional
def potential(state: Any, seat: int) -> float:
    """A rough guess at the win reward that `seat` will get, for shaping and cut-off rollouts."""
    return 0.0


@Verb.optional
def progress(state: Any, seat: int) -> float:
    """Added to `potential` on `moves`, for steps towards a win that chance would hardly find."""
    return 0.0
