"""Users' policies, which the tests also name as `tests.arena.policies:attr`."""

import numpy as np

from matrio_env.baselines import Policy, load_policy


def first(observation, mask):
    return int(mask.argmax())


def uniform(observation, mask):
    return mask / mask.sum(axis=-1, keepdims=True)


def first_of_each(observations, masks):
    return masks.argmax(axis=1)


first_of_each.batched = True


def forced_or_uniform(observation, mask):
    return first(observation, mask) if mask.sum() == 1 else uniform(observation, mask)


def illegal(observation, mask):
    return int(mask.argmin())


def has_four_low_spades(mask):
    """True of about one MatriO hand in 380."""
    return mask[:4].all()


def rarely_raises(observation, mask):
    if has_four_low_spades(mask):
        raise RuntimeError("too many spades")
    return first(observation, mask)


class Highest(Policy):
    def choose(self, turns):
        return (turns.action_mask * np.arange(1, turns.action_mask.shape[1] + 1)).argmax(axis=1)


class Distracted(Policy):
    """The heuristic, but a random pick some of the time."""

    def __init__(self, game, seed=None, lapses=0.5):
        super().__init__(game, seed)
        self.lapses = lapses
        self.styles = [load_policy(name, game) for name in ("random", "heuristic")]

    @property
    def settings(self):
        return {"lapses": (self.lapses,)}

    def choose(self, turns):
        return np.where(turns.uniform() < self.lapses, *(s.choose(turns) for s in self.styles))


class NeedsMore(Highest):
    def __init__(self, game, seed, depth):
        super().__init__(game, seed)


SHARED = Highest("matrio")
NOT_A_POLICY = 7


class Counter(Policy):
    """Plays by how many decisions its seat has made, and by the actions that it took."""

    memory_size = 2

    def choose(self, turns):
        legal = turns.action_mask.cumsum(axis=1)
        wanted = (turns.memory.sum(axis=1) + 2 * turns.uniform()) // 1 % legal[:, -1]
        actions = (legal > wanted[:, None]).argmax(axis=1)
        turns.memory += np.stack([np.ones(len(turns)), actions], axis=1)
        return actions
