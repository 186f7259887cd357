"""The recipes beside the shipped networks hold the settings that made them."""

import shlex

import pytest

pytest.importorskip("torch")

from matrio_env.baselines.network.policy import SHIPPED, pretrained_file
from matrio_env.baselines.network.weights import about_of
from matrio_env.baselines.training import read_settings
from matrio_env.baselines.training.config import checked_config, preset_for
from matrio_env.cli import main
from tests.support import ROOT

pytestmark = pytest.mark.extra

GAMES = ["matrio_v0", "letter_grid_v0", "conquest_v0"]


def stages(name, game):
    return sorted((ROOT / "baselines" / name).glob(f"{game}*.toml"))


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize("name", SHIPPED)
def test_a_recipe_gives_the_settings_that_its_weights_hold(name, game):
    first, last = (read_settings(stages(name, game)[place]) for place in (0, -1))
    inherited = {key: first[key] for key in ("encoder", "trunk", "scorer") if key in first}
    config = checked_config(preset_for(game, last) | inherited | last).model_dump()
    assert config.items() >= about_of(pretrained_file(game, name))["config"].items()


@pytest.mark.slow
@pytest.mark.parametrize("name", SHIPPED)
def test_the_commands_of_a_recipe_in_stages_run_in_order(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    briefly = ["--steps=1", "--envs=8", "--batch-size=64", "--eval-games=4"]
    for stage in stages(name, "matrio_v0"):
        command = stage.read_text(encoding="utf-8").splitlines()[1].removeprefix("# matrio ")
        words = [str(stage) if word == stage.name else word for word in shlex.split(command)]
        assert main([*words, *briefly]) == 0
    assert (tmp_path / "runs" / name / "policy.safetensors").exists()
