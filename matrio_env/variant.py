"""A game together with its checked options."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from matrio_env.core.bits import members
from matrio_env.core.errors import IllegalActionError, brief, unknown
from matrio_env.core.game import Options
from matrio_env.core.options import REWARD
from matrio_env.core.record import Array
from matrio_env.games import entry_point_of, find_game, register_game

MAX_ENVS = 2**20
_EXAMPLES_SHOWN = 8


class Variant:
    def __init__(self, game: str, options: Options, others: Iterable[str] = ()) -> None:
        """`others` are the caller's own keywords, which a misspelt option may have meant."""
        self.game = find_game(game)
        declared = {option.name: option for option in (*self.game.options, REWARD)}
        for name in options:
            if name not in declared:
                raise unknown(f"{self.game.title} option", name, [*declared, *others])
        self.options = {
            name: option.check(options.get(name, option.default))
            for name, option in declared.items()
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (self.game.name, entry_point_of(self.game.name), self.options)

    def new_states(self, size: int) -> Array:
        """Room for `size` games, with the options set and nothing dealt."""
        model = np.zeros(1, self.game.state.dtype)
        state = model[0]
        state.players = self.game.players
        state.pays_score = self.options["reward"] == "score"
        state.score_unit = self.game.score_unit
        state.knockout_cost = self.game.knockout_cost(self.options)
        self.game.configure(state, self.options)
        return np.repeat(model, size)

    def states_from(self, content: bytes) -> Array:
        """States from their bytes. They share the game's own dtype, which Numba matches fastest."""
        return np.frombuffer(bytearray(content), self.game.state.dtype)

    def refusal(self, state: Any, action: object, where: str = "") -> IllegalActionError:
        """The error for an action that the mover may not take."""
        actions = self.game.actions
        if type(action) is not int:
            named, reason = brief(action), "an action is a whole number"
            if isinstance(action, str):
                reason += " (parse_action turns a name into one)"
        elif not 0 <= action < len(actions):
            named, reason = brief(action), f"actions run from 0 to {len(actions) - 1}"
        else:
            named, reason = f"{action} ({actions[action]})", self.game.why_illegal(state, action)
        legal = legal_actions(state)
        shown = ", ".join(f"{number} ({actions[number]})" for number in legal[:_EXAMPLES_SHOWN])
        more = f" and {len(legal) - _EXAMPLES_SHOWN} more" if len(legal) > _EXAMPLES_SHOWN else ""
        return IllegalActionError(
            f"Action {named} is illegal for player_{state.player}{where}: {reason}. "
            f"Legal: {shown}{more}."
        )


def legal_actions(state: Any) -> list[int]:
    return [64 * word + bit for word, bits in enumerate(state.legal) for bit in members(bits)]


def _restored(game: str, entry_point: str, options: Options) -> Variant:
    register_game(game, entry_point)
    return Variant(game, options)
