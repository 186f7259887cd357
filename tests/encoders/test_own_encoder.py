"""What an encoder is told when it cannot give a true observation."""

import pytest
from gymnasium import spaces

import matrio_env
from matrio_env import InputError
from tests.support import (
    BlockSums,
    dealt,
)


def test_an_encoder_that_breaks_its_own_space_is_named():
    class Clipped(matrio_env.Encoder):
        def space(self, layout):
            return spaces.Box(0, 1, (52,))

        def encode(self, blocks):
            return blocks["hand"][:, :50]

    with pytest.raises(InputError, match=r"Clipped.encode returned shape \(1, 50\), not \(1, 52\)"):
        dealt("matrio", encoder=Clipped()).last()


def test_an_encoder_whose_space_is_no_space_is_named():
    class Shapeless(BlockSums):
        def space(self, layout):
            return (layout.size,)

    with pytest.raises(InputError, match=r"Shapeless\.space must return a Gymnasium space"):
        matrio_env.make("matrio", encoder=Shapeless())


def test_a_history_that_a_position_cannot_carry_is_pointed_out(recwarn):
    env = dealt("matrio", encoder="history")
    dealt("matrio", 0, env.view(), encoder="history").last()
    for _ in range(6):
        env.step(env.legal_actions()[0])
    env.clone().last()
    assert not recwarn
    with pytest.warns(UserWarning, match="history lacks the earlier moves"):
        dealt("matrio", 0, env.view(), encoder="history").last()
