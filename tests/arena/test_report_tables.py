"""A report's tables keep names as text, and a damaged run is refused by key."""

import json
import shutil

import pytest
from safetensors.numpy import save_file

from matrio_env import InputError
from matrio_env.baselines import report
from matrio_env.baselines.network.weights import about_of
from tests.fixtures import FIXTURES


@pytest.mark.parametrize(
    ("name", "markdown", "latex"),
    [
        ("1e3", "1e3", "1e3"),
        ("[a]", r"\[a\]", "{[}a]"),
        ("*a|b_%", r"\*a\|b\_%", r"{*}a\textbar{}b\_\%"),
    ],
)
def test_a_runs_name_stays_text(name, markdown, latex, tmp_path):
    found = report(shutil.copytree(FIXTURES / "run_v2", tmp_path / name))
    assert found.markdown().splitlines()[2].split()[:3] == ["|", markdown, "|"]
    assert found.latex().splitlines()[4].split()[:2] == [latex, "&"]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda about: about.pop("history"), "'history' is missing"),
        (lambda about: about["config"].update(minutes=0), "'minutes' should be greater than 0"),
        (lambda about: about["history"][0].pop("steps"), "'0.steps' is missing"),
        (lambda about: about["history"][0].update(win_rate="high"), "'win_rate'.* not 'high'"),
    ],
)
def test_a_damaged_checkpoint_is_refused(damage, cause, tmp_path):
    about = about_of(FIXTURES / "run_v1/checkpoint.safetensors")
    damage(about)
    save_file({}, tmp_path / "checkpoint.safetensors", {"matrio-env": json.dumps(about)})
    with pytest.raises(InputError, match=f"checkpoint.safetensors is damaged.*{cause}"):
        report(tmp_path)
