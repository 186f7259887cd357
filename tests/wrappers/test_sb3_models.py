"""An SB3 model plays as it was trained or is refused, and its file runs no code."""

import base64
import functools
import io
import json
import os
import pickle
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from gymnasium import wrappers

pytest.importorskip("sb3_contrib")

import torch
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_contrib.ppo_mask import MlpPolicy
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from torch import nn

from matrio_env import Encoder, InputError, games, make_batch, register_game
from matrio_env.baselines import load_policy
from matrio_env.baselines.policies.outside import encoder_for, form_of
from matrio_env.wrappers.sb3 import ModelPolicy, Rescale, ScorerPolicy, load, make_vec_env
from tests.support import dealt, frozen
from tests.wrappers.support import single

pytestmark = pytest.mark.extra

GAME = "letter_grid"
TWINS = replace(games.find_game(GAME), name="twins", details=games.find_game(GAME).features)


def envs_of(encoder="flat", **options):
    return make_vec_env(GAME, 2, seed=0, encoder=encoder, **options)


def model_of(envs, policy="MlpPolicy", algorithm=MaskablePPO, **settings):
    model = algorithm(policy, envs, n_steps=4, batch_size=4, n_epochs=1, policy_kwargs=settings)
    with torch.no_grad():
        for each in model.policy.parameters():
            each.normal_(0, 0.2)
    return model


def opinions(policy, **options):
    batch = make_batch(GAME, 8, 0, **options)
    batch.reset()
    for _ in range(17):
        batch.step(batch.random_actions())
    return frozen(policy.opinion(batch))


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.zip"


def rewrite(file, member, change):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in (members | {member: change(members[member])}).items():
            archive.writestr(name, content)


def rescaling():
    scale = {"scale": envs_of("compact").layout.scale}
    return {"features_extractor_class": Rescale, "features_extractor_kwargs": scale}


@pytest.mark.parametrize(
    ("encoder", "policy", "settings"),
    [
        ("flat", "MlpPolicy", dict),
        ("flat", "MlpPolicy", lambda: {"algorithm": PPO, "activation_fn": nn.Identity}),
        ("features", "MlpPolicy", lambda: {"net_arch": [], "optimizer_class": torch.optim.SGD}),
        ("planes", "MlpPolicy", lambda: {"net_arch": [np.int64(5), 3], "activation_fn": nn.PReLU}),
        ("history", "MlpPolicy", lambda: {"net_arch": {"pi": [4] * 6, "vf": [3]}}),
        ("compact", "MlpPolicy", dict),
        ("compact", "MlpPolicy", lambda: rescaling() | {"share_features_extractor": False}),
        ("dict", "MultiInputPolicy", lambda: {"activation_fn": nn.GELU}),
        ("candidates", "MultiInputPolicy", lambda: {"net_arch": [4]}),
        ("detailed", "MultiInputPolicy", lambda: {"net_arch": [4]}),
        ("actions", ScorerPolicy, lambda: {"features_extractor_kwargs": {"trunk": 8, "scorer": 6}}),
    ],
)
def test_a_file_plays_as_its_model_does(encoder, policy, settings, file):
    model = model_of(envs_of(encoder), policy, **settings())
    model.save(file)
    numbers = torch.get_rng_state()
    live, loaded = ModelPolicy(model, GAME, encoder=encoder), load_policy(f"sb3:{file}", GAME)
    assert opinions(loaded) == opinions(live)
    assert loaded.settings == live.settings == ModelPolicy(model, GAME, encoder=None).settings
    assert torch.get_rng_state().equal(numbers)


@pytest.mark.parametrize(
    ("encoder", "policy", "settings", "module"),
    [("compact", "MlpPolicy", rescaling, b"compact"), ("actions", ScorerPolicy, dict, b"scorer")],
)
def test_a_file_from_the_first_release_opens(encoder, policy, settings, module, file):
    model = model_of(envs_of(encoder), policy, **settings())
    model.save(file)
    then = b"wrappers.sb3_" + module
    rewrite(file, "data", lambda data: data.replace(b"baselines.policies.sb3_networks", then))
    assert opinions(load(file, GAME, encoder=encoder)) == opinions(
        ModelPolicy(model, GAME, encoder=encoder)
    )
    name = b"Rescale" if encoder == "compact" else b"ScorerPolicy"
    assert pickle.loads(b"cmatrio_env.%s\n%s\n." % (then, name)) in (Rescale, ScorerPolicy)


class Payload:
    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder),)


def test_no_pickle_in_a_file_is_run(file, tmp_path):
    model, mark = model_of(envs_of()), tmp_path / "ran"
    model.save(file)
    pickled = {":serialized:": base64.b64encode(pickle.dumps(Payload(mark))).decode()}

    def planted(text):
        data = json.loads(text)
        return json.dumps({k: v | pickled if isinstance(v, dict) else v for k, v in data.items()})

    rewrite(file, "data", planted)
    assert opinions(load_policy(f"sb3:{file}", GAME)) == opinions(ModelPolicy(model, GAME))
    torch.save({"weight": Payload(mark)}, stored := io.BytesIO())
    rewrite(file, "policy.pth", lambda _: stored.getvalue())
    with pytest.raises(InputError, match="more than tensors"):
        load(file, GAME)
    assert not mark.exists()
    with pytest.raises(Exception, match=r"exists|Weights only"):
        MaskablePPO.load(file)
    assert mark.exists()


class Doubling(FlattenExtractor):
    def forward(self, observations):
        return 2 * observations


