"""A stored league goes on only if its policies still play as they did."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from matrio_env import InputError
from matrio_env.baselines import LeagueResult, league, load_policy
from matrio_env.baselines.arena.code_digests import code_digest
from tests.arena import policies

pytestmark = pytest.mark.extra

pytest.importorskip("matplotlib")

GAME = "letter_grid"
FIRST = "def act(observation, mask):\n    return int(mask.argmax())\n"


@pytest.fixture
def run(tmp_path):
    def run(policy, games=40, **settings):
        entrants = [load_policy(policy, GAME, name="mine"), "random"]
        return league(GAME, entrants, games=games, out=tmp_path, **{"pictures": "svg"} | settings)

    return run


def written(folder, code):
    (folder / "mine.py").write_text(code)
    return runpy.run_path(folder / "mine.py", run_name="mine")["act"]


def test_an_edit_is_judged_by_how_the_function_plays(run, tmp_path):
    stored = run(written(tmp_path, FIRST))
    before = (tmp_path / "league.json").read_bytes()
    with pytest.raises(InputError, match=r"differs in its play: .*'mine' against 'random'"):
        run(written(tmp_path, FIRST.replace("mask.argmax()", "mask.nonzero()[0][-1]")))
    assert (tmp_path / "league.json").read_bytes() == before
    assert run(written(tmp_path, FIRST.replace("mask.argmax()", "mask.nonzero()[0][0]"))) == stored


def test_an_edit_that_only_the_last_deals_show_is_refused(run):
    def seeing(seen):
        return lambda observation, mask: seen.append(observation.tobytes()) or int(mask.argmax())

    def except_in(late):
        return lambda observation, mask: int(mask.nonzero()[0][-(observation.tobytes() in late)])

    early, every = [], []
    for seen, games in ((early, 90), (every, 100)):
        league(GAME, [load_policy(seeing(seen), GAME, name="mine"), "random"], games=games)
    run(except_in(set()), 100)
    with pytest.raises(InputError, match="differs in its play"):
        run(except_in(set(every) - set(early)), 100)


def test_a_change_in_a_file_that_the_function_reads_is_refused(run, tmp_path):
    def reads(observation, mask):
        return int(mask.nonzero()[0][int(Path(name).read_text())])

    name = str(tmp_path / "place")
    Path(name).write_text("0")
    run(reads, 4)
    Path(name).write_text("-1")
    with pytest.raises(InputError, match="differs in its play"):
        run(reads, 4)


def test_the_same_code_plays_only_its_first_deals_again(run, capsys):
    def talks(observation, mask):
        print(end=".")
        return int(mask.argmax())

    stored, played = run(talks, 320), len(capsys.readouterr().out)
    assert run(talks, 320) == stored
    assert 0 < len(capsys.readouterr().out) < played / 5


def test_a_code_digest_is_the_same_in_another_process():
    code = (
        "from matrio_env.baselines.arena.code_digests import code_digest\n"
        "from tests.arena import policies\n"
        "print(code_digest(policies.Distracted('letter_grid')))"
    )
    root = Path(__file__).parents[2]
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True)
    assert printed.strip() == code_digest(policies.Distracted(GAME))


def test_a_policy_that_never_repeats_itself_resumes_only_with_the_same_code(run):
    def drawing(power):
        own = np.random.default_rng()
        return lambda observation, mask: mask * own.random(len(mask)) ** power

    run(drawing(1))
    assert run(drawing(1), 60).matches[0].games == 60
    with pytest.raises(InputError, match="cannot be checked"):
        run(drawing(2), 60)


def test_a_timed_search_resumes(run):
    run("search,seconds=0.0001", 2)
    assert run("search,seconds=0.0001", 4).matches[0].games == 4


def test_a_league_without_checks_is_played_again_in_full(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures/league_v1.json", tmp_path / "league.json")
    stored = LeagueResult.load(tmp_path)
    arguments = {"game": GAME, "policies": stored.policies, "games": 120, "seed": stored.seed}
    assert league(**arguments, out=tmp_path, pictures="svg") == league(**arguments)


def test_no_file_is_left_from_an_earlier_standing(run, tmp_path):
    def interrupt(*_):
        raise KeyboardInterrupt

    run("first", pictures="png")
    before = (tmp_path / "ratings.png").read_bytes()
    run("first", 400)
    assert (tmp_path / "ratings.png").read_bytes() != before
    with pytest.raises(KeyboardInterrupt):
        run("first", 4000, progress=interrupt)
    assert not [*tmp_path.glob("*.csv"), *tmp_path.glob("*.png"), *tmp_path.glob("*.svg")]
