"""How a game speaks to people: the optional parts of its declaration, and small helpers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

View = dict[str, Any]
IS_OUT = "is out."


@dataclass(frozen=True, kw_only=True)
class Telling:
    wording: Callable[[View, str], str] = lambda view, action: action
    """(view, action name) -> that pick as the viewer would say it, in the frame of the picture."""
    prompt: Callable[[View], str] = lambda view: "Choose a move."
    """All that the mover can do."""
    explanation: Callable[[View, str], str] = lambda view, action: ""
    """What a person must know to choose an action, if its wording does not say."""
    own_rules: Callable[[View], tuple[str, ...]] = lambda view: ()
    """Those of `how_to_play` that apply to the viewer alone."""
    is_mid_move: Callable[[View], bool] = lambda view: False
    """Whether the mover has begun a move of several picks. `whole_move` says so too."""
    aftermath: Callable[[np.ndarray, int], str] = lambda states, action: ""
    """(a copy of the state, action) -> what everyone then sees happen, such as dice and fights."""
    verdict: Callable[[View], str] = lambda view: ""
    """Why a game that is over ended as it did."""
    landmarks: Mapping[str, str] = field(default_factory=dict)
    """The events that a replay can jump to, each with a phrase that only its narration has."""
    score: str = "Score"
    """What the verb `score` counts."""

    # For language models.
    fine_print: Callable[[Mapping[str, Any]], tuple[str, ...]] = lambda options: tuple(
        f"The option {name} is {value}." for name, value in options.items() if name != "reward"
    )
    """What a reader with no board needs beside `how_to_play`: the options and the notation."""
    briefing: Callable[[Any, View], str] = lambda state, view: ""
    """(state, a seat's view of it) -> what that seat knows, if `as_text` does not say it all."""
    move_name: Callable[[Sequence[str]], str] = " ".join
    """A whole move, from the `wording` of its picks."""
    closing: Callable[[View], str] = lambda view: ""
    """In mid-move: the action that goes without saying, if the move may end here."""


def counted(number: int, noun: str) -> str:
    plural = "es" if noun.endswith("x") else "s"
    return f"{number} {noun}{plural * (number != 1)}"


def listed(things: Iterable[object]) -> str:
    """As in "a, b and c"."""
    *others, last = map(str, things)
    return f"{', '.join(others)} and {last}" if others else last


def players_named(seats: Iterable[int]) -> str:
    return listed(f"player_{seat}" for seat in seats)
