"""What every kind of env does with the seed and the options of a reset, and with a render mode."""

import gymnasium
import numpy as np
import pytest

import matrio_env
from matrio_env import InputError
from matrio_env.wrappers import AllSeats, ShapedRewards, SingleSeatEnv, WholeMoves
from tests.support import dealt

ENVS = 32


def batch(seed, options=None):
    return matrio_env.make_batch("matrio", ENVS, seed).reset(positions=options).observation


def some_rows(seed, options=None):
    games = matrio_env.make_batch("matrio", 2 * ENVS, 99)
    games.reset()
    games.deal(slice(ENVS), seed, options)
    return games.observe()[:ENVS]


def vector(seed, options=None):
    return gymnasium.make_vec("matrio_env/MatriO-v0", ENVS).reset(seed=seed, options=options)[0]


def all_seats(seed, options=None):
    return AllSeats("matrio", ENVS, seed).deal(options=options).observation


def sb3(seed, options=None):
    pytest.importorskip("sb3_contrib")
    from matrio_env.wrappers.sb3 import make_vec_env

    envs = make_vec_env("matrio", ENVS, seed=seed)
    envs.set_options(options)
    return envs.reset()


def torchrl_one_seat(seed, options=None, kind="SingleSeatEnv"):
    pytest.importorskip("torchrl")
    from matrio_env.wrappers import torchrl

    return (
        getattr(torchrl, kind)("matrio", ENVS, seed).reset(options=options)["observation"].numpy()
    )


def torchrl_all_seats(seed, options=None):
    return torchrl_one_seat(seed, options, "SelfPlayEnv")


def tianshou(seed, options=None, seeded_by="make"):
    pytest.importorskip("tianshou")
    from matrio_env.wrappers.tianshou import make_vector_env

    envs = make_vector_env("matrio", ENVS, seed if seeded_by == "make" else None)
    if seeded_by == "seed":
        envs.seed(seed)
    shown = envs.reset(options=options, **({"seed": seed} if seeded_by == "reset" else {}))[0]
    return np.stack([each["obs"] for each in shown])


def tianshou_seeded_later(seed, options=None):
    return tianshou(seed, options, "seed")


def tianshou_seeded_at_reset(seed, options=None):
    return tianshou(seed, options, "reset")


MANY = [batch, some_rows, vector, all_seats, sb3, torchrl_one_seat, torchrl_all_seats]
MANY += [tianshou, tianshou_seeded_later, tianshou_seeded_at_reset]


def aec(seed, options):
    matrio_env.make("matrio").reset(seed, options)


def whole_moves(seed, options):
    WholeMoves(matrio_env.make("matrio")).reset(seed, options)


def one_seat(seed, options):
    SingleSeatEnv("matrio").reset(seed=seed, options=options)


@pytest.mark.extra
@pytest.mark.parametrize("reset", MANY)
def test_neighbouring_seeds_share_no_deal(reset):
    seen = [row.tobytes() for seed in (0, 1, 2, 4, ENVS) for row in reset(seed)]
    assert len(set(seen)) == 5 * ENVS
    assert np.array_equal(reset(1), reset(1))


@pytest.mark.parametrize("reset", [batch, some_rows, all_seats])
def test_the_first_env_and_each_env_of_a_list_deal_as_a_single_env_does(reset):
    singles = np.stack([dealt("matrio", seed).last()[0]["observation"] for seed in range(ENVS)])
    assert np.array_equal(reset(list(range(ENVS))), singles)
    assert np.array_equal(reset(7)[0], singles[7])


def test_one_seed_spreads_the_learner_evenly_over_the_seats():
    seats = gymnasium.make_vec("matrio_env/MatriO-v0", ENVS).reset(seed=5)[1]["seat"]
    assert np.bincount(seats).tolist() == [ENVS // 4] * 4


@pytest.mark.extra
@pytest.mark.parametrize("reset", [aec, whole_moves, one_seat, *MANY[:-2]])
def test_an_unknown_key_is_refused_and_the_right_one_suggested(reset):
    view = dealt("matrio").view()
    for options, message in [
        ({"hand": view["hands"]}, "'hand'. Did you mean 'hands'"),
        ({"hands": view["hands"], "tomove": 2}, "'tomove'. Did you mean 'to_move'"),
        ({"hands": view["hands"], "totals": [9, 0, 0, 0]}, "key 'totals'"),
        (view | {"tomove": 2}, "'tomove'"),
        ({"options": {"hands": view["hands"]}}, "key 'options'"),
        ({"lead_two_of_clubs": True}, "when making the env"),
    ]:
        with pytest.raises(InputError, match=message):
            reset(0, options)
    reset(0, view)


@pytest.mark.parametrize(
    "make",
    [
        lambda: matrio_env.make("matrio"),
        lambda: ShapedRewards(WholeMoves(matrio_env.make("matrio")), gamma=1),
        lambda: gymnasium.make("matrio_env/MatriO-v0"),
        lambda: gymnasium.make_vec("matrio_env/MatriO-v0", 1),
        lambda: AllSeats("matrio", 1),
    ],
)
def test_a_render_mode_that_is_set_later_takes_effect(make):
    env = make()
    env.deal() if isinstance(env, AllSeats) else env.reset()
    env.render_mode = "ansi"
    assert "player_0" in str(env.render())
    with pytest.raises(InputError, match="render_mode"):
        env.render_mode = "text"
    env.render_mode = "rgb_array"
    assert np.shape(env.render())[-3:] == (640, 960, 3)


def test_a_clone_keeps_its_own_render_mode_and_agent():
    env = dealt("matrio")
    twin = env.clone()
    env.render_agent = "player_1"
    assert env.render() == twin.render("player_1") != twin.render()
    env.render_mode = "rgb_array"
    assert twin.render_mode == "ansi"


def test_human_mode_draws_the_next_step_once_it_is_set(capsys, monkeypatch):
    monkeypatch.setattr("matrio_env.drawing.rendering._has_window_system", lambda: False)
    env = dealt("matrio")
    env.render_mode = "human"
    env.step(env.legal_actions()[0])
    assert "player_0" in capsys.readouterr().out
