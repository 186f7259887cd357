"""The processes that train one network together. Without `torchrun`, there is one."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

from matrio_env.core.errors import InputError

R = TypeVar("R")


@dataclass(frozen=True)
class Ranks:
    """Every rank must make the same calls in the same order. Only the first touches files."""

    rank: int = 0
    count: int = 1
    group: Any = None
    """A Gloo group. It is only ever sent CPU tensors, so it serves every device."""

    def from_first(self, action: Callable[[], R]) -> R:
        """What `action` gives in the first rank. If that refuses its input, they all do."""
        if self.count == 1:
            return action()
        outcome: list[Any] = [None, None]
        if not self.rank:
            try:
                outcome[0] = action()
            except (InputError, OSError) as error:
                outcome[1] = error
        distributed.broadcast_object_list(outcome, group=self.group)
        if outcome[1]:
            raise outcome[1]
        result: R = outcome[0]
        return result

    def gathered(self, *numbers: float) -> list[list[float]]:
        """For each of `numbers`, every rank's."""
        table = torch.zeros(len(numbers), self.count, dtype=torch.float64)
        table[:, self.rank] = torch.tensor(numbers, dtype=torch.float64)
        if self.count > 1:
            distributed.all_reduce(table, group=self.group)
        return table.tolist()

    def average_gradients(self, parameters: Iterable[torch.Tensor]) -> None:
        """By hand, since DistributedDataParallel allows one forward call for each backward."""
        if self.count == 1:
            return
        learned = [each for each in parameters if each.requires_grad]
        gradients = [torch.zeros_like(each) if each.grad is None else each.grad for each in learned]
        for parameter, mean in zip(learned, self._means(gradients), strict=True):
            parameter.grad = mean

    def average_weights(self, parameters: Iterable[torch.Tensor]) -> None:
        """Unlike processors round differently, so the ranks' networks would drift apart."""
        if self.count > 1:
            learned = [each.detach() for each in parameters if each.requires_grad]
            for weight, mean in zip(learned, self._means(learned), strict=True):
                weight.copy_(mean)

    def _means(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        total = torch.cat([each.reshape(-1) for each in tensors]).cpu()
        distributed.all_reduce(total, group=self.group)
        means = torch.split(total.div_(self.count), [each.numel() for each in tensors])
        return [mean.view_as(each).to(each) for mean, each in zip(means, tensors, strict=True)]

    def device(self, name: str) -> torch.device:
        """`cuda` means a GPU for each rank of a machine."""
        chosen = (
            f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if name == "cuda" and self.count > 1 else name
        )
        try:
            return torch.empty(1, device=chosen).cpu().new_empty(1, device=chosen).device
        except (RuntimeError, AssertionError, ImportError) as error:
            reason = str(error).splitlines()[0]
            raise InputError(
                f"The setting 'device' is {name!r}, which fails here: {reason}"
            ) from None


def is_first_rank() -> bool:
    return not _is_launched() or os.environ["RANK"] == "0"


@contextmanager
def process_group(*, wanted: bool) -> Iterator[Ranks]:
    """The processes that `torchrun` started, if `wanted` and it did."""
    if not (wanted and (distributed.is_initialized() or _is_launched())):
        yield Ranks()
        return
    # The others wait while the first rates the network, which a slow rival can drag out.
    timeout, group = timedelta(days=1), None
    if distributed.is_initialized():
        # The caller's own group may take only GPU tensors, as NCCL's does.
        group = distributed.new_group(backend="gloo", timeout=timeout)
    else:
        distributed.init_process_group("gloo", timeout=timeout)
    try:
        yield Ranks(distributed.get_rank(), distributed.get_world_size(), group)
    finally:
        distributed.destroy_process_group(group)


def _is_launched() -> bool:
    # Job schedulers set RANK and WORLD_SIZE for independent tasks too.
    return distributed.is_available() and distributed.is_torchelastic_launched()
