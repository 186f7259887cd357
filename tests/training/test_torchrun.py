"""Two real processes train one network."""

import numpy as np
import pytest

pytest.importorskip("torch")

from matrio_env.baselines import evaluate, training
from tests.loopback import torchrun
from tests.support import ROOT
from tests.training.support import TINY, flags, log_of, saved

pytestmark = [pytest.mark.extra, pytest.mark.slow]
GAME = "letter_grid"
EACH_WORKER = """
import os, sys
import numpy as np
import torch
from matrio_env.baselines.training import ppo, train

def update(run, rollout, *arguments, original=ppo.update, **settings):
    losses = original(run, rollout, *arguments, **settings)
    seen = run.model.to_numpy() | {"actions": rollout.actions[:500]}
    np.savez(f"{sys.argv[1]}/worker-{os.environ['RANK']}", **seen)
    return losses

ppo.update = update
# Like NCCL's, this group of the caller's takes no CPU tensors.
torch.distributed.init_process_group("cuda:gloo")
network = "tests.training.networks:Gru"
train("matrio", sys.argv[1], distributed=True, network=network, encoder="features", minutes=0.05,
      envs=16, batch_size=600, minibatch_size=64, eval_games=4)
torch.distributed.destroy_process_group()
"""


def launched(*arguments):
    return torchrun(*arguments, cwd=ROOT, capture_output=True, text=True, timeout=600)


def test_one_set_of_files_resumes_with_any_number_of_workers(tmp_path):
    command = ["-m", "matrio_env", "train", GAME, f"--out={tmp_path}"]
    settings = TINY | {"encoder": "actions", "learning_rate": 0.02, "eval_every": 20_000}
    training.train(GAME, tmp_path, steps=1, **settings)
    run = launched(*command, "--resume", "--steps=60000")
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("Weights:") == 1
    about = saved(tmp_path).about
    assert about["steps"] / about["iterations"] == pytest.approx(2 * TINY["batch_size"], rel=0.05)
    assert [int(row["steps"]) // 20_000 for row in log_of(tmp_path)] == [0, 0, 1, 2, 3]
    assert evaluate(GAME, tmp_path / "policy.safetensors", games=2000).ci95[0] > 0.6
    training.train(GAME, tmp_path, resume=True, steps=about["steps"] + 1)
    assert saved(tmp_path).about["iterations"] == about["iterations"] + 1

    refused = launched(*command, "--seeds=0,1", "--resume", *flags(TINY))
    assert refused.returncode != 0 and "Error: There is nothing to resume" in refused.stderr


def test_the_workers_play_different_games_and_keep_the_same_weights(tmp_path):
    script = tmp_path / "each_worker.py"
    script.write_text(f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{EACH_WORKER}")
    run = launched(script, tmp_path)
    assert run.returncode == 0, run.stderr
    first, second = (dict(np.load(tmp_path / f"worker-{rank}.npz")) for rank in (0, 1))
    assert not np.array_equal(first.pop("actions"), second.pop("actions"))
    weights = saved(tmp_path, "policy", "matrio").tensors
    assert all(
        np.array_equal(first[name], other[name]) for name in first for other in (second, weights)
    )
