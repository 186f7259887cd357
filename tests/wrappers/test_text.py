"""`TextEnv` plays whole moves from replies."""

import pytest
from gymnasium.utils.env_checker import check_env

import matrio_env
from matrio_env.wrappers.text import TextEnv
from tests.support import every_game, short


@every_game
def test_listed_moves_play_a_game_that_its_record_replays(game):
    env, paid, is_over = TextEnv(game, "heuristic", **short(game)), 0, False
    prompt, info = env.reset(seed=1)
    while not is_over:
        assert prompt in env.observation_space and prompt.startswith(info["rules"])
        assert len(info["legal_moves"]) > 1 or game == "matrio"  # two jokers are one move
        prompt, reward, terminated, truncated, info = env.step(f"MOVE: {info['legal_moves'][-1]}")
        paid, is_over = paid + reward, terminated or truncated
    assert paid == info["payoff"] and not (
        info["forfeit"] or info["retries"] or info["legal_moves"]
    )
    assert matrio_env.GameRecord.of(env).replay().view()["forfeited"] == []
    with pytest.raises(matrio_env.ResetNeededError):
        env.step("MOVE: pass")


def test_a_bad_reply_gets_its_reason_and_one_more_try():
    env = TextEnv("matrio")
    first, info = env.reset(seed=0)
    prompt, reward, terminated, _, refused = env.step("MOVE: ☃")
    assert prompt.startswith(first) and refused["refusal"] in prompt in env.observation_space
    assert (reward, terminated, refused["retries"]) == (0, False, 1)
    assert not env.step(info["legal_moves"][0])[4]["refusal"]
    assert not env.step("")[2]
    _, reward, terminated, _, info = env.step("")
    assert (reward, terminated, info["forfeit"], info["retries"]) == (
        pytest.approx(-1 / 3),
        True,
        True,
        2,
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_gymnasiums_check_passes():
    check_env(TextEnv("letter_grid_tiny"), skip_render_check=True)
