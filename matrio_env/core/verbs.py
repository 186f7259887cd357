"""The compiled functions that a game defines. Everything else in the package is built on these."""

from typing import Any

from matrio_env.core.jit import Verb
from matrio_env.core.record import Array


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
def observe(state: Any, seat: int, row: Array) -> None:
    """Write what `seat` knows into `row`, laid out as the game's observation."""


@Verb
def recall(state: Any, seat: int, row: Array) -> None:
    """Write all that `seat` has seen and done, in order. Only for games with a `history` layout."""


@Verb
def resample(state: Any, seat: int) -> None:
    """Redraw all that `seat` does not know, without reading any of it."""


@Verb.optional
def audit(state: Any) -> None:
    """Raise AssertionError if the state breaks one of the game's invariants."""
