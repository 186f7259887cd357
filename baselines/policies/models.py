"""The one base for networks in torch: a user's, or another library's."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from gymnasium import spaces

from matrio_env.baselines.policies.base import WeighingPolicy
from matrio_env.baselines.policies.opinions import Opinion, softmax
from matrio_env.baselines.policies.turns import Turns
from matrio_env.core.errors import InputError, brief
from matrio_env.encoders import Encoder, Observation
from matrio_env.formats.documents import digest

__all__ = ["ScoringPolicy"]


class ScoringPolicy(WeighingPolicy):
    """Plays by the softmax of `score(observations, masks)` over the legal actions.

    A torch `network` is put in evaluation mode for each call, and results record its weights.
    Subclasses that need more of the turns, such as their memory, write `scores` instead.
    """

    def __init__(
        self,
        score: Callable[[Observation, np.ndarray], np.ndarray] | None,
        game: str,
        name: str,
        *,
        encoder: str | Encoder = "flat",
        mode: str = "sample",
        seed: int | None = None,
        network: Any = None,
    ) -> None:
        super().__init__(game, seed, name, mode)
        self.encoder = encoder
        self._score, self._network = score, network

    @property
    def settings(self) -> dict[str, Any]:
        settings = super().settings | {"encoder": self._encoder_name}
        if self._network is None:
            return settings
        return settings | {"weights": digest(self._weights()), "layers": digest(self._layers())}

    def scores(self, turns: Turns) -> tuple[np.ndarray, np.ndarray | None]:
        """(rows, actions) logits, and perhaps (rows,) values."""
        assert self._score is not None
        return self._score(turns.observation, turns.action_mask.astype(np.bool_)), None

    def distribution(self, turns: Turns) -> Opinion:
        with evaluating(self._network):
            logits, values = self.scores(turns)
        scores, legal = np.asarray(logits, np.float64), turns.action_mask
        if scores.shape != legal.shape:
            raise InputError(
                f"The policy {self.name!r} gave scores of shape {scores.shape}, "
                f"where {self.game} needs {legal.shape}."
            )
        scores = np.where(legal, scores, -np.inf)
        if not np.isfinite(scores.max(axis=1)).all():
            raise InputError(f"The policy {self.name!r} gave scores that are not finite.")
        return Opinion(softmax(scores), values)

    def _require(self, space: spaces.Space[Any], turns: Turns) -> None:
        wanted, given = shape_of(space), shape_of(turns.observation_space)
        if wanted != given:
            raise InputError(
                f"The model {self.name!r} takes observations of shape {brief(wanted)}, not "
                f"{brief(given)}. Pass the encoder, and play with the options, that it trained on."
            )

    def _weights(self) -> list[bytes]:
        """Buffers too, since batch-norm statistics change how a network plays."""
        import torch

        tensors = (*self._network.parameters(), *self._network.buffers())
        # A lazy layer draws its weights at its first call, so until then it is like no other.
        return [
            self._identity.encode()
            if torch.nn.parameter.is_lazy(each)
            else each.detach().cpu().reshape(-1).view(torch.uint8).numpy().tobytes()
            for each in tensors
        ]

    def _layers(self) -> list[str]:
        """The same weights play otherwise behind another activation. Addresses are left out."""
        layers = (f"{type(each).__name__}({each.extra_repr()})" for each in self._network.modules())
        return [re.sub(r"0x[0-9a-fA-F]+", "", layer) for layer in layers]


@contextmanager
def evaluating(network: Any) -> Iterator[None]:
    """No gradients, dropout or batch-norm updates. Each layer then goes back to its own mode."""
    if network is None:
        yield
        return
    import torch

    training = [layer for layer in network.modules() if layer.training]
    try:
        for layer in training:
            layer.training = False
        with torch.no_grad():
            yield
    finally:
        for layer in training:
            layer.training = True


def shape_of(space: spaces.Space[Any]) -> object:
    if isinstance(space, spaces.Dict):
        return {key: shape_of(part) for key, part in space.items()}
    return space.shape
