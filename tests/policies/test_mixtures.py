"""A mixture is a policy that draws one member for each seat of each game."""

import json

import numpy as np
import pytest

import matrio_env
from matrio_env import InputError
from matrio_env.baselines import ChatPolicy, Policy, evaluate, exploitability, load_policy
from matrio_env.baselines.policies.loading import files_of
from matrio_env.cli import main
from tests.policies.test_chat import TINY, first_listed

ENDS = {"first": 3, "last": 1}


class Counter(Policy):
    """Takes its first legal action once, and then always its last."""

    encoder, memory_size = "dict", 1

    def choose(self, turns):
        assert isinstance(turns.observation, dict)
        turns.memory += 1
        return [
            mask.nonzero()[0][0 if count == 1 else -1]
            for mask, count in zip(turns.action_mask, turns.memory[:, 0], strict=True)
        ]


def test_each_seat_keeps_its_draw_for_the_game():
    policy = load_policy(ENDS, "letter_grid", 0)
    batch = matrio_env.make_batch("letter_grid", 500, 0)
    step, rows, firsts = batch.reset(), np.arange(500), np.full((2, 32, 500, 2), np.nan)
    for game, pick in np.ndindex(2, 32):
        actions, has_choice = policy.act_batch(batch), step.action_mask.sum(axis=1) > 1
        is_first = actions == step.action_mask.argmax(axis=1)
        firsts[game, pick, rows, step.player] = np.where(has_choice, is_first, np.nan)
        step = batch.step(actions)
    drawn = np.nanmean(firsts, axis=1)
    assert set(drawn.ravel()) == {0, 1} and drawn.mean() == pytest.approx(0.75, abs=0.03)
    for one, other in (drawn, drawn.T):
        assert (one == other).mean() == pytest.approx(0.75**2 + 0.25**2, abs=0.05)


def test_members_keep_their_own_encoders_and_memories():
    alone = evaluate("letter_grid", Counter, "first", games=40)
    mixed = evaluate("letter_grid", {Counter: 1, Counter("letter_grid"): 1}, "first", games=40)
    assert (mixed.win_rate, mixed.mean_score) == (alone.win_rate, alone.mean_score)


def test_its_opinion_is_the_mean_until_it_has_drawn():
    policy, env = load_policy(ENDS, "matrio", 0), matrio_env.make("matrio")
    env.reset(seed=0)
    before, legal = policy.opinion(env), env.legal_actions()
    assert before.probabilities[0, [legal[0], legal[-1]]].tolist() == [0.75, 0.25]
    env.step(policy.act(env))
    after = policy.opinion(env)
    assert after.exact and not before.exact and after.probabilities[0, policy.act(env)] == 1


def test_its_exact_exploitability_is_what_the_response_wins():
    found = exploitability(TINY, {"heuristic": 1, "first": 1})
    for against in ({"heuristic": 1, "first": 1}, "heuristic=1,first=1"):
        result = evaluate(TINY, found.responder, against, games=4000, regret=True)
        assert result.reward_ci95[0] < np.mean(found.best_responses) < result.reward_ci95[1]
        assert result.regret.mean == pytest.approx(0, abs=1e-6)


def test_a_language_model_in_it_is_asked_once_for_each_move(tmp_path):
    asked = []
    model = ChatPolicy("matrio", reply=lambda said: asked.append(said) or first_listed(said))
    evaluate("matrio", {model: 1, "random": 1}, games=8, records=tmp_path)
    chats = [len(matrio_env.load_record(file).chats) for file in tmp_path.iterdir()]
    assert 0 in chats and sum(chats) == len(asked) > 0


def test_a_command_takes_it_as_text(capsys):
    assert main(["evaluate", TINY, "first=3,last=1", "--games=20", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["win_rate"] == evaluate(TINY, ENDS, games=20).win_rate
    assert [each["weight"] for each in printed["settings"]["policy"]["members"]] == [3, 1]
    assert "a.safetensors" in files_of("a.safetensors=1,random=2")


@pytest.mark.parametrize(
    ("mixture", "cause"),
    [
        ({}, "above 0"),
        ("first=0,last=0", "above 0"),
        ("first=-1,last=2", "weight"),
        ("first=1,last=x", "weight"),
        ("frist=1", "Unknown policy"),
        ("lr=0.1/policy.safetensors", "no weights file"),
    ],
)
def test_a_bad_mixture_is_refused(mixture, cause):
    with pytest.raises(InputError, match=cause):
        load_policy(mixture, TINY)


@pytest.mark.extra
def test_a_checkpoint_cannot_hide_code_in_one():
    pytest.importorskip("torch")
    from matrio_env.baselines.training.fingerprints import names_code

    assert names_code("random=1,mine:Bot=1") and not names_code("random=1,first=1")
