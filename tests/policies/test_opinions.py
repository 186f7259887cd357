"""An opinion gives the chances with which the policy really acts."""

import numpy as np
import pytest

from matrio_env import InputError
from matrio_env.baselines import Opinion, Policy, load_policy, play_out
from tests.arena.policies import Distracted, Highest, first, uniform
from tests.envs.test_batch import started
from tests.support import dealt, every_game, every_game_and

DRAWS = 400


def along_heuristic_games(game, size):
    batch, policy, parts = started(game, size), load_policy("heuristic", game, 0), []
    for step in range(120):
        if step % 7 == 0:
            parts.append(batch.take(None))
        batch.step(policy.act_batch(batch))
    return parts


@every_game_and("random", "heuristic", "last", "pretrained,mode=argmax")
def test_the_chances_are_how_often_the_policy_takes_each_action(game, policy):
    name, policy, ties = policy, load_policy(policy, game, 0), 0
    draws = 1 if "pretrained" in name else DRAWS
    for batch in along_heuristic_games(game, 4):
        copies = batch.take(np.arange(4).repeat(draws))
        opinion, actions = policy.opinion(copies), policy.act_batch(copies).reshape(4, draws)
        chances = opinion.probabilities[::draws]
        counts = np.stack([np.bincount(row, minlength=chances.shape[1]) for row in actions])
        assert opinion.exact and chances.sum(axis=1) == pytest.approx(1)
        assert (abs(counts - draws * chances) <= 5 * np.sqrt(draws * chances * (1 - chances))).all()
        ties += np.count_nonzero(chances.max(axis=1) < 1)
    assert (ties > 0) == (name in ("random", "heuristic"))


@every_game
def test_a_script_plays_alike_on_the_real_games_and_on_what_a_policy_is_shown(game):
    class Shown(Policy):
        def choose(self, turns):
            return load_policy("heuristic", game).choose(turns)

    ours, theirs = (started(game, 8, autoreset=False) for _ in range(2))
    assert np.array_equal(play_out(ours, "heuristic"), play_out(theirs, Shown))
    assert np.array_equal(ours.state(), theirs.state())


def test_a_policy_that_only_draws_is_estimated_and_says_so():
    env, own = dealt("matrio"), np.random.default_rng(0)

    def with_its_own_generator(observation, mask):
        return own.choice(mask.nonzero()[0])

    for policy in (
        Distracted("matrio", 0, lapses=1),
        load_policy(with_its_own_generator, "matrio"),
    ):
        opinion = policy.opinion(env)
        assert not opinion.exact
        assert opinion.probabilities[0, env.legal_actions()] == pytest.approx(1 / 13, abs=0.06)


OWN = np.random.default_rng(0)


def one_hot_of_a_draw(observations, masks):
    return np.eye(masks.shape[1])[(masks * OWN.random(masks.shape)).argmax(axis=1)]


def with_dropout(observation, mask):
    return mask * (1 + (OWN.random(len(mask)) < 0.5))


class CoinPerGame(Policy):
    """A mixture of two pure strategies, which agree at a seat's first pick."""

    memory_size = 1

    def toss(self, turns):
        return turns.uniform()

    def weigh(self, turns):
        coin, masks = turns.memory[:, 0], turns.action_mask
        actions = np.where(coin == 2, masks.cumsum(axis=1).argmax(axis=1), masks.argmax(axis=1))
        coin[:] = np.where(coin == 0, 1 + (self.toss(turns) < 0.5), coin)
        return Opinion.certain(actions, turns)

    def choose(self, turns):
        return self.weigh(turns).probabilities.argmax(axis=1)


class OwnCoinPerGame(CoinPerGame):
    def toss(self, turns):
        return OWN.random(len(turns))


one_hot_of_a_draw.batched = True
DRAWING = [one_hot_of_a_draw, with_dropout, CoinPerGame, OwnCoinPerGame]


@pytest.mark.parametrize("policy", DRAWING)
def test_probabilities_that_are_themselves_drawn_are_not_exact(policy):
    for env in (dealt("matrio"), started("matrio", 40)):
        assert not load_policy(policy, "matrio").opinion(env).exact


def test_drawn_probabilities_are_averaged():
    env = dealt("matrio")
    opinion = load_policy(one_hot_of_a_draw, "matrio").opinion(env)
    assert opinion.probabilities[0, env.legal_actions()] == pytest.approx(1 / 13, abs=0.06)


@pytest.mark.parametrize("name", ["heuristic", "pretrained"])
def test_our_own_policies_are_asked_only_once(name, monkeypatch):
    policy, calls = load_policy(name, "letter_grid"), []
    weigh = policy.weigh
    monkeypatch.setattr(policy, "weigh", lambda turns: calls.append(1) or weigh(turns))
    assert policy.opinion(dealt("letter_grid")).exact and len(calls) == 1


def test_search_reports_several_searches_and_says_so():
    opinion = load_policy("search,simulations=13", "matrio", 0).opinion(dealt("matrio"))
    assert not opinion.exact and opinion.probabilities.max() < 1
    assert opinion.probabilities.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    ("policy", "settings"), [(Highest, {}), (first, {}), (uniform, {"mode": "argmax"})]
)
def test_a_policy_that_always_does_the_same_is_certain(policy, settings):
    loaded, env = load_policy(policy, "matrio", **settings), dealt("matrio")
    opinion = loaded.opinion(env)
    assert opinion.exact and opinion.probabilities[0, loaded.act(env)] == 1


def test_a_finished_game_gets_zeros_and_the_rest_their_own_opinions():
    batch, policy = (
        started("letter_grid", 3, autoreset=False),
        load_policy("pretrained", "letter_grid"),
    )
    ended = batch.take([1])
    play_out(ended)
    batch.put([1], ended)
    opinion = policy.opinion(batch)
    assert not opinion.probabilities[1].any() and not policy.opinion(ended).probabilities.any()
    assert opinion.values[2] == pytest.approx(policy.opinion(batch.env(2)).values[0], abs=1e-6)
    batch.step(policy.act_batch(batch))


@pytest.mark.parametrize(
    "answer", [np.ones((1, 76)), Opinion(np.ones(76)), Opinion(np.ones((1, 76)), 0)]
)
def test_a_malformed_opinion_is_refused(answer):
    class Muddled(Highest):
        def weigh(self, turns):
            return answer

    with pytest.raises(InputError, match=r"Muddled\.weigh must return an Opinion"):
        Muddled("matrio").opinion(dealt("matrio"))
