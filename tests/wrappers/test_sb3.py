"""MaskablePPO on the native VecEnv, and its models as policies."""

import functools
import pickle
import runpy
import sys

import gymnasium
import numpy as np
import pytest

pytest.importorskip("sb3_contrib")

from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

from matrio_env import InputError
from matrio_env.baselines import evaluate
from matrio_env.wrappers.sb3 import ModelPolicy, Rescale, SingleSeatVecEnv, load, make_vec_env
from tests.support import ROOT, dealt, every_distinct_game, frozen, short
from tests.wrappers.support import any_legal, single

pytestmark = pytest.mark.extra


def learner(envs, steps=16, policy="MlpPolicy", **settings):
    return MaskablePPO(policy, envs, n_steps=steps, batch_size=32, n_epochs=1, seed=0, **settings)


@pytest.fixture(scope="module")
def model():
    return learner(make_vec_env("matrio", 2)).learn(32)


class Recorder(BaseCallback):
    def __init__(self):
        super().__init__()
        self.infos = []

    def _on_step(self):
        self.infos.append(self.locals["infos"])
        return True


@every_distinct_game
def test_sb3s_checker_passes_in_forfeit_mode(game):
    check_env(single(game, on_illegal="forfeit"))


@pytest.mark.parametrize(
    ("game", "options", "endings"),
    [
        ("matrio", {}, {"out", "finished"}),
        ("letter_grid", {}, {"finished"}),
        ("conquest", {"max_cycles": 2, "reward": "score"}, {"truncated"}),
    ],
)
def test_training_is_legal_and_stores_each_seats_payoff(game, options, endings):
    model, recorder = learner(make_vec_env(game, 8, **options), steps=64, gamma=1.0), Recorder()
    # The critic that bootstraps truncated games, before the update changes it.
    critic = ModelPolicy(model, game)._network
    model.learn(8 * 64, callback=recorder)
    buffer = model.rollout_buffer
    assert np.take_along_axis(buffer.action_masks, buffer.actions.astype(int), axis=1).all()

    returns, seats, seen = np.zeros(8), set(), set()
    for rewards, infos in zip(buffer.rewards, recorder.infos, strict=True):
        returns += rewards
        for env, info in enumerate(infos):
            if "terminal_observation" not in info:
                continue
            is_cut = info["TimeLimit.truncated"]
            last = critic.obs_to_tensor(info["terminal_observation"])[0]
            bootstrap = critic.predict_values(last).item() if is_cut else 0
            assert returns[env] == pytest.approx(info["payoff"] + bootstrap, abs=1e-5)
            returns[env] = 0
            seats.add(info["seat"])
            seen.add("out" if info["out"] else "truncated" if is_cut else "finished")
    assert seats == set(range(len(dealt(game).agents)))
    assert endings <= seen


@every_distinct_game
def test_the_native_env_gives_what_the_dummy_env_gives(game):
    options = {"shaping": 1.0, "gamma": 0.9, "opponents": "heuristic", **short(game)}
    native = SingleSeatVecEnv(game, 3, **options)
    dummy = DummyVecEnv([lambda: single(game, **options)] * 3)
    assert native.seed([4, 5, 6]) == dummy.seed(4)
    assert frozen(native.reset()) == frozen(dummy.reset())
    generator, endings = np.random.default_rng(0), 0
    for _ in range(60):
        assert frozen(get_action_masks(native)) == frozen(get_action_masks(dummy))
        actions = any_legal(get_action_masks(native), generator)
        result = native.step(actions)
        assert frozen(result) == frozen(dummy.step(actions))
        assert frozen(native.reset_infos) == frozen(dummy.reset_infos)
        endings += result[2].sum()
    assert endings >= 3


def test_each_native_env_answers_as_a_dummy_env_does():
    def answers(envs, seed):
        envs.seed(seed)
        envs.reset()
        calls = [("view",), ("action_name", 3), ("parse_action", "QS")]
        envs.set_attr("level", 3)
        calls += [("get_wrapper_attr", name) for name in ("render_mode", "np_random_seed", "level")]
        calls += [("state",), ("hidden",), ("action_masks",)]
        with pytest.raises(TypeError, match="argument"):
            envs.env_method("action_masks", 0)
        assert all(envs.has_attr(name) for name, *_ in calls) and not envs.has_attr("missing")
        masks = [method() for method in envs.get_attr("action_masks")]
        return frozen([masks, [envs.env_method(*call, indices=1) for call in calls]])

    native = SingleSeatVecEnv("matrio", 2)
    assert answers(native, [4, 5]) == answers(DummyVecEnv([lambda: single("matrio")] * 2), 4)
    with pytest.raises(AttributeError, match="'reset'"):
        native.env_method("reset", indices=0)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_subprocess_envs_train_against_a_model(model, method):
    make = functools.partial(gymnasium.make, "matrio_env:matrio_env/MatriO-v0")
    envs = SubprocVecEnv([make], start_method=method)
    try:
        envs.env_method("set_opponents", ModelPolicy(model, "matrio"))
        recorder = Recorder()
        learner(envs, steps=64).learn(64, callback=recorder)
    finally:
        envs.close()
    assert any(info["payoff"] for (info,) in recorder.infos)


def test_a_policy_has_its_models_probabilities_and_value(model):
    env = dealt("matrio")
    observation, mask = env.last()[0].values()
    inputs = model.policy.obs_to_tensor(observation)[0]
    expected = model.policy.get_distribution(inputs, mask).distribution.probs.detach().numpy()
    opinion = ModelPolicy(model, "matrio").opinion(env)
    assert opinion.probabilities == pytest.approx(expected, abs=1e-6)
    assert opinion.values[0] == pytest.approx(model.policy.predict_values(inputs).item(), abs=1e-6)
    assert ModelPolicy(model, "matrio", mode="argmax").act(env) == expected.argmax()
    sampling = ModelPolicy(model, "matrio", seed=0)
    assert {sampling.act(env) for _ in range(200)} == set(env.legal_actions())


