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


def test_a_picks_probability_is_the_sum_over_the_moves_that_begin_with_it():
    batch = matrio_env.make_batch("matrio", 6, 0, encoder="moves")
    seen, scorer = batch.reset().observation, ActionScorer(batch.observation_space)
    torch.nn.init.normal_(scorer.score.weight)
    logits = scorer(seen)[0].detach()
    assert np.array_equal(logits != 0, batch.action_masks())
    weights = np.zeros(logits.shape)
    for place in range(batch.decisions().counts.max()):
        alone = np.where(np.arange(312) == place, seen["first_action"], -1)
        each = scorer(seen | {"first_action": alone})[0].detach()
        weights += torch.where(each != 0, each.exp(), 0).numpy()
    assert np.allclose(weights, logits.exp().numpy() * batch.action_masks(), rtol=1e-4)
    with pytest.raises(InputError, match="must not be normalised"):
        scorer(seen | {"first_action": seen["first_action"] / 76})


@pytest.mark.parametrize("encoder", ["features", "dict"])
def test_it_names_the_encoder_that_it_needs(encoder):
    with pytest.raises(InputError, match='encoder="moves" or "actions"'):
        ActionScorer(matrio_env.make_batch("matrio", 1, encoder=encoder).observation_space)


@pytest.mark.parametrize("encoder", ["moves", "actions"])
def test_maskable_ppo_learns_with_it_and_a_saved_model_plays_the_same(tmp_path, encoder):
    algorithm = pytest.importorskip("sb3_contrib").MaskablePPO
    from matrio_env.wrappers.sb3 import ModelPolicy, ScorerPolicy, make_vec_env

    envs = make_vec_env("matrio", 64, "random", seed=0, encoder=encoder, skip_forced=True)
    widths = {"features_extractor_kwargs": {"trunk": 16, "scorer": 16}}
    settings = {"n_steps": 32, "batch_size": 256, "n_epochs": 2, "learning_rate": 0.01, "seed": 0}
    model = algorithm(ScorerPolicy, envs, policy_kwargs=widths, gae_lambda=0.8, **settings)
    model.learn(12_000)
    policy = ModelPolicy(model, "matrio", encoder=encoder)
    assert evaluate("matrio", policy, "random", games=200).ci95[0] > 0.5
    model.save(tmp_path / "model")
    loaded, env = load_policy(f"sb3:{tmp_path}/model,encoder={encoder}", "matrio"), dealt("matrio")
    assert np.array_equal(loaded.opinion(env).probabilities, policy.opinion(env).probabilities)


def torchrl_policy():
    pytest.importorskip("torchrl")
    from matrio_env.wrappers.torchrl import SelfPlayEnv, as_policy, with_scorer

    scorer = ActionScorer(SelfPlayEnv("matrio", 2, encoder="moves").observation_spec["observation"])
    return scorer, as_policy(with_scorer(scorer)[0], "matrio", encoder="moves")


def tianshou_policy():
    reinforce = pytest.importorskip("tianshou.algorithm.modelfree.reinforce")
    from matrio_env.wrappers.tianshou import SelfPlayEnv, as_policy, with_scorer

    env = SelfPlayEnv("matrio", 2, encoder="moves")
    scorer = ActionScorer(env.observation_space)
    policy = reinforce.DiscreteActorPolicy(
        actor=with_scorer(scorer)[0], action_space=env.action_space
    )
    return scorer, as_policy(policy, "matrio", encoder="moves")


@pytest.mark.parametrize("build", [torchrl_policy, tianshou_policy])
def test_a_librarys_actor_plays_moves_by_its_probabilities(build):
    scorer, policy = build()
    game = dealt("matrio", encoder="moves")
    seen = game.last()[0]
    weights = scorer(seen["observation"])[0].detach().exp().numpy() * seen["action_mask"]
    assert np.allclose(policy.opinion(game).probabilities, weights / weights.sum(), atol=1e-5)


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
