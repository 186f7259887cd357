"""A quick look at a game, to refuse one that cannot be solved before any time is spent on it."""

import numpy as np

from matrio_env.compiler.jit import kernel
from matrio_env.core.chance import DEALING, derived
from matrio_env.core.errors import InputError
from matrio_env.envs.batch import GameBatch
from matrio_env.games.variant import Variant

MAX_ENDINGS = 150_000_000
MAX_PICKS = 200
_GAMES = 256


def refusal(variant: Variant, reason: str) -> InputError:
    return InputError(f"{variant.game.title} cannot be solved exactly: {reason}.")


def has_chance(variant: Variant) -> InputError:
    return refusal(variant, "it has chance, such as a deal or dice")


def is_too_large(variant: Variant, size: str) -> InputError:
    return refusal(
        variant, f"it has {size}. The limits are {MAX_ENDINGS:,} endings and {MAX_PICKS} picks"
    )


def estimated_endings(variant: Variant) -> int:
    """Knuth's estimate, from random games, of how many ways the game can go. Or a refusal."""
    batch = GameBatch(variant.name, _GAMES, 0, autoreset=False, **variant.options)
    step, ways = batch.reset(), np.ones(_GAMES)
    for _ in range(MAX_PICKS + 1):
        if has_drawn(batch):
            raise has_chance(variant)
        if ways.mean() > 2 * MAX_ENDINGS:
            raise is_too_large(variant, f"over {ways.mean():.0e} endings")
        if batch.done.all():
            return int(ways.mean())
        ways *= np.maximum(step.action_mask.sum(axis=1), 1)
        step = batch.step(batch.random_actions())
    raise is_too_large(variant, "longer games")


def has_drawn(batch: GameBatch) -> bool:
    """Whether any of these games has used its generator since it was seeded."""
    return batch.apply(_has_drawn)


@kernel
def _has_drawn(states: np.ndarray) -> bool:
    for row in range(len(states)):
        if states[row].rng != derived(states[row].seed, DEALING):
            return True
    return False
