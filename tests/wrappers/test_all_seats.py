"""What the TorchRL, Tianshou and RLlib adapters share. None of it needs a library."""

import numpy as np
import pytest

import matrio_env
from matrio_env import IllegalActionError, InputError
from matrio_env.baselines.policies.models import ScoringPolicy
from matrio_env.wrappers import ShapedRewards
from matrio_env.wrappers.all_seats import AllSeats, Pairing
from tests.support import dealt, every_game, short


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


def test_a_pick_waits_for_its_seats_next_visit_in_a_batch_of_any_length():
    pairing = Pairing(num_envs=1)

    def pair(names):
        """A name has its seat, and then its turn. Turn 0 is the first, and at 9 the seat leaves."""
        rows, (seats, turns) = np.array(names), np.array([list(map(int, n)) for n in names]).T
        picks, ends, _ = pairing.pair(rows, 0 * seats, seats, turns == 0, turns == 9)
        return list(zip(picks, rows[ends], strict=True))

    assert pair(["00", "10"]) == []
    assert pair(["11", "12", "01", "19"]) == [
        ("00", "01"),
        ("10", "11"),
        ("11", "12"),
        ("12", "19"),
    ]
    assert pair(["09"]) == [("01", "09")]
    assert len(pairing.waiting) == 0


@pytest.mark.parametrize(
    ("scores", "cause"), [(np.zeros((1, 3)), "shape"), (np.full((1, 76), np.nan), "not finite")]
)
def test_scores_that_name_no_action_are_refused(scores, cause):
    with pytest.raises(InputError, match=cause):
        ScoringPolicy(lambda *_: scores, "matrio", "broken").act(dealt("matrio"))
