import numpy as np
import pytest

import matrio_env
from matrio_env import GameBatch, InputError
from matrio_env.baselines import load_policy, weigh_worlds
from tests.support import VARIANTS, dealt, frozen, is_done, play_to_the_end, positions, take

DECKS = [["6A", "4B", "4C", "2ABC", "1C", "9BC"], ["1A", "2B", "2C", "3AB", "4AC", "8B"]]


def imagined(env, worlds):
    return GameBatch.from_envs([env]).resample_hidden(0, rows=[0] * worlds)


@pytest.mark.parametrize(("game", "options"), [each for each in VARIANTS if each[0] != "conquest"])
def test_the_mover_cannot_tell_a_weighed_world_from_the_real_one(game, options):
    for env in positions(dealt(game, 4, **options), 14, "heuristic"):
        if not is_done(env):
            before = imagined(env, 24)
            worlds, weights = weigh_worlds(before, "heuristic")
            assert weights.any() and (weights <= 1).all()
            assert frozen(worlds.observe()) == frozen(before.observe())
            assert worlds.view(int(weights.argmax()), worlds.player[0]) == env.view(
                env.agent_selection
            )
            seen = (each.take(None, encoder="history").observe() for each in (worlds, before))
            assert np.array_equal(*seen)


@pytest.mark.parametrize("picks", [0, 5, 128])
def test_a_weight_is_the_chance_of_the_others_latest_picks(picks):
    env, policy, chances = dealt("matrio", 3), load_policy("pretrained", "matrio", 0), []
    for _ in range(61):
        action, legal = policy.act(env), env.last()[0]["action_mask"].sum()
        chance = 0.9 * policy.opinion(env).probabilities[0, action] + 0.1 / legal
        chances.append((env.agent_selection, chance))
        env.step(action)
    latest = chances[max(len(chances) - picks, 0) :]
    real = GameBatch.from_envs([env])
    worlds, weights = weigh_worlds(real, policy, picks)
    assert weights[0] == pytest.approx(np.prod([c for a, c in latest if a != env.agent_selection]))
    assert worlds.raw_states().tobytes() == real.raw_states().tobytes()


def test_honest_play_gives_the_labels_away():
    env = dealt("letter_grid", 0, {"decks": DECKS, "labels": ["BAC", "ACB"], "starter": 0})
    take(env, "6A", "r3c2")
    worlds, weights = weigh_worlds(imagined(env, 600), "heuristic")
    fits = np.array([worlds.view(row)["labels"][0][1] == "A" for row in range(600)])
    assert fits.mean() < 0.45 and weights[fits].sum() / weights.sum() > 0.85


def test_a_secret_deck_is_chosen_by_the_policy():
    def numbers(worlds):
        return [
            np.mean([int(card[0]) for card in worlds.view(row)["decks"][1]]) for row in range(200)
        ]

    env = dealt("letter_grid", 0, first="challenger")
    for _ in range(14):
        env.step(load_policy("heuristic", "letter_grid", 0).act(env))
    before = imagined(env, 200)
    assert np.mean(numbers(weigh_worlds(before, "heuristic")[0])) > np.mean(numbers(before)) + 1


def test_a_staged_position_has_no_moves_to_weigh():
    env = dealt("matrio", 0)
    for _ in range(10):
        env.step(load_policy("first", "matrio").act(env))
    staged = dealt("matrio", 0, env.view())
    assert (weigh_worlds(imagined(env, 4), "heuristic")[1] < 1).all()
    with pytest.raises(InputError, match="set position has no earlier moves"):
        weigh_worlds(imagined(staged, 4), "heuristic")


def test_a_set_deal_is_weighed_like_the_deal_itself():
    plain = dealt("matrio", 0)
    staged = dealt("matrio", 0, {"hands": plain.view()["hands"]})
    for _ in range(10):
        action = load_policy("first", "matrio").act(plain)
        plain.step(action)
        staged.step(action)
    weights = [weigh_worlds(imagined(env, 4), "heuristic")[1] for env in (plain, staged)]
    assert np.array_equal(*weights) and (weights[0] < 1).all()


def test_worlds_that_cannot_be_weighed_are_refused():
    with pytest.raises(InputError, match="Conquest keeps no earlier moves"):
        weigh_worlds(imagined(dealt("conquest"), 4), "heuristic")
    with pytest.raises(InputError, match="Conquest keeps no earlier moves"):
        load_policy("master,hindsight=4", "conquest")
    with pytest.raises(InputError, match="is over"):
        weigh_worlds(imagined(play_to_the_end(dealt("matrio")), 4), "heuristic")


def test_bad_input_is_named():
    with pytest.raises(InputError, match="needs a batch"):
        weigh_worlds(matrio_env.make("matrio"), "random")
    with pytest.raises(InputError, match="picks must be"):
        weigh_worlds(imagined(dealt("matrio"), 1), "random", -1)
