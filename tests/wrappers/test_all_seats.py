"""What the TorchRL, Tianshou and RLlib adapters share. None of it needs a library."""

import numpy as np
import pytest

import matrio_env
from matrio_env import IllegalActionError, InputError
from matrio_env.baselines.policies.models import ScoringPolicy
from matrio_env.wrappers import ShapedRewards
from matrio_env.wrappers.all_seats import AllSeats
from tests.support import dealt, every_game, run_python, short


@pytest.mark.parametrize(
    ("extra", "library"), [("torchrl", "torchrl"), ("tianshou", "tianshou"), ("rllib", "ray")]
)
def test_a_missing_library_names_its_extra(extra, library):
    hide = f"import sys; sys.modules[{library!r}] = None"
    error = run_python("-c", f"{hide}; import matrio_env.wrappers.{extra}").stderr.splitlines()[-1]
    assert f"MissingExtraError: This needs {library}" in error
    assert f'pip install ".[{extra}]"' in error


@every_game
def test_shaped_visits_pay_what_the_aec_wrapper_pays(game):
    seats = AllSeats(game, 1, seed=3, shaping=2.0, gamma=0.9, **short(game))
    env = matrio_env.make(game, leave_when_out=True, **short(game))
    env = ShapedRewards(env, gamma=0.9, shaping=2.0)
    env.reset(seed=3)
    generator, paid = np.random.default_rng(0), []
    for _ in range(3):
        visit = seats.deal()
        for agent in env.agent_iter():
            _, reward, terminated, truncated, _ = env.last()
            assert (agent, reward) == (f"player_{visit.seat[0]}", pytest.approx(visit.reward[0]))
            action = generator.choice(visit.action_mask[0].nonzero()[0])
            env.step(None if terminated or truncated else action)
            visit = seats.step([action])
            paid.append(reward)
        assert seats.over.all()
        env.reset()
    assert np.count_nonzero(paid) > 3 * seats.num_players


def test_one_illegal_action_moves_no_env():
    seats = AllSeats("matrio", 2, seed=0)
    masks = seats.deal().action_mask
    with pytest.raises(IllegalActionError, match="in env 1"):
        seats.step([masks[0].argmax(), masks[1].argmin()])
    seats.step(masks.argmax(axis=1))


@pytest.mark.parametrize(
    ("scores", "cause"), [(np.zeros((1, 3)), "shape"), (np.full((1, 76), np.nan), "not finite")]
)
def test_scores_that_name_no_action_are_refused(scores, cause):
    with pytest.raises(InputError, match=cause):
        ScoringPolicy(lambda *_: scores, "matrio", "broken").act(dealt("matrio"))