def test_a_policy_survives_training_pickling_and_saving(tmp_path):
    model, env = learner(make_vec_env("matrio", 2)), dealt("matrio")
    policy = ModelPolicy(model, "matrio")
    before = frozen(policy.opinion(env))
    model.save(tmp_path / "model")
    model.learn(32)
    assert frozen(ModelPolicy(model, "matrio").opinion(env)) != before
    for same in (policy, pickle.loads(pickle.dumps(policy)), load(tmp_path / "model", "matrio")):
        assert frozen(same.opinion(env)) == before


@pytest.mark.parametrize(("encoder", "kind"), [("flat", "MlpPolicy"), ("dict", "MultiInputPolicy")])
def test_a_policy_normalises_as_its_model_was_trained_to(encoder, kind):
    envs = VecNormalize(make_vec_env("matrio", 2, encoder=encoder), clip_obs=2.0)
    model, env = learner(envs, policy=kind).learn(32), dealt("matrio", encoder=encoder)
    inputs = model.policy.obs_to_tensor(envs.normalize_obs(env.last()[0]["observation"]))[0]
    expected = model.policy.predict_values(inputs).item()
    policy = ModelPolicy(model, "matrio", encoder=encoder)
    envs.reset()
    assert ModelPolicy(model, "matrio", encoder=encoder).settings != policy.settings
    for same in (policy, pickle.loads(pickle.dumps(policy))):
        assert same.opinion(env).values[0] == pytest.approx(expected, abs=1e-5)


def test_a_policy_plays_with_its_models_encoder():
    envs = make_vec_env("letter_grid", 2, encoder="dict")
    model = learner(envs, policy="MultiInputPolicy").learn(32)
    policy = ModelPolicy(model, "letter_grid", encoder="dict")
    assert policy.settings.items() > {"mode": "sample", "encoder": "dict"}.items()
    assert len(policy.settings["weights"]) == 16
    assert evaluate("letter_grid", policy, games=8).games == 8
    assert ModelPolicy(model, "letter_grid").settings == policy.settings
    with pytest.raises(InputError, match="Pass the encoder"):
        ModelPolicy(model, "letter_grid", encoder="flat")


def test_bad_models_and_files_are_named(model, tmp_path):
    with pytest.raises(InputError, match="another game"):
        ModelPolicy(model, "conquest")
    with pytest.raises(InputError, match="Expected a model"):
        ModelPolicy("model.zip", "matrio")
    with pytest.raises(InputError, match="no saved model"):
        load(tmp_path / "model.zip", "matrio")
    (tmp_path / "model.zip").write_text("not a model")
    with pytest.raises(InputError, match="not a saved MaskablePPO"):
        load(tmp_path / "model.zip", "matrio")
    with pytest.raises(InputError, match="share their opponents"):
        make_vec_env("matrio", 2).env_method("set_opponents", "random", indices=0)


@pytest.mark.parametrize("example", ["sb3_train.py", "sb3_self_play.py"])
def test_the_example_trains_and_evaluates(example, monkeypatch, capsys):
    arguments = ["letter_grid", "--seconds", "0.01", "--envs", "2", "--games", "8"]
    monkeypatch.setattr(sys, "argv", [example, *arguments])
    runpy.run_path(str(ROOT / "examples" / example), run_name="__main__")
    assert "against heuristic: wins" in capsys.readouterr().out


def test_the_state_and_the_hidden_blocks_reach_through_the_monitor():
    envs = make_vec_env("matrio", 3, seed=np.random.SeedSequence(0))
    seen = envs.reset()
    assert np.array_equal(envs.state()[:, : seen.shape[1]], seen)
    assert np.array_equal(envs.env_method("state", indices=[2, 0]), envs.state()[[2, 0]])
    hands = envs.hidden()["their_hands"]
    assert np.array_equal(envs.env_method("hidden")[1]["their_hands"], hands[1])
    assert not (hands * seen[:, None, envs.layout["hand"].slice]).any() and hands.any()


def test_a_rescaled_policy_reads_compact_as_another_reads_flat(tmp_path):
    envs = make_vec_env("letter_grid", 4, seed=0, encoder="compact")
    rescaling = {"features_extractor_kwargs": {"scale": envs.layout.scale}}
    rescaling["features_extractor_class"] = Rescale
    model = MaskablePPO("MlpPolicy", envs, n_steps=16, seed=0, policy_kwargs=rescaling).learn(64)
    assert model.rollout_buffer.observations.dtype == np.int8
    model.save(tmp_path / "model.zip")
    plain = MaskablePPO("MlpPolicy", make_vec_env("letter_grid", 4))
    plain.policy.load_state_dict(model.policy.state_dict(), strict=False)
    env, loaded = dealt("letter_grid"), MaskablePPO.load(tmp_path / "model.zip")
    packed, flat = (
        ModelPolicy(each, "letter_grid", encoder=name).opinion(env).probabilities
        for each, name in ((loaded, "compact"), (plain, "flat"))
    )
    assert packed == pytest.approx(flat, abs=1e-6)
    with pytest.raises(InputError, match='needs an env with encoder="compact"'):
        MaskablePPO("MlpPolicy", make_vec_env("letter_grid", 4), policy_kwargs=rescaling)
