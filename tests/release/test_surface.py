"""A program written against a release keeps working: its imports, calls and flags."""

import importlib
import inspect
import json

import gymnasium
import pytest

import matrio_env
from matrio_env import games
from matrio_env.baselines import evaluate
from tests.release import surface

PINNED = json.loads(surface.PINS.read_text())
LIBRARY_OF = {
    "matrio_env.baselines.training": "torch",
    "matrio_env.wrappers.sb3": "sb3_contrib",
    "matrio_env.wrappers.tianshou": "tianshou",
    "matrio_env.wrappers.torchrl": "torchrl",
    "matrio_env.wrappers.rllib": "ray",
}


def assert_takes_the_same_calls(now, then, where):
    (positional, _, _), (earlier, _, _) = (
        f"{each} *".replace("**", "").partition("*") for each in (now, then)
    )
    in_order = [word.partition("=")[0] for word in positional.split()]
    assert in_order[: len(earlier.split())] == [w.partition("=")[0] for w in earlier.split()], where
    defaults = dict(word.partition("=")[::2] for word in now.split())
    for name, default in (word.partition("=")[::2] for word in then.split() if word != "*"):
        assert name in defaults, f"{where} has lost {name}"
        assert default in ("", defaults.pop(name)), f"{where} has another default for {name}"
    assert all(default or "*" in name for name, default in defaults.items()), where


def assert_kept(value, pinned, where):
    if isinstance(pinned, str):
        assert_takes_the_same_calls(surface.parameters_of(value), pinned, where)
    elif pinned is not None:
        fields = {name for each in value.__mro__ for name in inspect.get_annotations(each)}
        for name, member in pinned.items():
            assert hasattr(value, name) or name in fields, f"{where} has lost {name}"
            assert_kept(getattr(value, name, None), member, f"{where}.{name}")


@pytest.mark.parametrize("module", PINNED["modules"])
def test_every_released_name_imports_and_takes_the_same_calls(module):
    if module in LIBRARY_OF:
        pytest.importorskip(LIBRARY_OF[module])
    loaded = importlib.import_module(module)
    for name, pinned in PINNED["modules"][module].items():
        assert_kept(getattr(loaded, name), pinned, f"{module}.{name}")


@pytest.mark.parametrize("changed", ["b a=1", "a", "a b=2", "a b=1 c", "a * b=1"])
def test_the_pins_notice_a_call_that_no_longer_works(changed):
    assert_takes_the_same_calls("a b=1 c=2 * d=3 **", "a b=1", "f")
    with pytest.raises(AssertionError):
        assert_takes_the_same_calls(changed, "a b=1", "f")


@pytest.mark.parametrize("command", PINNED["flags"])
def test_every_released_flag_is_still_there(command):
    now, then = surface.flags()[command], PINNED["flags"][command]
    assert set(then) <= set(now)
    arguments = [[word for word in words if word[0] != "-"] for words in (now, then)]
    assert arguments[0][: len(arguments[1])] == arguments[1]


def test_every_released_training_setting_is_still_there():
    pytest.importorskip("torch")
    from matrio_env.baselines.training import TrainConfig

    assert set(PINNED["training_settings"]) <= set(TrainConfig.model_fields)


@pytest.mark.parametrize("name", ["MatriO", "LetterGrid", "Conquest"])
def test_the_gymnasium_ids_are_still_there(name):
    assert gymnasium.spec(f"matrio_env/{name}-v0").vector_entry_point


def test_a_game_written_against_the_first_release_still_plays(monkeypatch):
    monkeypatch.setattr(games, "_ENTRY_POINTS", dict(games._ENTRY_POINTS))
    matrio_env.register_game("tricks", "tests.release.tricks:GAME")
    assert evaluate("tricks", "last", "random", games=200).win_rate == PINNED["tricks_win_rate"]