class OwnPolicy(MlpPolicy):
    pass


@pytest.mark.parametrize(
    "settings",
    [
        {"policy": OwnPolicy},
        {"features_extractor_class": Doubling},
        {"activation_fn": functools.partial(nn.LeakyReLU, 0.5)},
    ],
)
def test_a_file_that_needs_its_code_is_left_to_the_user(settings, file):
    model = model_of(envs_of(), **settings)
    model.save(file)
    with pytest.raises(InputError, match=r"ModelPolicy\(MaskablePPO.load\("):
        load_policy(f"sb3:{file}", GAME)
    assert opinions(ModelPolicy(MaskablePPO.load(file), GAME)) == opinions(ModelPolicy(model, GAME))


@pytest.mark.parametrize("data", [b"", b"[]", b"{}", b'{"policy_class": 3}'])
def test_damaged_settings_are_refused(data, file):
    model_of(envs_of()).save(file)
    rewrite(file, "data", lambda _: data)
    with pytest.raises(InputError, match="not a saved MaskablePPO model"):
        load(file, GAME)


@pytest.mark.parametrize(("trained", "named"), [("compact", "flat"), ("flat", "compact")])
def test_an_encoder_that_contradicts_the_model_is_refused(trained, named, file):
    model = model_of(envs_of(trained))
    model.save(file)
    cause = f"trained on the encoder '{trained}', not '{named}'"
    with pytest.raises(InputError, match=cause):
        load_policy(f"sb3:{file},encoder={named}", GAME)
    with pytest.raises(InputError, match=cause):
        ModelPolicy(model, GAME, encoder=named)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: VecFrameStack(envs_of(), 2), "frame stack"),
        (lambda: wrappers.NormalizeObservation(single(GAME)), "bounds"),
        (lambda: wrappers.FlattenObservation(single(GAME, encoder="dict")), "bounds"),
        (lambda: envs_of(whole_moves=True), "whole moves"),
    ],
)
def test_a_model_of_a_changed_env_is_refused(make, cause, file):
    model = model_of(make())
    model.save(file)
    with pytest.raises(InputError, match=cause):
        load_policy(f"sb3:{file}", GAME)
    with pytest.raises(InputError, match=cause):
        ModelPolicy(model, GAME)


class Halving(Encoder):
    def space(self, layout):
        return layout.space()

    def encode(self, blocks):
        return np.hstack([part.reshape(len(part), -1) for part in blocks.values()]) / 2


def test_a_wrapper_that_keeps_the_space_needs_an_encoder_that_does_its_work():
    model = model_of(wrappers.TransformObservation(single(GAME), lambda seen: seen / 2, None))
    with pytest.raises(InputError, match="under TransformObservation"):
        ModelPolicy(model, GAME)
    env = dealt(GAME)
    inputs = model.policy.obs_to_tensor(env.last()[0]["observation"] / 2)[0]
    value = ModelPolicy(model, GAME, encoder=Halving()).opinion(env).values[0]
    assert value == pytest.approx(model.policy.predict_values(inputs).item())


def test_a_history_of_several_rounds_plays_only_with_those_options(file):
    model = model_of(envs_of("history", rounds=2))
    model.save(file)
    live, loaded = ModelPolicy(model, GAME, encoder="history"), load(file, GAME, encoder="history")
    assert opinions(loaded, rounds=2) == opinions(live, rounds=2)
    with pytest.raises(InputError, match="options"):
        loaded.act(dealt(GAME))


def test_a_history_with_other_bounds_is_refused():
    model = model_of(wrappers.NormalizeObservation(single(GAME, encoder="history")))
    with pytest.raises(InputError, match="bounds"):
        ModelPolicy(model, GAME, encoder="history")


def test_a_space_that_two_encoders_share_needs_one_of_them_named(monkeypatch):
    monkeypatch.setattr(games, "_ENTRY_POINTS", dict(games._ENTRY_POINTS))
    register_game("twins", f"{__name__}:TWINS")
    space = make_batch("twins", 1, encoder="detailed").observation_space
    with pytest.raises(InputError, match="'candidates' or 'detailed'"):
        encoder_for(form_of(space), space.__eq__, "twins", None)
    assert encoder_for(form_of(space), space.__eq__, "twins", "detailed") == "detailed"


def test_a_normalised_model_plays_only_with_its_statistics(file, tmp_path):
    model = model_of(VecNormalize(envs_of())).learn(8)
    model.save(file)
    model.env.save(tmp_path / "statistics")
    with pytest.raises(InputError, match=r"VecNormalize\.load"):
        load_policy(f"sb3:{file}", GAME)
    for envs in (None, envs_of(), VecNormalize(envs_of())):
        with pytest.raises(InputError, match=r"VecNormalize\.load"):
            ModelPolicy(MaskablePPO.load(file, envs), GAME)
    whole = MaskablePPO.load(file, VecNormalize.load(tmp_path / "statistics", envs_of()))
    assert opinions(ModelPolicy(whole, GAME)) == opinions(ModelPolicy(model, GAME))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: model_of(VecNormalize(VecNormalize(envs_of()))), "more than one"),
        (lambda: model_of(VecNormalize(envs_of("compact"))), "Rescale"),
        (lambda: model_of(envs_of(), "MlpLstmPolicy", RecurrentPPO), "cannot play"),
    ],
)
def test_a_model_that_cannot_play_is_refused_when_it_is_handed_in(make, cause):
    with pytest.raises(InputError, match=cause):
        ModelPolicy(make(), GAME, encoder=None)
