"""A dataset's rows are what the policy saw and did, whoever reads them."""

import json

import numpy as np
import pytest

import matrio_env
from matrio_env.baselines import collect, load_policy
from matrio_env.baselines.arena.chunks import deal_seeds
from matrio_env.cli import main
from matrio_env.formats.prompts import prompt_of, read_reply
from tests.fixtures import FIXTURES
from tests.support import dealt, every_distinct_game, short

pq = pytest.importorskip("pyarrow.parquet")
pytestmark = pytest.mark.extra


@pytest.fixture
def file(tmp_path):
    return tmp_path / "games.parquet"


@every_distinct_game
def test_the_rows_replay_in_an_env(game, file):
    collect(game, "heuristic", file, games=3, seed=5, options=short(game), text=True)
    rows, policy = pq.read_table(file).to_pylist(), load_policy("heuristic", game)
    for number, seed in enumerate(deal_seeds(5, 0, 3).tolist()):
        env, own = dealt(game, seed, **short(game)), [r for r in rows if r["game"] == number]
        for step, row in enumerate(own):
            seen = env.observe(f"player_{row['seat']}")
            assert row["step"] == step and row["observation"] == seen["observation"].tolist()
            assert row["action_mask"] == seen["action_mask"].astype(bool).tolist()
            probability = policy.opinion(env).probabilities[0, row["action"]]
            assert row["probability"] == pytest.approx(probability)
            if row["prompt"] and step % 5 == 0:
                assert row["prompt"] == prompt_of(env.variant, env.raw_states())
                picks = read_reply(env.variant.game, env.raw_states(), row["move"])
                assert len(picks) == 1 or picks[1] == own[step + 1]["action"]
            env.step(row["action"])
        ended = matrio_env.GameBatch.from_envs([env])
        assert ended.done.all()
        for seat in {row["seat"] for row in own}:
            *earlier, last = (row for row in own if row["seat"] == seat)
            assert not any(r["reward"] or r["terminated"] or r["truncated"] for r in earlier)
            assert {r["return"] for r in earlier} <= {last["reward"]} == {ended.returns()[0, seat]}
            is_cut = env.view()["status"] == "truncated" and seat not in env.view()["out"]
            assert (last["terminated"], last["truncated"]) == (not is_cut, is_cut)


def test_against_others_only_the_policys_seat_is_kept_with_any_number_of_jobs(file):
    tables = []
    for jobs in (1, 2):
        flags = "--against=heuristic=1,first=1", "--games=1100", f"--jobs={jobs}", f"--out={file}"
        assert main(["collect", "letter_grid_tiny", "random", *flags]) == 0
        tables.append(pq.read_table(file))
    assert tables[0].equals(tables[1], check_metadata=True) and len(tables[0]) == 1100 * 5
    assert np.array_equal(tables[0]["seat"], tables[0]["game"].to_numpy() % 2)
    about = json.loads(tables[0].schema.metadata[b"matrio-env"])
    assert about["against"]["name"] == "{heuristic: 1, first: 1}"


def test_a_probability_that_is_not_known_is_null_and_costs_no_call(file):
    calls = []
    collect("letter_grid_tiny", lambda seen, mask: calls.append(1) or mask.argmax(), file, games=2)
    assert pq.read_table(file)["probability"].null_count == len(calls) == 20
    collect("letter_grid_tiny", lambda seen, mask: mask * 3.0, file, games=1)
    assert pq.read_table(file)["probability"][0].as_py() == pytest.approx(1 / 6)


def test_an_interrupted_run_leaves_whole_games(file):
    def interrupt(done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        collect("letter_grid_tiny", "random", file, games=10**9, progress=interrupt)
    assert set(np.bincount(pq.read_table(file)["game"])) == {10}
    assert list(file.parent.iterdir()) == [file]


def test_a_policy_that_fails_at_once_leaves_the_old_file(file):
    file.write_text("old")
    with pytest.raises(matrio_env.InputError, match="played illegally"):
        collect("letter_grid_tiny", lambda seen, mask: 999, file, games=4)
    assert file.read_text() == "old"


def as_lists(value):
    return [as_lists(each) for each in value] if hasattr(value, "__len__") else value


@pytest.mark.parametrize("encoder", ["flat", "planes", "moves"])
def test_pandas_polars_and_datasets_read_it(file, encoder, tmp_path):
    pandas, polars, datasets = map(pytest.importorskip, ("pandas", "polars", "datasets"))
    collect("letter_grid_tiny", "random", file, games=2, encoder=encoder, text=True)
    wanted = dealt("letter_grid_tiny", encoder=encoder).last()[0]["observation"]
    for seen in (
        pandas.read_parquet(file)["observation"][0],
        polars.read_parquet(file)["observation"].to_list()[0],
        datasets.Dataset.from_parquet(str(file), cache_dir=tmp_path)[0]["observation"],
    ):
        found, true = (each["moves"] if encoder == "moves" else each for each in (seen, wanted))
        assert as_lists(found) == true.tolist()


def test_the_file_of_format_version_1_is_what_is_still_written(file):
    collect("letter_grid_tiny", "first", file, games=1)
    saved = pq.read_table(FIXTURES / "dataset_v1.parquet")
    assert saved.equals(pq.read_table(file))
    about = json.loads(saved.schema.metadata[b"matrio-env"])
    assert [about[key] for key in ("format_version", "env", "encoder", "seed")] == [
        1,
        "letter_grid_tiny_v0",
        "flat",
        0,
    ]
