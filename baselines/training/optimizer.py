"""Adam, optionally in the basis in which a layer's inputs do not vary together.

That is the one-sided form of SOAP (Vyas and others, 2024). Features overlap a great deal, and plain
Adam is slow to learn what sets two similar ones apart.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTS = ("step", "exp_avg", "exp_avg_sq")
AXES = ("gram", "basis")
"""What a parameter's state holds beside Adam's moments, if it is rotated."""

_ADAM_BETAS, _SOAP_BETAS, _BETAS_WITHOUT_MOMENTUM = (0.9, 0.999), (0.8, 0.95), (0.0, 0.99)
_STEPS_PER_BASIS = 32
# Finding a basis takes time in the cube of a layer's inputs.
_MOST_INPUTS = 600


def is_rotated(parameter: Tensor) -> bool:
    return parameter.ndim == 2 and len(parameter) > 1 and 1 < parameter.shape[1] <= _MOST_INPUTS


def optimizer_for(
    name: str, parameters: Iterable[nn.Parameter], *, momentum: bool = True, fused: bool = False
) -> torch.optim.Adam:
    """Fused Adam is faster, but scrambles a parameter that is not row-major."""
    kind, betas = (Soap, _SOAP_BETAS) if name == "soap" else (torch.optim.Adam, _ADAM_BETAS)
    betas = betas if momentum else _BETAS_WITHOUT_MOMENTUM
    return kind(parameters, betas=betas, eps=1e-6, fused=fused or None)


class Soap(torch.optim.Adam):
    """Adam's moments are kept in the rotated basis."""

    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        every: list[Tensor] = self.param_groups[0]["params"]
        learned = [(each, each.grad) for each in every if each.grad is not None]
        # Adam makes a parameter's state at its first step, which is therefore a plain one.
        rotated = [pair for pair in learned if is_rotated(pair[0]) and self.state.get(pair[0])]
        with torch.no_grad():
            before = [weight.clone() for weight, _ in rotated]
            for weight, gradient in rotated:
                weight.grad = gradient @ self._basis(self.state[weight], gradient)
                weight.zero_()
            super().step()
            for (weight, _), start in zip(rotated, before, strict=True):
                weight.copy_(start.addmm_(weight, self.state[weight]["basis"].T))

    @staticmethod
    def _basis(state: dict[str, Tensor], gradient: Tensor) -> Tensor:
        is_new = "gram" not in state
        if is_new:
            state["basis"] = torch.eye(gradient.shape[1]).to(gradient)
            state["gram"] = torch.zeros_like(state["basis"])
        state["gram"].addmm_(gradient.T, gradient, beta=_SOAP_BETAS[1])
        step = int(state["step"])
        if is_new or step % _STEPS_PER_BASIS == 0 or step.bit_count() == 1:
            # In float32, the solver can fail on the many equal eigenvalues of unused inputs.
            # Not every device has float64, or this solver.
            axes = torch.linalg.eigh(state["gram"].cpu().double()).eigenvectors
            basis = axes.to(gradient.dtype).to(gradient.device).contiguous()
            change, state["basis"] = state["basis"].T @ basis, basis
            state["exp_avg"].copy_(state["exp_avg"] @ change)
            state["exp_avg_sq"].copy_(state["exp_avg_sq"] @ change.square())
        return state["basis"]
