"""What a policy is shown."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from matrio_env.compiler.jit import kernel
from matrio_env.core.chance import SEED_STRIDE, checked_seed, seed_range, uniform, weighted
from matrio_env.core.errors import InputError, brief, whole_number
from matrio_env.core.game import View
from matrio_env.core.layout import Layout
from matrio_env.encoders import Encoding, Observation
from matrio_env.encoders.decisions import Decisions
from matrio_env.envs.batch import GameBatch
from matrio_env.formats.records import Chat
from matrio_env.games.variant import MAX_ENVS, Variant

__all__ = ["Turns"]


class Turns:
    """The decisions that await a policy, one per row, each as its player knows it.

    It holds copies, so nothing that is done to it, or read from it later, reaches the real games.
    """

    def __init__(self, games: GameBatch, generators: np.ndarray, memory: np.ndarray) -> None:
        """Each has a row for each decision."""
        self._games, self._generators = games, generators
        self._memory, self._memory_shape = memory, memory.shape
        self.chats: dict[int, Chat] = {}
        """By row: what a language model said, for the match's counts and records."""

    def __len__(self) -> int:
        return len(self._games)

    @cached_property
    def player(self) -> np.ndarray:
        return self._games.player

    @cached_property
    def observation(self) -> Observation:
        """In the form that the policy's `encoder` names."""
        return self._games.observe()

    @cached_property
    def decisions(self) -> Decisions:
        """The observations with their legal moves, and without padding."""
        return self._games.decisions()

    @cached_property
    def action_mask(self) -> np.ndarray:
        return self._games.action_masks()

    @property
    def observation_space(self) -> spaces.Box | spaces.Dict:
        return self._games.encoding.space

    @property
    def variant(self) -> Variant:
        return self._games.variant

    @property
    def layout(self) -> Layout:
        return self._games.layout

    @property
    def memory(self) -> np.ndarray:
        """(rows, memory_size) float32 to write in: one seat's, in one game, zero at its start."""
        return self._memory.view()

    @memory.setter
    def memory(self, values: ArrayLike) -> None:
        try:
            given = np.asarray(values, np.float32)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"turns.memory must be numbers, not {brief(values)}: {error}"
            ) from None
        if given.shape != self._memory_shape:
            raise InputError(
                f"turns.memory must have shape {self._memory_shape}, which is the rows and the "
                f"policy's memory_size, not {given.shape}."
            )
        self._memory[:] = given

    @property
    def generators(self) -> np.ndarray:
        """Each row's generator, for compiled code. `uniform` draws on the same ones."""
        return self._generators.view()

    def view(self, row: int) -> View:
        row = whole_number("row", row, -len(self), len(self) - 1) % len(self)
        return self._games.view(row, int(self._games.raw_states([row])[0]["player"]))

    def uniform(self) -> np.ndarray:
        """A fresh number in [0, 1) per row, seeded so that results do not depend on batching."""
        numbers = np.empty(len(self._generators))
        _write_uniform(self._generators, numbers)
        return numbers

    def sample(self, probabilities: ArrayLike) -> np.ndarray:
        """An action from each row, drawn with `uniform`. The rows need not sum to 1."""
        given = np.asarray(probabilities, np.float64)
        if given.ndim != 2 or len(given) != len(self):
            raise InputError(f"sample needs {len(self)} rows of probabilities, not {given.shape}.")
        return draw_from(given, self.uniform())

    def imagine(self, worlds: int, seed: int | None = None) -> GameBatch:
        """For each row in turn, so many games that its player cannot tell from the real one.

        They have no autoreset. Each call gives new ones, unless `seed` fixes them.
        """
        worlds = whole_number("worlds", worlds, 1, MAX_ENVS // len(self))
        if seed is None:
            firsts = (self.uniform() * 2**53).astype(np.uint64)
        else:
            firsts = np.full(len(self), checked_seed(seed), np.uint64)
        seeds = firsts[:, None] + seed_range(0, worlds, SEED_STRIDE)
        return self._games.resample_hidden(seeds.ravel(), rows=np.arange(len(self)).repeat(worlds))

    def copy(self) -> "Turns":
        """The same decisions with a memory of their own. Both draw on the same generators."""
        return Turns(self._games, self._generators, self._memory.copy())

    @contextmanager
    def part(self, rows: np.ndarray, encoding: Encoding, columns: slice) -> Iterator["Turns"]:
        """Some rows for another policy, with some columns of the memory. Changes are kept."""
        games = self._games.take(rows, encoder=encoding)
        part = Turns(games, self._generators[rows], self._memory[rows, columns])
        try:
            yield part
        finally:
            self.chats |= {int(rows[row]): chat for row, chat in part.chats.items()}
        self._generators["rng"][rows] = part.generators["rng"]
        self._memory[rows, columns] = part.memory


def draw_from(probabilities: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """An action from each row of `probabilities`, and never one that has none."""
    actions = np.empty(len(probabilities), np.int64)
    _draw(np.ascontiguousarray(probabilities, np.float64), numbers, actions)
    return actions


@kernel
def _draw(probabilities: np.ndarray, numbers: np.ndarray, actions: np.ndarray) -> None:
    for row in range(len(actions)):
        actions[row] = weighted(probabilities[row], numbers[row])


@kernel
def _write_uniform(generators: np.ndarray, numbers: np.ndarray) -> None:
    for row in range(len(generators)):
        numbers[row] = uniform(generators[row])
