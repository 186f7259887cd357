"""A 64-bit seed survives tools that hold every JSON number as a double."""

import json
import shutil
import subprocess
from dataclasses import dataclass, replace

import pytest

from matrio_env import GameRecord, InputError, load_record, save_record
from matrio_env.formats.documents import Format, Integer, as_json, validated
from tests.fixtures import FIXTURES
from tests.support import dealt, play_to_the_end

SEED = 12345678901234567891
OLD = FIXTURES / "record_v1_large_seed.json"
# Adding 0 makes a double of it, even in a jq that would keep the digits.
TOOLS = {
    "jq": ['walk(if type == "number" then . + 0 else . end)'],
    "node": ["-p", "JSON.stringify(JSON.parse(fs.readFileSync(0)))"],
}


@pytest.fixture(params=TOOLS)
def passed_through(request, tmp_path):
    if not shutil.which(request.param):
        pytest.skip(f"{request.param} is not on the PATH")

    def run(text):
        command = [request.param, *TOOLS[request.param]]
        done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
        (tmp_path / "passed.json").write_text(done.stdout)
        return tmp_path / "passed.json"

    return run


def as_version_1(record):
    return record.to_dict() | {"format_version": 1, "seed": record.seed}


@pytest.mark.parametrize("seed", [0, 2**53 - 1, 2**53 + 1, SEED, 2**64 - 1])
def test_a_record_survives(seed, passed_through, tmp_path):
    env = play_to_the_end(dealt("matrio", seed))
    save_record(env, tmp_path / "game.json")
    record = load_record(passed_through((tmp_path / "game.json").read_text()))
    assert record.seed == seed and record == GameRecord.of(env)


@dataclass
class Figures:
    seed: Integer
    win_rate: float


def test_every_format_keeps_its_whole_numbers(passed_through):
    kind = Format("example", 1)
    saved = kind.stamped({"matches": [{"seed": SEED, "games": 40, "win_rate": 1.0}]})
    (match,) = kind.load(passed_through(as_json(saved)))["matches"]
    read = validated(Figures, match)
    assert repr([read.seed, read.win_rate]) == f"[{SEED}, 1.0]"
    assert match["games"] == 40


def test_an_old_record_opens_and_says_so_if_it_was_rounded(passed_through):
    assert load_record(OLD).seed == SEED
    with pytest.raises(InputError, match=r"seems to have been rounded .* jq or JavaScript"):
        load_record(passed_through(OLD.read_text()))


@pytest.mark.parametrize("seed", [SEED, 2**64 - 1, 10**19 + 1])
def test_a_rounded_seed_is_refused_even_if_the_moves_so_far_fit_it(seed, passed_through):
    unplayed = as_version_1(GameRecord.of(dealt("matrio", seed)))
    with pytest.raises(InputError, match="seems to have been rounded"):
        load_record(passed_through(as_json(unplayed)))


def test_a_true_seed_that_looks_rounded_opens(tmp_path):
    file, env = tmp_path / "game.json", dealt("matrio", 2**63)
    unplayed = GameRecord.of(env)
    file.write_text(as_json(as_version_1(unplayed)))
    assert load_record(file) == unplayed
    finished = GameRecord.of(play_to_the_end(env))
    staged = replace(finished, position={"hands": next(finished.steps()).view()["hands"]})
    for record in (finished, staged):
        file.write_text(json.dumps(as_version_1(record)))
        assert load_record(file) == record
