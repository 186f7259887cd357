"""The native vector env, against Gymnasium's own over the single env."""

import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from matrio_env import IllegalActionError, InputError, ResetNeededError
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
    assert comparable(native.reset(seed=[5, 6, 7])) == comparable(sync.reset(seed=5))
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


@pytest.mark.parametrize("seeds", [range(3, 7, 2), (3, 5), np.array([3, 5]), np.uint64([3, 5])])
def test_any_sequence_gives_each_env_its_seed(seeds):
    envs = vector("matrio", 2)
    assert frozen(envs.reset(seed=seeds)) == frozen(envs.reset(seed=[3, 5]))
    assert envs.get_attr("np_random_seed") == (3, 5)


def test_with_autoreset_disabled_it_gives_what_the_sync_env_gives():
    mode = {"autoreset_mode": AutoresetMode.DISABLED}
    native = vector("conquest", 3, **mode)
    sync = vector("conquest", 3, vectorization_mode="sync", vector_kwargs=mode)
    assert comparable(native.reset(seed=[5, 6, 7])) == comparable(sync.reset(seed=5))
    generator, partial_resets = np.random.default_rng(0), 0
    for _ in range(90):
        actions = any_legal(native.action_masks(), generator)
        result = native.step(actions)
        assert comparable(result) == comparable(sync.step(actions))
        if (over := result[2] | result[3]).any():
            with pytest.raises(ResetNeededError, match=f"env {over.argmax()} is over"):
                native.step(any_legal(native.action_masks(), generator))
            ours, theirs = (envs.reset(options={"reset_mask": over})[0] for envs in (native, sync))
            assert frozen(ours) == frozen(theirs)
            partial_resets += not over.all()
    assert partial_resets


def test_the_vector_envs_own_generator_is_one_as_it_was_released():
    envs = vector("matrio", 2)
    envs.reset(seed=3)
    assert (envs.np_random_seed, envs.np_random.random()) == (3, np.random.default_rng(3).random())


def test_each_env_answers_as_in_the_sync_env():
    def answers(envs):
        envs.reset(seed=[4, 5])
        seen = [[generator.random() for generator in envs.get_attr("np_random")]]
        envs.call("set_opponents", opponents="heuristic")
        envs.reset(seed=[None, 9])
        seen.append([generator.random() for generator in envs.get_attr("np_random")])
        envs.set_attr("level", [1, 2])
        envs.set_attr("stage", "late")
        names = ["level", "stage", "action_masks", "state", "hidden", "view", "render"]
        names += ["render_mode", "np_random_seed", "observation_space", "action_space"]
        seen += [envs.get_attr(name) for name in names]
        seen += [envs.call("action_name", 3), envs.call("parse_action", "QS")]
        seen += [envs.call("get_wrapper_attr", "level"), envs.envs[1].unwrapped.view()]
        with pytest.raises(AttributeError, match="missing"):
            envs.get_attr("missing")
        with pytest.raises(ValueError, match="3"):
            envs.set_attr("level", [1, 2, 3])
        assert isinstance(envs.call("view"), tuple)
        return frozen(
            [seen, envs.get_attr("np_random_seed"), [spec.id for spec in envs.get_attr("spec")]]
        )

    native, sync = (
        vector("matrio", 2, render_mode="ansi", vectorization_mode=mode) for mode in (None, "sync")
    )
    assert answers(native) == answers(sync)


def test_one_env_of_the_vector_cannot_move_alone():
    envs = vector("matrio", 2)
    envs.reset(seed=0)
    for move in (lambda: envs.call("reset"), lambda: envs.envs[0].set_opponents("random")):
        with pytest.raises(InputError, match="on the vector env"):
            move()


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
        vector("matrio", 2, autoreset_mode="LastStep")
    envs = vector("matrio", 2)
    with pytest.raises(InputError, match="Expected 2 seeds"):
        envs.reset(seed=[1])
    with pytest.raises(InputError, match="reset_mask"):
        envs.reset(options={"reset_mask": [0, 1]})
    envs.reset()
    with pytest.raises(InputError, match="shape"):
        envs.step([0])
