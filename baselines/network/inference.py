"""Running our network's layers in compiled code, so that playing needs no torch."""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np

from matrio_env.baselines.network.layers import Tensors, forward, layer_shapes, rows_of
from matrio_env.compiler.matrices import affine, empty_matrix, padded_width, zeros_matrix
from matrio_env.encoders.decisions import Decisions

# About so many rows go through all the layers at a time, and so stay in the processor's cache.
_ROWS_AT_ONCE = 4096


class CompiledScorer:
    """Holds a copy of the tensors, transposed and padded with zeros as `affine` needs them."""

    def __init__(self, tensors: Tensors) -> None:
        self._tensors, self._net = tensors, SimpleNamespace()
        for name in layer_shapes(0, 0, 0, 0):
            weight, bias = tensors[f"{name}.weight"].T, tensors[f"{name}.bias"][None]
            # The other layers read the padded outputs of one before them.
            inputs = len(weight) if name.endswith("_in") else padded_width(len(weight))
            layer = SimpleNamespace(weight=_padded(weight, inputs), bias=_padded(bias, 1))
            setattr(self._net, name, layer)

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickled matrices would be unaligned, and under Ray read-only.
        return CompiledScorer, (self._tensors,)

    def __call__(self, decisions: Decisions) -> tuple[np.ndarray, np.ndarray]:
        """(M,) scores of the candidates, and (N,) values."""
        summaries, rows = (
            np.require(each, np.float32, ["C", "W"])
            for each in (decisions.summaries, rows_of(decisions, len(self._net.scorer_in.weight)))
        )
        owners, starts = decisions.owners, np.append(decisions.starts, len(rows))
        scores, values = np.empty(len(rows), np.float32), np.empty(len(summaries), np.float32)
        step = 1 + _ROWS_AT_ONCE * len(summaries) // (len(rows) + 1)
        for first in range(0, len(summaries), step):
            last = min(first + step, len(summaries))
            own = slice(starts[first], starts[last])
            scores[own], values[first:last] = forward(
                _linear, self._net, summaries[first:last], rows[own], owners[own] - first
            )
        return scores, values


def _linear(
    inputs: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    owners: np.ndarray | None = None,
    *,
    relu: bool = False,
) -> np.ndarray:
    outputs = empty_matrix(len(inputs), weight.shape[1])
    owners = np.zeros(len(inputs), np.int64) if owners is None else owners
    affine(outputs, inputs, weight, bias, owners, 0.0 if relu else -math.inf)
    return outputs


def _padded(matrix: np.ndarray, rows: int) -> np.ndarray:
    padded = zeros_matrix(rows, padded_width(matrix.shape[1]))
    padded[: len(matrix), : matrix.shape[1]] = matrix
    return padded
