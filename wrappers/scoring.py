"""A policy around any network that scores actions, whichever library trained it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from matrio_env.baselines.policy import MODES, Opinion, Policy, Turns, pick, softmax
from matrio_env.core.errors import InputError, one_of
from matrio_env.core.record import Array
from matrio_env.encoders import Encoder, Observation


class ScoringPolicy(Policy):
    """Plays by the softmax of `score(observations, masks)` over the legal actions."""

    def __init__(
        self,
        score: Callable[[Observation, Array], Array],
        game: str,
        name: str,
        *,
        encoder: str | Encoder = "flat",
        mode: str = "sample",
        seed: int | None = None,
    ) -> None:
        super().__init__(game, seed, name)
        self.encoder = encoder
        self._score = score
        self._mode = one_of("mode", mode, MODES)

    @property
    def settings(self) -> dict[str, Any]:
        return {"mode": self._mode}

    def weigh(self, turns: Turns) -> Opinion:
        legal = turns.action_mask.astype(np.bool_)
        scores = np.asarray(self._score(turns.observation, legal), np.float64)
        if scores.shape != legal.shape:
            raise InputError(
                f"The policy {self.name!r} gave scores of shape {scores.shape}, "
                f"where {self.game} needs {legal.shape}."
            )
        scores = np.where(legal, scores, -np.inf)
        if not np.isfinite(scores.max(axis=1)).all():
            raise InputError(f"The policy {self.name!r} gave scores that are not finite.")
        return Opinion(softmax(scores))

    def choose(self, turns: Turns) -> Array:
        return pick(self.weigh(turns).probabilities, turns, self._mode)
