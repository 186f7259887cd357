"""`matrio train --network`: a user's module gets all that ours does."""

import json
import sys

import numpy as np
import pytest
import safetensors.numpy

# ruff: noqa: E402
torch = pytest.importorskip("torch")

import matrio_env
from matrio_env import InputError
from matrio_env.baselines import evaluate, exploitability, load_policy, training
from matrio_env.baselines.runner.lineup import LEARNER, Lineup
from matrio_env.baselines.scorer import ActionScorer
from matrio_env.baselines.training import ppo
from matrio_env.baselines.training.config import checked_config
from matrio_env.baselines.training.distributed import Ranks
from matrio_env.baselines.training.ppo import Collector
from matrio_env.baselines.training.run import Run
from matrio_env.cli import main
from matrio_env.games import find_game
from tests.support import dealt, playing
from tests.training import networks
from tests.training.support import TINY, are_alike, flags, saved

pytestmark = pytest.mark.extra

GAME, MODULE = "letter_grid", "tests.training.networks"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("network", "encoder"),
    [(networks.Mlp, "features"), (networks.Gru, "features"), (ActionScorer, "actions")],
)
def test_a_users_module_learns_by_self_play(tmp_path, network, encoder):
    settings = {"network": network, "encoder": encoder, "learning_rate": 0.01, "steps": 150_000}
    weights = training.train(GAME, tmp_path, opponents={"self": 1, "past": 1}, **settings, **TINY)
    policy = load_policy(weights, GAME, network=network, mode="argmax")
    assert evaluate(GAME, policy, "random", games=10_000).ci95[0] > 0.56


def test_the_commands_train_resume_evaluate_and_exploit_a_module_with_memory(tmp_path, capsys):
    own, out = f"--network={MODULE}:Gru", f"--out={tmp_path}"
    assert main(["train", GAME, out, own, "--encoder=history", "--steps=2000", *flags(TINY)]) == 0
    before = saved(tmp_path)
    assert main(["train", GAME, out, "--resume", "--steps=3000"]) != 0
    assert f"'{MODULE}:Gru'. If you trust" in capsys.readouterr().err
    assert main(["train", GAME, out, own, "--resume", "--steps=3000"]) == 0
    moment = "step.module.head.weight"
    assert saved(tmp_path).tensors[moment] > before.tensors[moment] > 0

    spec = f"{tmp_path / 'policy.safetensors'},network={MODULE}:Gru"
    alone, shared = (evaluate(GAME, spec, games=300, jobs=jobs) for jobs in (1, 2))
    assert alone.win_rate == shared.win_rate
    with pytest.raises(InputError, match="play with the options"):
        load_policy(spec, GAME).act(dealt(GAME, rounds=2))
    capsys.readouterr()
    settings = flags(TINY | {"steps": 1, "games": 20, "encoder": "flat"})
    assert main(["exploit", spec, f"--network={MODULE}:Mlp", "--json", *settings]) == 0
    assert json.loads(capsys.readouterr().out)["game"] == GAME


def test_a_file_never_chooses_what_is_imported(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("from tests.training.networks import Mlp\n")
    monkeypatch.syspath_prepend(tmp_path)
    run = tmp_path / "run"
    weights = training.train(GAME, run, network="planted:Mlp", encoder="planes", steps=1, **TINY)
    del sys.modules["planted"]
    for use in (
        lambda: load_policy(weights, GAME),
        lambda: training.train(GAME, run, resume=True),
        lambda: training.train(GAME, tmp_path / "next", start_from=str(weights)),
    ):
        with pytest.raises(InputError, match=r"planted:Mlp'\. If you trust"):
            use()
    assert "planted" not in sys.modules
    with pytest.raises(InputError, match="do not fit Noisy"):
        load_policy(weights, GAME, network=networks.Noisy)


def test_a_run_starts_from_a_modules_weights_with_their_encoder_and_keywords(tmp_path):
    own = TINY | {"network": networks.Mlp, "steps": 1}
    first = training.train(
        GAME, tmp_path / "a", encoder="flat", network_options={"width": 5}, **own
    )
    second = training.train(GAME, tmp_path / "b", start_from=str(first), learning_rate=1e-9, **own)
    one, other = (
        safetensors.numpy.load_file(path)["module.step.weight"] for path in (first, second)
    )
    assert one.shape[1] == 5 and other == pytest.approx(one, abs=1e-6)


def test_a_seed_fixes_dropout_too_and_buffers_are_saved(tmp_path):
    generator = torch.get_rng_state()
    own = {"network": networks.Noisy, "encoder": "features", "steps": 3000, "averaging": 3}
    for name in "ab":
        training.train(GAME, tmp_path / name, kl_weight=0.1, **own, **TINY)
    assert are_alike(saved(tmp_path / "a"), saved(tmp_path / "b"))
    assert saved(tmp_path / "a").tensors["module.body.3.running_mean"].any()
    assert torch.equal(generator, torch.get_rng_state())


@pytest.mark.parametrize(
    ("network", "cause"),
    [
        ("NoValue", "must return logits (7, 78), values (7,). It returned (7, 78)."),
        ("Swapped", "values (7,). It returned (7, 1), (7, 78)."),
        ("NotFinite", "as finite float32"),
        ("Forgetful", "values (7,), memory (7, 12). It returned (7, 78), (7,)."),
        ("Undeclared", "It raised TypeError"),
        ("Missing", "Cannot load"),
        ("torch", "must be a class"),
    ],
)
def test_a_wrong_module_is_refused_before_anything_is_written(tmp_path, capsys, network, cause):
    arguments = [f"--network={MODULE}:{network}", "--encoder=flat", f"--out={tmp_path / 'run'}"]
    assert main(["train", GAME, *arguments]) != 0
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def recurrent_run(game, **settings):
    config = checked_config({"network": "Gru", "encoder": "flat", "past_selves": 1} | settings)
    run, rng = Run(find_game(game), config, "", networks.Gru), np.random.default_rng(0)
    lineup = Lineup(LEARNER, run.encoding.variant, range(run.game.players))
    return run, Collector(run.encoding, run.model, config, lineup, rng), rng


def test_training_replays_each_seats_memory_exactly_and_through_time():
    run, collector, rng = recurrent_run(
        "matrio", envs=4, batch_size=300, minibatch_size=64, sequence_length=5, learning_rate=1e-12
    )
    collector.collect()
    rollout, lengths = collector.collect(), []
    run.model.module.register_forward_pre_hook(
        lambda _, args: lengths.append(args[1].requires_grad)
    )
    assert ppo.update(run, rollout, rng, Ranks(), imitates=False)["approx_kl"] < 1e-7
    assert lengths[:6] == [False, True, True, True, True, False]
    assert len(np.unique(rollout.episodes)) > 16 and not rollout.memories.any(axis=1).all()


def test_the_arena_gives_the_module_the_memory_that_it_trained_with():
    run = recurrent_run("letter_grid_tiny")[0]
    policy, env, memories = run.policy(), dealt("letter_grid_tiny"), torch.zeros(2, 1, 12)
    for action in playing(env):
        if action is None:
            break
        batch = matrio_env.GameBatch.from_envs([env])
        chances, legal = policy.opinion(env).probabilities[0], env.legal_actions()
        if len(legal) > 1:
            with torch.no_grad():
                seat = batch.player[0]
                scores, _, memories[seat] = run.model(batch.decisions(), memories[seat])
            assert chances[legal] == pytest.approx(scores.softmax(0).numpy(), abs=1e-6)
    assert 0.2 < exploitability("letter_grid_tiny", policy).exploitability < 1
