"""A resumed run never mixes old and new: a change works, with true files, or is refused by name."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

pytest.importorskip("torch")

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from matrio_env import InputError
from matrio_env.baselines import report, training
from matrio_env.baselines.network.policy import pretrained_file
from matrio_env.baselines.training import logs
from matrio_env.cli import main
from matrio_env.games import find_game
from tests.core.test_files import hold_open
from tests.fixtures import FIXTURES
from tests.support import ROOT
from tests.training.support import flags, log_of, saved

pytestmark = pytest.mark.extra

GAME = "letter_grid"
SIZES = {"envs": 8, "batch_size": 64, "minibatch_size": 32, "eval_games": 4, "steps": 1}
SMALL = SIZES | {"trunk": 4, "scorer": 4, "past_selves": 1, "optimizer": "adam"}

REFUSED = {
    "seed": 1,
    "options": {"rounds": 2},
    "start_from": "pretrained",
    "encoder": "flat",
    "network": "tests.training.networks:Mlp",
    "network_options": {"width": 3},
    "past_selves": 2,
    "shaping": 1.0,
    "trunk": 6,
    "scorer": 6,
    "optimizer": "soap",
    "eval_against": ["heuristic", "random"],
    "eval_games": 8,
    "log_exact": False,
}
LEARNING = {
    "sequence_length": 2,
    "opponents": {"first": 1},
    "opponents_by": "decisions",
    "snapshot_every": 1,
    "imitation_steps": 10_000,
    "envs": 4,
    "batch_size": 128,
    "minibatch_size": 16,
    "epochs": 2,
    "learning_rate": 0.01,
    "learning_rate_kept": 0.5,
    "entropy_start": 0.5,
    "entropy_end": 0.5,
    "averaging": 1,
    "kl_weight": 1.0,
    "clip": 0.001,
    "discount": 0.5,
    "gae_lambda": 0.1,
    "value_weight": 0.1,
    "vine": True,
    "momentum": False,
}
OTHERS = {
    "minutes": 0.001,
    "steps": 100,
    "device": "cpu:0",
    "threads": 2,
    "checkpoint_seconds": 0,
    "eval_every": 1,
}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    # Drawing the real curve would take most of these tests' time.
    monkeypatch.setattr(logs, "learning_curve", lambda *_: logs.Figure((0.1, 0.1)))
    yield
    sys.modules.pop("mine", None)


@pytest.fixture(scope="module")
def first_leg(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first_leg")
    settings = flags(SMALL | {"averaging": 2, "out": folder})
    assert main(["train", GAME, *settings]) == 0
    return folder


@pytest.fixture
def run(first_leg, tmp_path):
    return shutil.copytree(first_leg, tmp_path / "run")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*.*")}


def write_module(code):
    Path("mine.py").write_text(code)
    sys.modules.pop("mine", None)


def assert_files_match_the_checkpoint(folder):
    about = saved(folder).about
    history, policy = about["history"], saved(folder, "policy")
    assert [int(row["steps"]) for row in log_of(folder)] == [row["steps"] for row in history]
    assert (policy.about["steps"], policy.config) == (about["steps"], about["config"])
    best = max(history[::-1], key=lambda row: row["win_rate"])
    assert saved(folder, "best").about["history"][-1] == best
    events = EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("win_rate")
    assert [event.step for event in events] == [row["steps"] for row in history]
    others = {"checkpoint.safetensors", "policy.safetensors", "best.safetensors", "log.csv"}
    assert {each.name for each in folder.glob("*")} - {".lock"} == others | {
        "curve.png",
        "tensorboard",
    }


def test_every_setting_is_in_one_table():
    assert sorted([*REFUSED, *LEARNING, *OTHERS]) == sorted(training.TrainConfig.model_fields)
    page = (ROOT / "docs" / "training.md").read_text(encoding="utf-8")
    section = page.partition("## Resuming")[2].partition("\n## ")[0]
    assert all(f"`{name}`" in section for name in REFUSED | OTHERS)


@pytest.mark.parametrize("name", REFUSED)
def test_a_change_is_refused_by_name(run, name):
    before = contents(run)
    with pytest.raises(InputError, match=f"'{name}'"):
        training.train(GAME, run, resume=True, steps=150, **{name: REFUSED[name]})
    assert contents(run) == before


@pytest.mark.parametrize(("name", "value"), (LEARNING | OTHERS).items())
def test_a_change_takes_effect_and_the_files_say_so(run, name, value):
    before = saved(run)
    if name == "minutes":
        change = {name: value + before.about["seconds"] / 60}
    else:
        change = {"steps": 150, name: value}
    training.train(GAME, run, resume=True, **change)
    after = saved(run)
    assert after.about["steps"] > before.about["steps"] and after.config.items() >= change.items()
    (earlier,) = after.about["earlier"]
    assert earlier["steps"] == before.about["steps"]
    assert earlier["config"][name] == before.config[name]
    assert "--" + name.replace("_", "-") in shlex.split(after.about["command"])
    assert_files_match_the_checkpoint(run)


def test_the_stored_command_gives_the_stored_config(run):
    assert main(["train", GAME, "--out=run", "--resume", "--steps=150", "--clip=0.1"]) == 0
    assert main([*shlex.split(saved(run).about["command"])[1:], "--out=again"]) == 0
    assert saved(Path("again")).config == saved(run).config


def test_a_report_pools_a_changed_run_with_no_run_that_always_had_its_settings(run):
    training.train(GAME, run, resume=True, steps=150, clip=0.1)
    training.train(GAME, "other", **SMALL | {"averaging": 2, "steps": 150, "clip": 0.1, "seed": 1})
    assert saved(Path("other")).config == saved(run).config | {"seed": 1}
    assert [row["seeds"] for row in report([run, "other"]).rows] == [1, 1]


def test_a_finished_run_claims_no_setting_that_it_never_used(run):
    before = contents(run)
    for change in ({"learning_rate": 0.5}, {"minutes": 1e-9}):
        with pytest.raises(InputError, match=f"'{next(iter(change))}' cannot change: the budget"):
            training.train(GAME, run, resume=True, **change)
    assert contents(run) == before
    training.train(GAME, run, resume=True, eval_against=["heuristic"], options={"rounds": 1})
    assert saved(run).about["earlier"] == []


@pytest.mark.parametrize("name", ["best.safetensors", "policy.safetensors", "log.csv", "curve.png"])
def test_a_run_that_is_killed_in_its_last_save_resumes_with_every_file(tmp_path, name):
    def replace(source, target, real=os.replace):
        if Path(target).name.startswith(name):
            raise SystemExit
        real(source, target)

    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(os, "replace", replace)
        training.train(GAME, "run", **SMALL)
    Path("run", f".{'0' * 16}.part").write_text("half of a file")
    training.train(GAME, "run", resume=True)
    assert_files_match_the_checkpoint(Path("run"))


def test_training_goes_on_while_all_of_its_files_are_open_elsewhere(run, monkeypatch):
    names = set(contents(run))
    hold_open(monkeypatch, names)
    weights = training.train(GAME, run, resume=True, steps=150, eval_every=1)
    with pytest.raises(InputError, match="open in another program"):
        training.train(GAME, run, resume=True)
    latest = weights.read_bytes()
    names.clear()
    assert training.train(GAME, run, resume=True).read_bytes() == latest
    assert saved(run).about["steps"] >= 150
    assert_files_match_the_checkpoint(run)


LOWEST = "def act(observation, mask):\n    return mask.argmax()\n"
HIGHEST = "def act(observation, mask):\n    return mask.nonzero()[0][-1]\n"
ANY = "import random\ndef act(_, mask):\n    return random.choice(mask.nonzero()[0]{})\n"
AGAINST = {
    "opponents": lambda spec, **more: training.train(GAME, "run", opponents={spec: 1}, **more),
    "eval_against": lambda spec, **more: training.train(GAME, "run", eval_against=[spec], **more),
    "exploit": lambda spec, **more: training.exploit(
        GAME, spec, "run", games=4, responders="trained", start_from="", **more
    ),
}


@pytest.mark.parametrize("role", AGAINST)
@pytest.mark.parametrize(
    ("first", "alike", "other"),
    [(LOWEST, "# A comment.\n" + LOWEST, HIGHEST), (*[ANY.format("")] * 2, ANY.format("[:2]"))],
    ids=["repeatable", "random"],
)
def test_a_function_that_was_edited_is_refused(role, first, alike, other):
    write_module(first)
    AGAINST[role]("mine:act", **SMALL)
    write_module(other)
    with pytest.raises(InputError, match=f"'mine:act' .*{role}.* has changed"):
        AGAINST[role]("mine:act", resume=True, steps=150)
    write_module(alike)
    AGAINST[role]("mine:act", resume=True, steps=150)
    assert saved(Path("run")).about["steps"] >= 150


@pytest.mark.parametrize("role", AGAINST)
def test_a_path_is_a_file_and_is_refused_once_its_weights_have_changed(role):
    shutil.copy(pretrained_file(GAME), "expert")
    AGAINST[role](Path("expert"), **SMALL)
    shutil.copy(pretrained_file(GAME, "expert"), "expert")
    with pytest.raises(InputError, match=f"{role}.* has changed"):
        AGAINST[role](Path("expert"), resume=True, steps=150)


def test_a_later_seed_starts_from_the_file_that_the_others_did(first_leg):
    shutil.copy(first_leg / "policy.safetensors", "expert")
    training.train_seeds(GAME, "run", [0], start_from=Path("expert"), **SIZES)
    assert saved(Path("run/seed-0")).config["trunk"] == SMALL["trunk"]
    shutil.copy("run/seed-0/policy.safetensors", "expert")
    with pytest.raises(InputError, match="'start_from' has changed"):
        training.train_seeds(GAME, "run", [0, 1], resume=True)


def test_a_responder_resumes_only_against_its_own_target(run):
    training.exploit(
        GAME, "heuristic", "responder", games=4, responders="trained", start_from="", **SMALL
    )
    assert saved(Path("responder")).config["opponents"] == {"heuristic": 1}
    with pytest.raises(InputError, match="only with `exploit` and the policy 'heuristic'"):
        training.exploit(GAME, "first", "responder", resume=True, steps=150)
    with pytest.raises(InputError, match="only with `exploit`"):
        training.train(GAME, "responder", resume=True, steps=150)
    with pytest.raises(InputError, match="only with `train`"):
        training.exploit(GAME, "heuristic", run, resume=True, steps=150)
    old = shutil.copytree(FIXTURES / "run_v2", "old")
    with pytest.raises(InputError, match="the log has win_rate against heuristic"):
        training.exploit(GAME, "first", old, resume=True, steps=300)


def test_a_class_may_move_but_not_play_otherwise():
    mine = "from tests.training.networks import Mlp\nclass Net(Mlp):\n    {}\n"
    training.train(GAME, "run", network="tests.training.networks:Mlp", encoder="flat", **SMALL)
    write_module(mine.format("def forward(self, seen): return super().forward(1 - seen)"))
    with pytest.raises(InputError, match="'network' cannot change"):
        training.train(GAME, "run", resume=True, steps=150, network="mine:Net")
    write_module(mine.format("pass"))
    training.train(GAME, "run", resume=True, steps=150, network="mine:Net")
    assert saved(Path("run")).network == "mine:Net"


@pytest.mark.parametrize("name", ["opponents", "eval_against"])
@pytest.mark.parametrize(
    "spec",
    [
        "mine:act",
        "search,guide=mine:act,doubt=0",
        "search,guide=random,opponent=mine:act",
        "a.safetensors,network=mine:Net",
    ],
)
def test_a_checkpoint_never_chooses_what_is_imported(run, name, spec):
    write_module("raise SystemExit('imported')")
    checkpoint, resumes = saved(run), {"resume": True, "steps": 150}
    checkpoint.config[name] = {spec: 1} if name == "opponents" else [spec]
    del checkpoint.about["target"]
    checkpoint.save(run / "checkpoint.safetensors", find_game(GAME))
    shutil.copytree(run, "seeds/seed-0")
    attempts = [
        lambda: training.train(GAME, run, **resumes),
        lambda: training.train_seeds(GAME, "seeds", [1, 0], **resumes),
        lambda: training.exploit(GAME, "first", run, **resumes),
    ]
    # A responder's only opponent is the one that its caller names.
    for attempt in attempts[: 2 if name == "opponents" else 3]:
        with pytest.raises(InputError, match=f"If you trust that code, give the setting '{name}'"):
            attempt()
