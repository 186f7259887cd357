"""A game together with its checked options."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from matrio_env.core import engine
from matrio_env.core.actions import Names
from matrio_env.core.errors import IllegalActionError, InputError, brief, unknown
from matrio_env.core.game import Game, Options
from matrio_env.core.options import REWARD
from matrio_env.games import entry_point_of, find_game, register_game, registered_name

__all__ = ["Variant"]

MAX_ENVS = 2**20
_EXAMPLES_SHOWN = 8


class Variant:
    """It never changes, since compiled code trusts the sizes that come from it."""

    def __init__(self, game: str, options: Options, others: Iterable[str] = ()) -> None:
        """`others` are the caller's own keywords. An error lists them, so each must be accepted."""
        self._name, self._game = registered_name(game), find_game(game)
        declared = {option.name: option for option in (*self._game.options, REWARD)}
        for name in options:
            if name not in declared:
                raise unknown(f"{self._game.title} option", name, [*declared, *others])
        self._options = {
            name: option.check(options.get(name, option.default))
            for name, option in declared.items()
        }
        self._description = f"{self._game.id} with {self._options}"

    @property
    def name(self) -> str:
        """The name that the game is registered under."""
        return self._name

    @property
    def game(self) -> Game:
        return self._game

    @property
    def options(self) -> dict[str, Any]:
        """The game's options and `reward`, with defaults filled in."""
        return copy.deepcopy(self._options)

    def __repr__(self) -> str:
        return self._description

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Variant) and other.game is self._game and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash(self._description)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self._name, entry_point_of(self._name), self._options)

    def __deepcopy__(self, memo: object) -> "Variant":
        return self

    def new_states(self, size: int) -> np.ndarray:
        """Room for `size` games, with the options set and nothing dealt."""
        model = np.zeros(1, self._game.state.dtype)
        state = model[0]
        state.players = self._game.players
        state.pays_score = self._options["reward"] == "score"
        state.score_unit = self._game.score_unit
        state.knockout_cost = self._game.knockout_cost(self._options)
        self._game.configure(state, self._options)
        return np.repeat(model, size)

    def states_from(self, content: bytes) -> np.ndarray:
        """States from their bytes. They share the game's own dtype, which Numba matches fastest."""
        return np.frombuffer(bytearray(content), self._game.state.dtype)

    def position(self, options: object) -> dict[str, Any]:
        """`reset`'s options, as a position. A misspelt key must not give a random deal."""
        if options is None:
            return {}
        if not isinstance(options, Mapping):
            raise InputError(f"A position in options must be a dict, not {brief(options)}.")
        keys = self._game.position_keys
        # A whole view is a position too, and holds more than is needed to set it up.
        spare = self._view_keys if keys and options.get("game") == self._game.name else ()
        for key in options:
            if key in keys or key in spare:
                continue
            if key in self._options:
                raise InputError(f"{key!r} is an option of the game. Give it when making the env.")
            raise unknown(f"{self._game.title} position key", key, keys)
        return {key: options[key] for key in keys if key in options}

    @cached_property
    def _view_keys(self) -> frozenset[str]:
        states = self.new_states(1)
        engine.start_one(states, np.uint64(0), False)
        return frozenset(self._game.view(states[0], None))

    def stage(self, states: np.ndarray, position: Options) -> None:
        """Turn the freshly dealt game in `states[0]` into `position`, or raise InputError."""
        if position:
            self._game.stage(states, position)
            engine.refresh_one(states)

    def refusal(self, state: Any, action: object, where: str = "") -> IllegalActionError:
        """The error for an action that the mover may not take."""
        return refusal(
            self._game.actions,
            action,
            f"player_{state.player}{where}",
            lambda number: self._game.why_illegal(state, number),
            legal_actions(state),
        )


def refusal(
    names: Names, action: object, mover: str, why: Callable[[int], str], legal: Sequence[int]
) -> IllegalActionError:
    """`names` are those of single actions or of whole moves."""
    kind = names.kind
    if type(action) is not int:
        named = brief(action)
        reason = f"{'an' if kind == 'action' else 'a'} {kind} is a whole number"
        if isinstance(action, str):
            reason += " (parse_action turns a name into one)"
    elif not 0 <= action < len(names):
        named, reason = brief(action), f"{kind}s run from 0 to {len(names) - 1}"
    else:
        named, reason = f"{action} ({names[action]})", why(action)
    shown = ", ".join(f"{number} ({names[number]})" for number in legal[:_EXAMPLES_SHOWN])
    more = f" and {len(legal) - _EXAMPLES_SHOWN} more" if len(legal) > _EXAMPLES_SHOWN else ""
    return IllegalActionError(
        f"{kind.title()} {named} is illegal for {mover}: {reason}. Legal: {shown}{more}."
    )


def legal_actions(state: Any) -> list[int]:
    flags = np.unpackbits(state["legal"].astype("<i8").view(np.uint8), bitorder="little")
    return list(flags.nonzero()[0].tolist())


def _restored(game: str, entry_point: str, options: Options) -> Variant:
    register_game(game, entry_point)
    return Variant(game, options)
