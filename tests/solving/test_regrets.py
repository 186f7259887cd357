"""Regret is the reward that a policy gave up, with less noise than the reward itself."""

import pytest

from matrio_env import InputError
from matrio_env.baselines import MatchResult, evaluate, exploitability, solve

TINY = "letter_grid_tiny"


def test_a_best_response_gives_up_nothing():
    exact = exploitability(TINY, "heuristic")
    regret = evaluate(TINY, exact.responder, "heuristic", games=200, regret=True).regret
    assert regret.mean == pytest.approx(0, abs=1e-6)
    assert regret.reward == pytest.approx(sum(exact.best_responses) / 2)


def test_a_policy_against_itself_gives_up_its_exploitability():
    regret = evaluate(TINY, "random", "random", games=20_000, regret=True).regret
    assert regret.ci95[0] < exploitability(TINY, "random").exploitability < regret.ci95[1]


def test_it_agrees_with_the_mean_reward_and_is_saved(tmp_path):
    result = evaluate(TINY, "heuristic", solve(TINY, target=0.01).policy, games=8000, regret=True)
    assert result.reward_ci95[0] < result.regret.reward < result.reward_ci95[1]
    assert result.regret.worth_in_games > 2
    result.save(tmp_path / "result.json")
    assert MatchResult.load(tmp_path / "result.json").regret == result.regret


@pytest.mark.parametrize("legal_actions", [6, 1])
def test_a_forfeit_gives_up_all_that_was_left(legal_actions):
    def failing(observation, mask):
        return -1 if mask.sum() == legal_actions else mask / mask.sum()

    result = evaluate(TINY, failing, "random", games=1000, on_failure="forfeit", regret=True)
    assert result.mean_reward == -1 and result.regret.reward == pytest.approx(-1, abs=0.06)


@pytest.mark.parametrize(
    ("game", "against", "reason"),
    [("matrio", "random", "chance|large"), (TINY, ["random", "first"], "one policy")],
)
def test_it_is_refused_where_it_is_not_exact(game, against, reason):
    with pytest.raises(InputError, match=reason):
        evaluate(game, "random", against, regret=True)
