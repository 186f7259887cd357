"""Our network in compiled code, without torch. `scorer.Scorer` is the same network in torch."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from matrio_env.baselines.network.weights import Tensors
from matrio_env.compiler.jit import jit, kernel
from matrio_env.compiler.matrices import affine, empty_matrix, padded_width, zeros_matrix
from matrio_env.core.threads import parallel_for
from matrio_env.encoders.decisions import Decisions

# So many rows go through all the layers at a time, and so stay in the processor's cache.
_CHUNK = 96


class _Pass(NamedTuple):
    """One thread's decisions: what went into each layer, and what came out of the last."""

    trunk: tuple[np.ndarray, ...]
    scorer: tuple[np.ndarray, ...]
    owners: np.ndarray


class Outputs(NamedTuple):
    scores: np.ndarray  # (M,), of the candidates
    values: np.ndarray  # (N,), of the decisions
    passes: list[_Pass]


class CompiledScorer:
    """The trunk's last layer gives the context, which is the scorer's first bias, and the value."""

    def __init__(self, tensors: Tensors, threads: int = 1) -> None:
        self._threads = threads
        self._shapes = {name: tensor.shape for name, tensor in tensors.items()}
        self._value_at = padded_width(len(tensors["context.bias"]))
        head = np.zeros((self._value_at + 1, tensors["context.weight"].shape[1]), np.float32)
        bias, width = np.zeros(len(head), np.float32), len(tensors["context.bias"])
        head[:width], head[-1:] = tensors["context.weight"], tensors["value.weight"]
        bias[:width] = tensors["context.bias"] + tensors["scorer_in.bias"]
        bias[-1:] = tensors["value.bias"]
        self._trunk = _Stack([*_layers(tensors, "trunk_in", "trunk_out"), (head, bias)])
        self._scorer = _Stack(_layers(tensors, "scorer_in", "scorer_out", "score"))

    def forward(self, decisions: Decisions, *, for_gradients: bool = False) -> Outputs:
        def through(start: int, stop: int) -> _Pass:
            part = decisions.part(start, stop) if self._threads > 1 else decisions
            rows = rows_of(part, self._shapes["scorer_in.weight"][1])
            first = np.zeros(len(part), np.int64)
            trunk = self._trunk.forward(part.summaries, None, first, keep=for_gradients)
            scorer = self._scorer.forward(rows, trunk[-1], part.owners, keep=for_gradients)
            return _Pass(trunk, scorer, part.owners)

        passes = parallel_for(through, len(decisions), self._threads)
        scores = np.concatenate([each.scorer[-1][:, 0] for each in passes])
        values = np.concatenate([each.trunk[-1][:, self._value_at] for each in passes])
        return Outputs(scores, values, passes)

    def gradients(self, outputs: Outputs, of_scores: np.ndarray, of_values: np.ndarray) -> Tensors:
        """Of a loss by each tensor, from its gradients by the scores and the values."""
        passes = outputs.passes

        def through(index: int, _: int) -> Tensors:
            candidate = sum(len(each.owners) for each in passes[:index])
            decision = sum(len(each.trunk[0]) for each in passes[:index])
            return self._gradients(passes[index], of_scores[candidate:], of_values[decision:])

        first, *others = parallel_for(through, len(passes), len(passes))
        return {name: sum((each[name] for each in others), first[name]) for name in self._shapes}

    def _gradients(self, seen: _Pass, of_scores: np.ndarray, of_values: np.ndarray) -> Tensors:
        errors, of_heads = zeros_matrix(*seen.scorer[-1].shape), zeros_matrix(*seen.trunk[-1].shape)
        errors[:, 0] = of_scores[: len(errors)]
        of_heads[:, self._value_at] = of_values[: len(of_heads)]
        (scorer_in, _), *rest = self._scorer.backward(seen.scorer, seen.owners, errors, of_heads)
        first = np.zeros(len(of_heads), np.int64)
        *trunk, (head, bias) = self._trunk.backward(seen.trunk, first, of_heads)
        names = "trunk_in", "trunk_out", "scorer_out", "score"
        layers = dict(zip(names, trunk + rest, strict=True))
        layers["context"], layers["scorer_in"] = (head, bias), (scorer_in, bias)
        layers["value"] = head[self._value_at :], bias[self._value_at :]
        return {
            name: gradient[tuple(map(slice, self._shapes[name]))].copy()
            for layer, pair in layers.items()
            for name, gradient in zip((f"{layer}.weight", f"{layer}.bias"), pair, strict=True)
        }


def rows_of(decisions: Decisions, columns: int) -> np.ndarray:
    """What the scorer reads. A candidate without features is its action, one-hot."""
    if decisions.candidates.shape[1]:
        return decisions.candidates
    rows = np.zeros((len(decisions.actions), columns), np.float32)
    rows[np.arange(len(rows)), decisions.actions] = 1
    return rows


def _layers(tensors: Tensors, *names: str) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(tensors[f"{name}.weight"], tensors[f"{name}.bias"]) for name in names]


