"""The native vector env, against Gymnasium's own over the single env."""

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from matrio_env import IllegalActionError, InputError
from matrio_env.wrappers import SingleSeatVectorEnv
from tests.support import frozen
from tests.wrappers.support import Witness, any_legal, vector


def comparable(result):
    """A result without the entries of `final_info` that its masks mark as absent."""
    *arrays, infos = result
    infos = dict(infos)
    if "final_obs" in infos:
        present = infos["_final_info"]
        infos["final_obs"] = list(infos["final_obs"])
        infos["final_info"] = {key: part[present] for key, part in infos["final_info"].items()}
    return frozen([arrays, infos])


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("matrio", {"opponents": {"random": 1, "heuristic": 1, Witness("matrio"): 1}}),
        ("matrio", {"max_episode_steps": 7, "encoder": "dict", "seat": 2}),
        ("letter_grid", {"whole_moves": True, "shaping": 1.0, "gamma": 0.9}),
        ("conquest", {"skip_forced": True, "shaping": 1.0, "gamma": 0.9}),
    ],
)
def test_it_gives_what_the_sync_env_gives(game, options, mode):
    native = vector(game, 3, autoreset_mode=mode, **options)
    sync = vector(
        game, 3, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **options
    )
    assert isinstance(native, SingleSeatVectorEnv)
    assert native.metadata["autoreset_mode"] == mode
    assert native.observation_space == sync.observation_space
    assert native.action_space == sync.action_space
    assert comparable(native.reset(seed=5)) == comparable(sync.reset(seed=5))
    generator, endings = np.random.default_rng(0), 0
    for _ in range(90):
        actions = any_legal(native.action_masks(), generator)
        result = native.step(actions)
        assert comparable(result) == comparable(sync.step(actions))
        endings += (result[2] | result[3]).sum()
    assert endings >= 6

    def partly_reset(envs):
        return envs.reset(seed=[1, 2, None], options={"reset_mask": np.array([True, False, True])})

    assert frozen(partly_reset(native)[0]) == frozen(partly_reset(sync)[0])
    assert comparable(native.reset()) == comparable(sync.reset())


def test_sync_envs_keep_their_own_autoreset_modes():
    modes = [AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP]
    made = [
        vector("matrio", 1, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode})
        for mode in modes
    ]
    assert [envs.metadata["autoreset_mode"] for envs in made] == modes


def test_a_range_gives_each_env_its_seed():
    envs = vector("matrio", 2)
    assert frozen(envs.reset(seed=range(3, 7, 2))) == frozen(envs.reset(seed=[3, 5]))


def test_the_action_of_a_reset_step_is_ignored():
    envs = vector("letter_grid", 2, max_episode_steps=1)
    envs.reset(seed=0)
    assert envs.step(envs.action_masks().argmax(axis=1))[3].all()
    _, rewards, terminated, truncated, _ = envs.step([-1, 10_000])
    assert not (rewards.any() or terminated.any() or truncated.any())


def test_one_illegal_action_stops_every_env():
    envs, twin = vector("matrio", 3), vector("matrio", 3)
    envs.reset(seed=0)
    actions = twin.reset(seed=0)[1]["action_mask"].argmax(axis=1)
    with pytest.raises(IllegalActionError, match="in env 2"):
        envs.step([*actions[:2], 75])
    assert frozen(envs.step(actions)) == frozen(twin.step(actions))


def test_an_opponent_is_asked_about_all_envs_at_once():
    witness = Witness("matrio")
    envs = vector("matrio", 32, opponents=witness)
    envs.reset(seed=0)
    witness.calls.clear()
    for _ in range(2):
        envs.step(envs.action_masks().argmax(axis=1))
    assert list(map(len, witness.calls)) == [32] * 6


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_bad_arguments_are_named():
    with pytest.raises(InputError, match="autoreset_mode"):
        vector("matrio", 2, autoreset_mode=AutoresetMode.DISABLED)
    envs = vector("matrio", 2)
    with pytest.raises(InputError, match="Expected 2 seeds"):
        envs.reset(seed=[1])
    with pytest.raises(InputError, match="reset_mask"):
        envs.reset(options={"reset_mask": [0, 1]})
    envs.reset()
    with pytest.raises(InputError, match="shape"):
        envs.step([0])
