"""The shared scorer, alone and in each library. RLlib's test is in with_rllib.py."""

import runpy
import sys

import numpy as np
import pytest

# ruff: noqa: E402
torch = pytest.importorskip("torch")

import matrio_env
from matrio_env import InputError
from matrio_env.baselines import evaluate, load_policy
from matrio_env.baselines.scorer import ActionScorer
from tests.support import ROOT, dealt

pytestmark = pytest.mark.extra


def test_it_takes_any_leading_axes_and_scores_every_action_alike():
    batch = matrio_env.make_batch("matrio", 6, 0, encoder="actions")
    seen, scorer = batch.reset().observation, ActionScorer(batch.observation_space)
    logits, values = scorer(seen)
    assert np.array_equal(logits.detach() != 0, batch.action_masks())
    nested = scorer({key: part.reshape(2, 3, *part.shape[1:]) for key, part in seen.items()})
    assert torch.equal(nested[0], logits.view(2, 3, -1)) and nested[1].shape == (2, 3)
    assert torch.equal(scorer.values(seen["summary"])[:, 0], values)
    mirrored = scorer(seen | {"actions": seen["actions"][:, ::-1].copy()})[0]
    assert torch.allclose(mirrored.flip(1), logits, atol=1e-6)


@pytest.mark.parametrize("encoder", ["features", "dict"])
def test_it_names_the_encoder_that_it_needs(encoder):
    with pytest.raises(InputError, match='encoder="actions"'):
        ActionScorer(matrio_env.make_batch("matrio", 1, encoder=encoder).observation_space)


def test_maskable_ppo_learns_with_it_and_a_saved_model_plays_the_same(tmp_path):
    algorithm = pytest.importorskip("sb3_contrib").MaskablePPO
    from matrio_env.wrappers.sb3 import ModelPolicy, ScorerPolicy, make_vec_env

    envs = make_vec_env("matrio", 64, "random", seed=0, encoder="actions", skip_forced=True)
    widths = {"features_extractor_kwargs": {"trunk": 16, "scorer": 16}}
    settings = {"n_steps": 32, "batch_size": 256, "n_epochs": 2, "learning_rate": 0.01, "seed": 0}
    model = algorithm(ScorerPolicy, envs, policy_kwargs=widths, **settings).learn(12_000)
    policy = ModelPolicy(model, "matrio", encoder="actions")
    assert evaluate("matrio", policy, "random", games=200).ci95[0] > 0.5
    model.save(tmp_path / "model")
    loaded, env = load_policy(f"sb3:{tmp_path}/model,encoder=actions", "matrio"), dealt("matrio")
    assert np.array_equal(loaded.opinion(env).probabilities, policy.opinion(env).probabilities)


@pytest.mark.slow
@pytest.mark.parametrize("library", ["torchrl", "tianshou"])
def test_the_example_learns_with_it(library, monkeypatch, capsys):
    pytest.importorskip(library)
    flags = ["--encoder=actions", "--steps=49152", "--games=200"]
    monkeypatch.setattr(sys, "argv", ["example", *flags])
    runpy.run_path(str(ROOT / "examples" / f"{library}_train.py"), run_name="__main__")
    assert (
        float(capsys.readouterr().out.partition("against random: wins ")[2].partition("%")[0]) > 50
    )