class _Stack:
    """Linear layers with a ReLU between each two. Their outputs are padded with zeros."""

    def __init__(self, layers: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        matrices, depth = [], layers[0][0].shape[1]
        for weight, _ in layers:
            matrices.append(_padded(weight.T, depth))
            depth = matrices[-1].shape[1]
        self._layers, self._matrices = layers, tuple(matrices)
        self._biases = tuple(_padded(bias[None], 1) for _, bias in layers)

    def __reduce__(self) -> tuple[Any, ...]:
        # Unpickled matrices would be unaligned, and under Ray read-only.
        return _Stack, (self._layers,)

    def forward(
        self, inputs: np.ndarray, terms: np.ndarray | None, owners: np.ndarray, *, keep: bool
    ) -> tuple[np.ndarray, ...]:
        """The inputs, then each layer's outputs. Without `keep`, only the last are whole.

        `terms` has a first bias for each owner, in place of the layer's own.
        """
        *widths, last = (matrix.shape[1] for matrix in self._matrices)
        hidden = (empty_matrix(len(inputs) if keep else _CHUNK, width) for width in widths)
        flows = (
            np.require(inputs, np.float32, ["C", "W"]),
            *hidden,
            empty_matrix(len(inputs), last),
        )
        biases = self._biases if terms is None else (terms, *self._biases[1:])
        _forward(flows, self._matrices, biases, owners, np.zeros(_CHUNK, np.int64))
        return flows

    def backward(
        self,
        flows: tuple[np.ndarray, ...],
        owners: np.ndarray,
        errors: np.ndarray,
        of_terms: np.ndarray | None = None,
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each layer's padded gradients, from `errors`. That of `terms` is added to `of_terms`."""
        of_matrices = tuple(zeros_matrix(*each.shape) for each in self._matrices)
        of_biases = tuple(zeros_matrix(*each.shape) for each in self._biases)
        _backward(
            flows,
            tuple(np.ascontiguousarray(matrix.T) for matrix in self._matrices[1:]),
            (*(empty_matrix(_CHUNK, flow.shape[1]) for flow in flows[1:-1]), errors),
            of_matrices,
            of_biases if of_terms is None else (of_terms, *of_biases[1:]),
            owners,
            np.zeros(_CHUNK, np.int64),
            np.arange(max(map(len, of_matrices))),
            zeros_matrix(1, max(flow.shape[1] for flow in flows)),
        )
        return [(matrix.T, bias[0]) for matrix, bias in zip(of_matrices, of_biases, strict=True)]


def _padded(matrix: np.ndarray, rows: int) -> np.ndarray:
    padded = zeros_matrix(rows, padded_width(matrix.shape[1]))
    padded[: len(matrix), : matrix.shape[1]] = matrix
    return padded


@kernel
def _forward(
    flows: tuple[np.ndarray, ...],
    matrices: tuple[np.ndarray, ...],
    biases: tuple[np.ndarray, ...],
    owners: np.ndarray,
    zeros: np.ndarray,
) -> None:
    rows = len(flows[0])
    for start in range(0, rows, _CHUNK):
        inputs = flows[0][start : start + _CHUNK]
        for layer in range(len(matrices)):
            # A matrix that does not have all the rows holds each chunk in turn.
            first = start if len(flows[layer + 1]) == rows else 0
            outputs = flows[layer + 1][first : first + len(inputs)]
            bias_rows = (zeros if layer else owners[start:])[: len(inputs)]
            low = 0.0 if layer + 1 < len(matrices) else -math.inf
            affine(outputs, inputs, matrices[layer], biases[layer], bias_rows, low)
            inputs = outputs


@kernel
def _backward(
    flows: tuple[np.ndarray, ...],
    turned: tuple[np.ndarray, ...],
    errors: tuple[np.ndarray, ...],
    of_matrices: tuple[np.ndarray, ...],
    of_biases: tuple[np.ndarray, ...],
    owners: np.ndarray,
    zeros: np.ndarray,
    counting: np.ndarray,
    no_bias: np.ndarray,
) -> None:
    for start in range(0, len(flows[0]), _CHUNK):
        error = errors[-1][start : start + _CHUNK]
        size = len(error)
        for layer in range(len(of_matrices) - 1, -1, -1):
            inputs, total = flows[layer][start : start + size], of_matrices[layer]
            affine(total, inputs.T, error, total, counting[: len(total)], -math.inf)
            _add_rows(of_biases[layer], zeros if layer else owners[start:], error)
            if layer:
                earlier = errors[layer - 1][:size]
                affine(earlier, error, turned[layer - 1], no_bias, zeros[:size], -math.inf)
                _keep_active(earlier.reshape(earlier.size), inputs.reshape(inputs.size))
                error = earlier


@jit
def _add_rows(totals: np.ndarray, owners: np.ndarray, rows: np.ndarray) -> None:
    for index in range(len(rows)):
        total, row = totals[owners[index]], rows[index]
        for column in range(len(row)):
            total[column] += row[column]


@jit
def _keep_active(errors: np.ndarray, activations: np.ndarray) -> None:
    for index in range(len(errors)):
        errors[index] = errors[index] if activations[index] > 0 else np.float32(0)
