"""The package's shape: its layers, its public modules and its versions of a game."""

import ast
import dataclasses
import graphlib
import importlib
import re

import pytest

import matrio_env
from matrio_env import InputError, games
from matrio_env.baselines import evaluate, load_policy
from matrio_env.envs.registration import gymnasium_id
from tests.new_game.tricks import GAME
from tests.support import ROOT, dealt, play_to_the_end

# Lowest first.
LAYERS = (
    *("_version", "compiler", "core", "drawing", "games", "encoders", "envs", "authoring"),
    *("formats", "baselines", "wrappers", "viewing", "cli"),
)
SOURCES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("matrio_env."): path
    for folder in ("matrio_env", "baselines", "wrappers")
    for path in (ROOT / folder).rglob("*.py")
}


def layer_of(module):
    top = module.partition(".")[0]
    return LAYERS.index(top) if top in LAYERS else None


def imports_of(path, *, for_types=True):
    """All that a file imports, inside functions too."""
    waiting = [ast.parse(path.read_text(encoding="utf-8"))]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif for_types or not (isinstance(node, ast.If) and "TYPE_CHECKING" in ast.dump(node.test)):
            waiting += ast.iter_child_nodes(node)


def test_imports_point_down_only():
    unplaced = {module for module in SOURCES if layer_of(module) is None}
    assert all(re.fullmatch(r"__init__|__main__|\w+_v\d+", each) for each in unplaced)
    upward = [
        (module, name)
        for module in SOURCES.keys() - unplaced
        for name in imports_of(SOURCES[module])
        if name.startswith("matrio_env.")
        and (layer_of(name.partition(".")[2]) or 0) > layer_of(module)
    ]
    assert not upward


def test_no_modules_import_each_other_in_a_circle():
    def source_of(name):
        """The module that is named, or else the one that holds the name."""
        inner = name.partition(".")[2]
        places = (inner, inner.rpartition(".")[0])
        files = (each.lstrip(".") for place in places for each in (place, f"{place}.__init__"))
        return next(filter(SOURCES.__contains__, files))

    needs = {
        module: {
            source_of(name)
            for name in imports_of(path, for_types=False)
            if name.startswith("matrio_env.")
        }
        for module, path in SOURCES.items()
    }
    order = list(graphlib.TopologicalSorter(needs).static_order())
    assert order.index("baselines.policies.loading") < order.index("baselines.search.guide")


def test_a_test_module_that_needs_an_extra_is_marked_so_that_ci_runs_it():
    texts = {path: path.read_text("utf-8") for path in ROOT.glob("tests/**/test_*.py")}
    skipping = re.compile(r"^(\w+ = )?pytest.importorskip", re.MULTILINE)
    marked = re.compile(r"^pytestmark = .*mark.extra", re.MULTILINE)
    needing = [name for name, text in texts.items() if skipping.search(text)]
    assert needing and not [name for name in needing if not marked.search(texts[name])]


def test_only_the_compiler_folder_imports_numba():
    users = {
        module
        for module, path in SOURCES.items()
        if any(name.startswith(("numba", "llvmlite")) for name in imports_of(path))
    }
    assert users and all(module.startswith("compiler.") for module in users)


def test_the_api_reference_lists_every_name_of_each_public_module():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    sections = re.findall(
        r"^## `(matrio_env[\w.]*)`\n(.*?)(?=^## |\Z)", page, re.DOTALL | re.MULTILINE
    )
    assert len(sections) >= 10
    for module, text in sections:
        inner = module.partition(".")[2]
        source = SOURCES.get(inner) or SOURCES[f"{inner}.__init__".lstrip(".")]
        (names,) = (
            ast.literal_eval(node.value)
            for node in ast.parse(source.read_text(encoding="utf-8")).body
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
        )
        assert not [name for name in names if not re.search(rf"`{name}\b", text)], module


def test_a_games_author_imports_one_module():
    ours = {name for name in imports_of(ROOT / "tests/new_game/tricks.py") if "matrio" in name}
    assert {name.rpartition(".")[0] for name in ours} == {"matrio_env.authoring"}
    authoring = importlib.import_module("matrio_env.authoring")
    assert all(hasattr(authoring, name) for name in authoring.__all__)


SECOND = dataclasses.replace(GAME, version=1, score_unit=2)


def test_a_later_version_lives_beside_the_first(monkeypatch, tmp_path):
    monkeypatch.setattr(games, "_ENTRY_POINTS", dict(games._ENTRY_POINTS))
    matrio_env.register_game("tricks", "tests.new_game.tricks:GAME")
    matrio_env.register_game("tricks_v1", f"{__name__}:SECOND")
    rewards = {}
    for name in ("tricks", "tricks_v0", "tricks_v1"):
        env = play_to_the_end(dealt(name, reward="score"))
        matrio_env.save_record(env, tmp_path / "game.json")
        again = matrio_env.load_record(tmp_path / "game.json").replay()
        rewards[name] = again.metadata["name"], again.rewards["player_0"]
    assert rewards["tricks"] == rewards["tricks_v0"] == ("tricks_v0", 2 * rewards["tricks_v1"][1])
    assert evaluate("tricks_v1", "last", games=4).env == rewards["tricks_v1"][0] == "tricks_v1"
    assert gymnasium_id("tricks_v1") == "matrio_env/Tricks-v1"
    with pytest.raises(InputError, match="plays tricks, not tricks_v1"):
        load_policy("last", "tricks_v0").act(dealt("tricks_v1"))
    with pytest.raises(InputError, match="Unknown game 'matrio_v1'"):
        matrio_env.make("matrio_v1")


@pytest.mark.parametrize(
    ("name", "entry", "cause"),
    [
        ("odd", 7, "module:attribute"),
        ("odd", "tricks.py GAME", "module:attribute"),
        ("odd", "nowhere:GAME", "Cannot load the game 'odd'"),
        ("odd", "tests.new_game.tricks:GAMES", "no attribute"),
        ("odd", "tests.new_game.tricks:State", "must be a Game"),
        ("tricks_v2", "tests.new_game.tricks:GAME", "is tricks_v0, but it is registered as"),
    ],
)
def test_a_wrong_entry_is_named(monkeypatch, name, entry, cause):
    monkeypatch.setattr(games, "_ENTRY_POINTS", dict(games._ENTRY_POINTS))
    with pytest.raises(InputError, match=cause):
        matrio_env.register_game(name, entry)
        matrio_env.make(name)
