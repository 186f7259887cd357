"""Anyone's function of an observation and a mask, as a policy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.opinions import MODES, Opinion, estimated, pick
from matrio_env.baselines.policies.turns import Turns
from matrio_env.core.errors import InputError, brief, one_of, true_or_false
from matrio_env.encoders import Encoder, select

__all__ = ["FunctionPolicy"]


class FunctionPolicy(Policy):
    """The function returns an action, or a probability for each action.

    With `batched`, it takes and returns arrays with a row for each decision.
    """

    def __init__(
        self,
        function: Callable[[Any, Any], Any],
        game: str,
        seed: int | None = None,
        *,
        batched: bool | None = None,
        mode: str = "sample",
        encoder: str | Encoder = "flat",
    ) -> None:
        super().__init__(game, seed, getattr(function, "__name__", type(function).__name__))
        self._function, self.encoder = function, encoder
        batched = getattr(function, "batched", False) if batched is None else batched
        self._batched = true_or_false("batched", batched)
        self._mode = one_of("mode", mode, MODES)
        self.deals_at_once = 128 if batched else 16

    @property
    def settings(self) -> dict[str, Any]:
        named = self._function if hasattr(self._function, "__name__") else type(self._function)
        return {
            "function": f"{getattr(named, '__module__', None)}:{named.__name__}",
            "mode": self._mode,
            "batched": self._batched,
            "encoder": self._encoder_name,
        }

    def choose(self, turns: Turns) -> np.ndarray:
        actions, weights = self._answers(turns)
        return np.where(weights.any(axis=1), pick(weights, turns, self._mode), actions)

    def choose_and_weigh(self, turns: Turns) -> tuple[ArrayLike, np.ndarray]:
        if type(self).choose is not FunctionPolicy.choose:
            return super().choose_and_weigh(turns)
        actions, weights = self._answers(turns)
        is_weighed, opinion = weights.any(axis=1), self._opinion_of(actions, weights, turns)
        chosen = np.where(is_weighed, pick(weights, turns, self._mode), actions)
        return chosen, np.where(np.c_[is_weighed], opinion.probabilities, np.nan)

    def weigh(self, turns: Turns) -> Opinion:
        answers = self._answers(turns)
        if answers[1].any(axis=1).all():
            return self._opinion_of(*answers, turns)
        # A function that gives an action may have drawn it.
        return estimated(self._one_answer, turns, self.opinion_draws)

    def _one_answer(self, turns: Turns) -> Opinion:
        return self._opinion_of(*self._answers(turns), turns)

    def _one_opinion(self, turns: Turns) -> Opinion:
        is_default = type(self).weigh is FunctionPolicy.weigh
        return self._one_answer(turns) if is_default else super()._one_opinion(turns)

    def _opinion_of(self, actions: np.ndarray, weights: np.ndarray, turns: Turns) -> Opinion:
        totals = weights.sum(axis=1, keepdims=True)
        if self._mode == "argmax":
            return Opinion.certain(np.where(totals[:, 0], weights.argmax(axis=1), actions), turns)
        certain = Opinion.certain(actions, turns).probabilities
        return Opinion(np.divide(weights, totals, out=certain, where=totals > 0))

    def _answers(self, turns: Turns) -> tuple[np.ndarray, np.ndarray]:
        """Each decision's weights or, where those are all zero, its action."""
        masks = turns.action_mask
        actions, weights = np.zeros(len(turns), np.int64), np.zeros(masks.shape)
        if self._batched:
            self._enter(self._answer_all(turns), slice(None), actions, weights)
        else:
            for row in range(len(turns)):
                answer = self._function(select(turns.observation, row), masks[row])
                self._enter(answer, row, actions, weights)
        return actions, weights

    def _answer_all(self, turns: Turns) -> object:
        return self._function(turns.observation, turns.action_mask)

    def _enter(
        self, answer: object, rows: int | slice, actions: np.ndarray, weights: np.ndarray
    ) -> None:
        try:
            given = np.asarray(answer)
        except ValueError:
            given = np.asarray(None)
        if given.dtype.kind in "iu" and given.shape == actions[rows].shape:
            actions[rows] = given
        elif given.dtype.kind in "biuf" and given.shape == weights[rows].shape and _are_odds(given):
            weights[rows] = given
        else:
            raise InputError(
                f"{self.name} must return a whole number or {weights.shape[1]} probabilities for "
                f"each decision, not {brief(answer)}."
            )


def _are_odds(weights: np.ndarray) -> bool:
    return bool(np.isfinite(weights).all() and (weights >= 0).all() and weights.any(axis=-1).all())
