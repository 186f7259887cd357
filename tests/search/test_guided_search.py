import numpy as np
import pytest

import matrio_env
from matrio_env import InputError
from matrio_env.baselines import Opinion, Policy, Search, WeighingPolicy, evaluate, load_policy
from tests.support import dealt, every_game, is_done, playing, positions

DUEL = [{"a1": 4}, {"h8": 9}, {}, {}]
STRAIGHT = {"agents": DUEL, "hands": [["2S", "3S", "4S", "5S", "6S"], [], [], []], "active": 0}


class Tilted(WeighingPolicy):
    """Each legal action is half as likely as the one before. A position is worth `worth`."""

    worth = None

    def distribution(self, turns):
        weights = turns.action_mask * 0.5 ** turns.action_mask.cumsum(axis=1)
        values = self.worth and self.worth(turns)
        return Opinion(weights / weights.sum(axis=1, keepdims=True), values)


class FondOfTheLastLabels(Tilted):
    def worth(self, turns):
        return np.array(
            [0.3 * (turns.view(row)["labels"][0] == "CBA") for row in range(len(turns))]
        )


def test_the_guides_values_outweigh_its_probabilities_by_the_temperature():
    env = dealt("letter_grid_tiny")

    def chosen(temperature, rarest=0):
        settings = {"horizon": 0, "simulations": 18, "rarest": rarest, "mode": "argmax"}
        guide = FondOfTheLastLabels
        search = Search("letter_grid_tiny", 0, guide=guide, temperature=temperature, **settings)
        return env.action_name(search.act(env))

    # The last labelling is 32 times less likely than the first, and 0.3 / log(32) is 0.087.
    assert [chosen(0.08), chosen(0.09), chosen(0, rarest=0.02)] == ["CBA", "ABC", "ABC"]


def test_sampling_shifts_the_guides_probabilities_by_the_values():
    batch = matrio_env.make_batch("letter_grid_tiny", 1500, 0)
    batch.reset()
    settings = {"horizon": 0, "simulations": 6, "rarest": 0, "temperature": 0.1, "mode": "sample"}
    actions = Search("letter_grid_tiny", 0, guide=FondOfTheLastLabels, **settings).act_batch(batch)
    wanted = 0.5 ** np.arange(6) * np.exp([0, 0, 0, 0, 0, 3])
    assert np.bincount(actions)[-6:] / 1500 == pytest.approx(wanted / wanted.sum(), abs=0.035)


def test_it_finds_a_win_that_its_guide_thinks_unlikely():
    env = dealt("conquest", 0, STRAIGHT | {"phase": "mission"})
    search = Search("conquest", 0, guide=Tilted, horizon=1, caution=0)
    assert env.action_name(load_policy(Tilted, "conquest", mode="argmax").act(env)) == "draw"
    assert env.action_name(search.act(env)) == "revolution 2S-6S"


def test_in_matrio_it_tries_even_the_trays_that_its_guide_rules_out():
    def first_legal(observations, masks):
        return masks * (masks.cumsum(axis=1) == 1)

    def reward_for(env, action):
        after = env.clone()
        after.step(action)
        return after.rewards[env.agent_selection]

    search = Search("matrio", 0, guide=load_policy(first_legal, "matrio", batched=True))
    gains = []
    for seed in range(16):
        env = dealt("matrio", seed)
        last = [env.clone() for action in playing(env, "heuristic") if action is not None][-1]
        legal = last.observe(last.agent_selection)["action_mask"].nonzero()[0]
        rewards = [reward_for(last, action) for action in legal]
        assert reward_for(last, search.act(last)) == max(rewards)
        gains.append(max(rewards) - rewards[0])
    assert max(gains) > 0


def test_search_improves_a_guide_that_is_only_a_function():
    def uniform(observations, masks):
        return masks

    guide = load_policy(uniform, "letter_grid", batched=True)
    search = Search("letter_grid", guide=guide, simulations=60, hindsight=0, caution=0)
    result = evaluate("letter_grid", search, guide, games=150)
    assert result.ci95[0] > result.fair_share
    assert result.settings["policy"]["guide"]["kind"] == "FunctionPolicy"


@every_game
def test_a_choice_does_not_depend_on_the_rest_of_the_batch(game):
    envs = [env.clone() for env in positions(dealt(game, 2), 4, "heuristic") if not is_done(env)]
    settings = {"guide": Tilted, "simulations": 9, "horizon": 9}
    settings["hindsight"] = 0 if game == "conquest" else 9
    together = matrio_env.GameBatch.from_envs(envs[::-1])
    opinions = [Search(game, 1, **settings).opinion(each) for each in (together, envs[-1])]
    assert opinions[0].probabilities[0] == pytest.approx(opinions[1].probabilities[0])
    assert not opinions[0].exact


def test_with_fewer_simulations_than_actions_each_is_still_tried_once():
    env = dealt("matrio")
    assert Search("matrio", 0, guide=Tilted, simulations=1).act(env) in env.legal_actions()


def test_a_guides_memory_follows_the_game_and_goes_into_its_rollouts():
    seen = []

    class Counting(Policy):
        memory_size = 1

        def choose(self, turns):
            return self.weigh(turns).probabilities.argmax(axis=1)

        def weigh(self, turns):
            seen.extend(turns.memory[turns.player == 0, 0].tolist())
            turns.memory += 1
            return Opinion(turns.action_mask / turns.action_mask.sum(axis=1, keepdims=True))

    env = dealt("letter_grid")
    search = Search("letter_grid", 0, guide=Counting, simulations=1, horizon=2, hindsight=0)
    for before in range(3):
        seen.clear()
        env.step(search.act(env))
        assert seen[0] == before and set(seen[1:]) == {before + 1, before + 2}


@pytest.mark.parametrize("doubt", [0, 0.3, 1])
def test_doubt_is_the_probability_that_the_heuristic_takes_another_seat(doubt):
    movers = []

    class Watched(Tilted):
        def worth(self, turns):
            return np.zeros(len(turns))

        def choose(self, turns):
            movers.extend(turns.player.tolist())
            return super().choose(turns)

    def picks_by_guide(doubt):
        movers.clear()
        Search("matrio", 0, guide=Watched, simulations=2000, horizon=4, doubt=doubt).act(env)
        own = movers.count(env.possible_agents.index(env.agent_selection))
        return np.array([own, len(movers) - own])

    env = dealt("matrio")
    assert picks_by_guide(doubt) / picks_by_guide(0) == pytest.approx([1, 1 - doubt], abs=0.08)


def test_a_guide_that_plays_illegally_is_named():
    class Careless(Tilted):
        def choose(self, turns):
            return turns.action_mask.argmin(axis=1)

    with pytest.raises(matrio_env.IllegalActionError, match="'Careless' played illegally"):
        Search("matrio", 0, guide=Careless).act(dealt("matrio"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("hindsight=3", "'hindsight' needs a 'guide'"),
        ("rollouts=guide", "Unknown rollouts"),
        ("guide=exprt", "The search's guide.*Did you mean 'expert'"),
        ("guide=random,rollouts=random", "leave 'rollouts' out"),
        ("guide=random,threads=2", "one thread"),
        ("guide=random,rarest=2", "rarest must be"),
        ("guide=random,doubt=2", "doubt must be"),
        ("guide=random,temperature=-1", "temperature must be"),
        ("guide=random,mode=best", "Unknown mode"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        load_policy(f"search,{settings}", "matrio")
