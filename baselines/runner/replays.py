"""Playing games again from their seeds and picks, to see the position before each pick."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from matrio_env.compiler.jit import kernel
from matrio_env.compiler.record import empty_records
from matrio_env.core import engine
from matrio_env.envs import kernels
from matrio_env.games.variant import Variant


@dataclass(frozen=True)
class Replays:
    """G games with P picks in all, in order of game and then of time."""

    before: np.ndarray  # (P,) states
    actions: np.ndarray  # (P,)
    games: np.ndarray  # (P,)
    steps: np.ndarray  # (P,): each pick's place in its game
    ends: np.ndarray  # (G,) states
    payoffs: np.ndarray  # (G, players)

    @classmethod
    def of(cls, variant: Variant, seeds: np.ndarray, picks: Sequence[np.ndarray]) -> "Replays":
        lengths, actions = np.array(list(map(len, picks))), np.concatenate(picks).astype(np.int64)
        ends = variant.new_states(len(picks))
        before = empty_records(len(actions), ends.dtype)
        _replay(ends, np.ascontiguousarray(seeds), lengths, actions, before)
        payoffs = np.empty((len(picks), variant.game.players), np.float32)
        kernels.write_payoffs(ends, payoffs)
        games = np.arange(len(picks)).repeat(lengths)
        steps = np.arange(len(actions)) - (lengths.cumsum() - lengths)[games]
        return cls(before, actions, games, steps, ends, payoffs)


@kernel
def _replay(
    ends: np.ndarray,
    seeds: np.ndarray,
    lengths: np.ndarray,
    actions: np.ndarray,
    before: np.ndarray,
) -> None:
    first = 0
    for game in range(len(ends)):
        engine.start(ends[game], seeds[game])
        for pick in range(first, first + lengths[game]):
            before[pick] = ends[game]
            engine.step(ends[game], actions[pick])
        first += lengths[game]
