"""Our network's layers, for torch and for compiled code alike. Each supplies its own `Linear`.

A trunk reads a decision's summary, and gives a value and a context. A scorer, which all candidate
moves share, rates each one in that context.
"""

from typing import Any, Protocol, TypeVar

import numpy as np

from matrio_env.core.errors import InputError
from matrio_env.encoders import Encoding
from matrio_env.encoders.decisions import Decisions

OWN_ENCODERS = ("actions", "candidates", "detailed", "features", "flat", "history", "moves")
"""Those that our own network can read."""
# In version 1 of the weights file, the summaries and rows of `candidates` were narrower.
_FIRST_WIDTHS = {
    "matrio_v0": {"trunk_in": 106, "scorer_in": 64},
    "letter_grid_v0": {"trunk_in": 42, "scorer_in": 34},
    "conquest_v0": {"trunk_in": 86, "scorer_in": 57},
}

Tensors = dict[str, np.ndarray]
T = TypeVar("T", bound=Any)


class Linear(Protocol[T]):
    def __call__(
        self, inputs: T, weight: T, bias: T, owners: T | None = None, *, relu: bool = False
    ) -> T:
        """A linear layer. With `owners`, each row of `inputs` has the bias `bias[owner]`."""


def forward(linear: Linear[T], net: Any, summaries: T, rows: T, owners: T) -> tuple[T, T]:
    """(M,) scores and (N,) values, from N summaries and M rows that each belong to one of them.

    `net` has an attribute for each of `layer_shapes`, with a `weight` and a `bias`.
    """
    trunk, values = trunk_and_values(linear, net, summaries)
    # A decision's context is the bias of the scorer's first layer, so it takes that bias in.
    context = linear(trunk, net.context.weight, net.context.bias + net.scorer_in.bias)
    hidden = linear(rows, net.scorer_in.weight, context, owners, relu=True)
    hidden = linear(hidden, net.scorer_out.weight, net.scorer_out.bias, relu=True)
    return linear(hidden, net.score.weight, net.score.bias)[:, 0], values


def trunk_and_values(linear: Linear[T], net: Any, summaries: T) -> tuple[T, T]:
    trunk = linear(summaries, net.trunk_in.weight, net.trunk_in.bias, relu=True)
    trunk = linear(trunk, net.trunk_out.weight, net.trunk_out.bias, relu=True)
    return trunk, linear(trunk, net.value.weight, net.value.bias)[..., 0]


def layer_shapes(summary: int, columns: int, trunk: int, scorer: int) -> dict[str, tuple[int, int]]:
    """The linear layers, as (outputs, inputs)."""
    return {
        "trunk_in": (trunk, summary),
        "trunk_out": (trunk, trunk),
        "value": (1, trunk),
        "context": (scorer, trunk),
        "scorer_in": (scorer, columns),
        "scorer_out": (scorer // 2, scorer),
        "score": (1, scorer // 2),
    }


def input_sizes(encoding: Encoding) -> tuple[int, int]:
    """The widths of a summary and of a candidate's row."""
    layout = encoding.layout
    # Without rows, an action is known by its number. With them, the last column is only a flag.
    return layout.size, layout.row.size - 1 if layout.row else len(encoding.variant.game.actions)


def rows_of(decisions: Decisions, columns: int) -> np.ndarray:
    """What the scorer reads. A candidate without features is its action, one-hot."""
    if decisions.candidates.shape[1]:
        return decisions.candidates
    rows = np.zeros((len(decisions.actions), columns), np.float32)
    rows[np.arange(len(rows)), decisions.actions] = 1
    return rows


def check_layers(tensors: Tensors, encoding: Encoding, source: object) -> None:
    context = tensors.get("context.weight", np.empty(0))
    scorer, trunk = context.shape if context.ndim == 2 else (0, 0)
    for layer, shape in layer_shapes(*input_sizes(encoding), trunk, scorer).items():
        for name, wanted in ((f"{layer}.weight", shape), (f"{layer}.bias", shape[:1])):
            tensor = tensors.get(name, np.empty(()))
            is_sound = tensor.dtype == np.float32 and np.isfinite(tensor).all()
            if tensor.shape != wanted or not is_sound:
                raise InputError(f"{source} is damaged: {name} is missing or malformed.")


def widened(tensors: Tensors, encoding: Encoding) -> Tensors:
    """With zeros for the inputs of `candidates` that a network of version 1 does not read."""
    shapes, wide = layer_shapes(*input_sizes(encoding), 0, 0), dict(tensors)
    for layer, width in _FIRST_WIDTHS.get(encoding.variant.game.id, {}).items():
        for name, tensor in tensors.items():
            if name.endswith(f"{layer}.weight") and tensor.shape[1:] == (width,):
                wide[name] = np.pad(tensor, ((0, 0), (0, shapes[layer][1] - width)))
    return wide
