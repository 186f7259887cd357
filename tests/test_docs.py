"""The docs' code runs, and their generated tables match the declarations."""

import re
import runpy
import shlex
import sys
from itertools import filterfalse
from pathlib import Path
from types import ModuleType

import pytest

from matrio_env import MissingExtraError
from matrio_env.cli import main
from tests.ray_loopback import run_with_ray

ROOT = Path(__file__).parent.parent
GENERATOR = runpy.run_path(str(ROOT / "docs" / "generate_tables.py"))
EXTRA_LIBRARIES = {
    "jax",
    "open_spiel",
    "pandas",
    "pyarrow",
    "pyspiel",
    "sb3_contrib",
    "stable_baselines3",
    "tensordict",
    "tianshou",
    "torch",
    "torchrl",
}


def python_blocks(page):
    """Each block, after enough blank lines that a traceback points into the page."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, found.start(1)) + found[1]
        for found in re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    ]


def uses_ray(block):
    return re.search(r"^\s*(import|from) .*\b(ray|rllib)\b", block, re.MULTILINE) is not None


PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.extra
@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=lambda page: page.name)
def test_every_python_block_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = ModuleType("docs_page")
    monkeypatch.setitem(sys.modules, module.__name__, module)
    missing = []
    for block in filterfalse(uses_ray, python_blocks(page)):
        try:
            exec(compile(block, page, "exec"), vars(module))
        except (MissingExtraError, ModuleNotFoundError) as error:
            cause = error.__cause__ if isinstance(error, MissingExtraError) else error
            if getattr(cause, "name", None) not in EXTRA_LIBRARIES:
                raise
            missing.append((cause.name, error))
    # Reported last, so that the page's other blocks have run.
    for library, error in missing:
        pytest.importorskip(library)
        raise error


@pytest.mark.extra
@pytest.mark.slow
def test_the_tutorials_commands_run(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    briefly = {"train": ["--minutes=0.01"], "evaluate": ["--games=8"]}
    for command in re.findall(r"^matrio (?!play)(.*)", text, re.MULTILINE):
        words = shlex.split(command)
        assert main([*words, *briefly.get(words[0], [])]) == 0, command
    assert Path("game.html").exists() and Path("runs/matrio/curve.png").exists()


def test_only_the_results_page_names_a_processor():
    naming = [page.name for page in PAGES if re.search("Xeon|EPYC", page.read_text("utf-8"))]
    assert naming == ["results.md"]


def anchors_of(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.M)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    links = re.findall(r'(?:\]\(|src="|href=")([^)" ]+)', page.read_text(encoding="utf-8"))
    assert links
    for name, _, anchor in (link.partition("#") for link in links if "://" not in link):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors_of(target), f"{name}#{anchor}"


@pytest.mark.ray
def test_every_block_that_uses_ray_runs_on_loopback(tmp_path):
    blocks = [block for page in PAGES for block in python_blocks(page) if uses_ray(block)]
    assert blocks
    for block in blocks:
        (tmp_path / "block.py").write_text(block, encoding="utf-8")
        run = run_with_ray(tmp_path / "block.py")
        assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(("game", "page"), GENERATOR["pages"]().items(), ids=GENERATOR["pages"]())
def test_a_games_tables_match_its_declarations(game, page):
    text = page.read_text(encoding="utf-8")
    for table in ("options", "actions", "observation", "moves", "hidden"):
        assert f"<!-- generated: {table} -->" in text
    assert text == GENERATOR["regenerated"](text, game), "Run python docs/generate_tables.py"
