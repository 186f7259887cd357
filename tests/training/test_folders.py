"""A run's folder, and the budget that it is given."""

from pathlib import Path

import pytest

from matrio_env import InputError
from matrio_env.cli import main


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.extra
def test_training_never_shares_a_folder_or_replaces_weights():
    pytest.importorskip("torch")
    from matrio_env.baselines.training import exploit, train

    small = {"steps": 1, "envs": 8, "batch_size": 64, "eval_games": 4}

    def intrude(*_):
        for start in (train, lambda game, out, **more: exploit(game, "first", out, **more)):
            with pytest.raises(InputError, match="Another run is using run"):
                start("letter_grid", "run", resume=True, **small)
            refused.append(1)

    refused = []
    weights = train("letter_grid", "run", progress=intrude, **small)
    Path("run/checkpoint.safetensors").unlink()
    before = weights.read_bytes()
    with pytest.raises(InputError, match="holds weights"):
        train("letter_grid", "run", **small)
    assert len(refused) == 2 and weights.read_bytes() == before


@pytest.mark.extra
@pytest.mark.parametrize(
    ("filed", "flag"), [("minutes = 900", "--steps=1"), ("steps = 1000000000", "--minutes=1e-9")]
)
def test_a_flag_replaces_the_files_budget_of_either_kind(filed, flag):
    pytest.importorskip("torch")
    Path("mine.toml").write_text(f"{filed}\nenvs = 8\nbatch_size = 64\neval_games = 4")
    assert main(["train", "letter_grid", "--config=mine.toml", flag]) == 0
    assert len(Path("runs/letter_grid/log.csv").read_text().splitlines()) == 2
