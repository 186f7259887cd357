"""Anyone's function of an observation and a mask, as a policy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from matrio_env.baselines.policy import MODES, Opinion, Policy, Turns, pick
from matrio_env.core.errors import InputError, brief, one_of, true_or_false
from matrio_env.core.record import Array
from matrio_env.encoders import Encoder, select


class FunctionPolicy(Policy):
    """The function returns an action, or a probability for each action.

    With `batched`, it takes and returns arrays with a row for each decision.
    """

    def __init__(
        self,
        function: Callable[[Any, Array], Any],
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
        encoder = self.encoder if isinstance(self.encoder, str) else type(self.encoder).__name__
        return {"mode": self._mode, "batched": self._batched, "encoder": encoder}

    def choose(self, turns: Turns) -> Array:
        answers = self._answers(turns)
        return answers if answers.ndim == 1 else pick(answers, turns, self._mode)

    def weigh(self, turns: Turns) -> Opinion:
        answers = self._answers(turns)
        if answers.ndim == 1:
            return Opinion.certain(answers, turns)
        return Opinion(answers / answers.sum(axis=1, keepdims=True))

    def _answers(self, turns: Turns) -> Array:
        observations, masks = turns.observation, turns.action_mask
        if self._batched:
            answers = np.asarray(self._function(observations, masks))
        else:
            rows = range(len(turns))
            answers = np.array([self._function(select(observations, n), masks[n]) for n in rows])
        if answers.shape == masks.shape[:1] and answers.dtype.kind in "iu":
            return answers
        if answers.shape == masks.shape and answers.dtype.kind in "biuf":
            answers = answers.astype(np.float64)
            if np.isfinite(answers).all() and (answers >= 0).all() and answers.any(axis=1).all():
                return answers
        shown = answers if self._batched else answers[0]
        raise InputError(
            f"{self.name} must return a whole number or {masks.shape[1]} probabilities for each "
            f"decision, not {brief(np.asarray(shown).tolist())}."
        )
