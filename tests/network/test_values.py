"""A network's value is that of the game at hand, or there is none."""

import numpy as np
import pytest

import matrio_env
from matrio_env.baselines import load_policy
from matrio_env.baselines.network.policy import NetworkPolicy
from matrio_env.baselines.network.weights import Weights
from tests.support import untrained


def worth(value, **config):
    """A network that gives every position this value."""
    tensors = untrained("letter_grid").weights.tensors
    tensors |= {"value.weight": 0 * tensors["value.weight"], "value.bias": np.float32([value])}
    return NetworkPolicy(Weights(tensors, {"encoder": "actions", "config": config}), "letter_grid")


def after(rounds_played, **options):
    """Games at the start of a round, and each mover's lead in rounds."""
    batch = matrio_env.make_batch("letter_grid", 32, 0, autoreset=False, **options)
    batch.reset()
    for _ in range(32 * rounds_played):
        batch.step(batch.random_actions())
    wins = np.array([batch.view(row)["wins"] for row in range(32)])
    return batch, (wins[:, 0] - wins[:, 1]) * (1 - 2 * batch.player)


@pytest.mark.parametrize(
    ("options", "played", "by_lead"),
    [
        ({"rounds": 3}, 0, {0: 0.25}),
        ({"rounds": 3}, 1, {1: 0.75, -1: -0.25}),
        ({"rounds": 3}, 2, {2: 1, 0: 0.5, -2: -1}),
        ({"rounds": 2}, 1, {1: 0.75, -1: -0.25}),
        # With six cards, whoever loses the first round cannot build another deck.
        ({"rounds": 3, "inventory_size": 6}, 0, {0: 0.5}),
    ],
)
def test_the_value_of_a_round_becomes_that_of_the_match(options, played, by_lead):
    batch, leads = after(played, **options)
    assert set(leads) == set(by_lead)
    assert worth(0.5).opinion(batch).values == pytest.approx([by_lead[lead] for lead in leads])


@pytest.mark.parametrize("name", ["pretrained", "expert", "master,simulations=8"])
def test_a_match_that_is_lost_has_no_chance_left(name):
    batch, leads = after(2, rounds=3)
    lost = batch.take(np.flatnonzero(leads == -2)[:2])
    assert load_policy(name, "letter_grid", 0).opinion(lost).values == pytest.approx(-1)


def test_a_network_that_trained_on_matches_values_only_matches_of_that_length():
    policy = worth(0.5, options={"rounds": 3})
    assert policy.opinion(after(2, rounds=3)[0]).values == pytest.approx(0.5)
    assert policy.opinion(after(0, rounds=5)[0]).values is None
    assert policy.opinion(after(0)[0]).values is None


def test_a_score_margin_is_no_value_in_a_game_that_pays_for_wins():
    policy = worth(0.5, options={"reward": "score"})
    assert policy.opinion(after(0, reward="score")[0]).values == pytest.approx(0.5)
    assert policy.opinion(after(0)[0]).values is None


@pytest.mark.parametrize("config", [{"options": {"reward": "score"}}, {"discount": 0.9}])
def test_a_search_takes_only_the_win_reward_from_its_guide(config):
    guide, games = worth(50, **config), after(0, reward="score")[0].take([0, 1])
    search = load_policy("search,simulations=8", "letter_grid", 0, guide=guide)
    assert (abs(search.opinion(games).values) <= 1).all()
