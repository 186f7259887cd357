"""A league has its folder to itself."""

import pytest

from matrio_env import InputError
from matrio_env.baselines import league
from tests.core.test_files import hold_open


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.extra
def test_a_second_league_in_one_folder_is_refused():
    pytest.importorskip("matplotlib")

    def intrude(*_):
        with pytest.raises(InputError, match="Another run is using out"):
            league("letter_grid", ["first", "last"], games=4, out="out")
        refused.append(1)

    refused = []
    league("letter_grid", ["first", "last"], games=4, out="out", progress=intrude)
    assert refused


@pytest.mark.extra
def test_a_league_ends_whole_though_its_file_is_open_elsewhere(monkeypatch):
    pytest.importorskip("matplotlib")
    hold_open(monkeypatch, {"league.json"}, exclusively=False)
    result = league("letter_grid", ["first", "last"], games=4, out="out")
    assert result.load("out").table == result.table != [[None, None]] * 2
