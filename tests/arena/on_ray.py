"""Matches on a Ray cluster. `test_scale` runs this through `tests.ray_loopback`."""

import os
import tempfile
from pathlib import Path

import pytest
import ray
from pyarrow.parquet import read_table

from matrio_env import InputError
from matrio_env.baselines import MatchResult, PolicyError, collect, evaluate, league, load_policy
from matrio_env.cli import main
from tests.arena import policies
from tests.ray_loopback import on_loopback
from tests.support import dealt


def check(address, folder):
    out = folder / "match.json"
    arguments = ["matrio", "heuristic", "--games=3000", f"--out={out}", f"--ray={address}"]
    assert main(["evaluate", *arguments]) == 0
    assert MatchResult.load(out) == evaluate("matrio", "heuristic", games=3000)

    def sign(observation, mask):
        (folder / f"worker{os.getpid()}").touch()
        return mask * 1.0

    result = evaluate("matrio", sign, games=400, ray=address)
    assert len(list(folder.glob("worker*"))) >= 2
    assert not (folder / f"worker{os.getpid()}").exists()
    assert result == evaluate("matrio", sign, games=400)

    # A policy that has played holds arrays, which its workers must be able to write.
    search = load_policy("search,simulations=4", "letter_grid")
    search.act(dealt("letter_grid"))
    result = evaluate("letter_grid", search, games=8, ray=address)
    assert result == evaluate("letter_grid", search, games=8)

    remembering = ("letter_grid", policies.Counter, {policies.Counter: 1, "random": 1})
    assert evaluate(*remembering, ray=address) == evaluate(*remembering)

    with pytest.raises(PolicyError, match="'illegal' played illegally"):
        evaluate("matrio", policies.illegal, ray=address, records=folder)
    with pytest.raises(InputError, match="either jobs or ray"):
        evaluate("matrio", "random", jobs=2, ray=address)

    entrants = ["heuristic", "random", "first"]
    assert league("matrio", entrants, ray=address) == league("matrio", entrants)

    mixed = "letter_grid", {"heuristic": 1, "random": 1}
    there = collect(*mixed, folder / "there.parquet", games=1200, ray=address)
    assert read_table(there) == read_table(collect(*mixed, folder / "here.parquet", games=1200))


if __name__ == "__main__":
    assert on_loopback()
    assert ray.is_initialized()
    with tempfile.TemporaryDirectory() as scratch:
        check(ray.get_runtime_context().gcs_address, Path(scratch))
    print("Ray agrees")
