"""A policy that is misused says how."""

import pytest

from matrio_env import InputError
from matrio_env.baselines import Policy, evaluate, load_policy
from tests.support import (
    dealt,
)


def test_a_policy_refuses_another_game():
    with pytest.raises(InputError, match="plays letter_grid, not matrio"):
        load_policy("random", "letter_grid").act(dealt("matrio"))


def test_a_policy_that_skips_its_bases_init_is_told_so():
    class Hasty(Policy):
        def __init__(self, game, seed=None):
            self.game = game

        def choose(self, turns):
            return turns.action_mask.argmax(axis=1)

    hasty, env = Hasty("matrio"), dealt("matrio")
    calls = (lambda: evaluate("matrio", Hasty), lambda: hasty.act(env), lambda: hasty.opinion(env))
    for call in calls:
        with pytest.raises(InputError, match=r"Hasty\.__init__ must call super"):
            call()
