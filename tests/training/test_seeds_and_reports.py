"""Results over seeds: `--seeds`, the log's rows and rivals, the best checkpoint and the report."""

import csv
import shlex
import shutil

import numpy as np
import pytest

pytest.importorskip("torch")

from matrio_env import InputError
from matrio_env.baselines import exploitability, report, training
from matrio_env.baselines.arena.intervals import wilson
from matrio_env.cli import main
from tests.fixtures import FIXTURES
from tests.training.support import TINY, are_alike, flags, log_of, saved

pytestmark = pytest.mark.extra

GAME, FIRST = "letter_grid", "win_rate against heuristic"
SECOND = "win_rate against search,simulations=2"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "study"
    rivals = "--eval-against=heuristic,search,simulations=2"
    settings = flags(TINY | {"steps": 5000, "eval_every": 2000, "out": folder})
    assert main(["train", GAME, "--seeds=0,1,2", rivals, *settings]) == 0
    return folder


def test_each_seed_logs_from_step_0_against_each_rival(study):
    for seed in range(3):
        rows = log_of(study / f"seed-{seed}")
        assert [int(row["steps"]) // 1000 for row in rows] == [0, 2, 4, 5]
        assert all(row["win_rate"] == row[FIRST] and row[SECOND] for row in rows)
        assert 0 < float(rows[-1]["approx_kl"]) < 0.1
        assert -1 < float(rows[-1]["explained_variance"]) < 1
    assert not are_alike(saved(study / "seed-0"), saved(study / "seed-1"))


def test_a_seeds_own_command_repeats_it(study, tmp_path):
    command = shlex.split(saved(study / "seed-1").about["command"])
    assert main([*command[1:], "--out", str(tmp_path)]) == 0
    assert are_alike(saved(tmp_path), saved(study / "seed-1"))


def test_the_best_checkpoint_is_the_last_with_the_highest_mean(study):
    for seed in range(3):
        rows = log_of(study / f"seed-{seed}")
        best = max(rows[::-1], key=lambda row: float(row[FIRST]) + float(row[SECOND]))
        assert saved(study / f"seed-{seed}", "best").about["steps"] == int(best["steps"])


def test_a_seed_that_had_not_begun_resumes_with_the_others_settings(study, tmp_path):
    shutil.copytree(study / "seed-0", tmp_path / "seed-0")
    with pytest.raises(InputError, match="seed-0 already holds a run"):
        training.train_seeds(GAME, tmp_path, [2, 0])
    assert not (tmp_path / "seed-2").exists()
    training.train_seeds(GAME, tmp_path, [0, 2], resume=True)
    late, early = (saved(folder / "seed-2") for folder in (tmp_path, study))
    assert are_alike(late, early) and late.about["command"] == early.about["command"]


def test_seeds_resume_with_a_larger_budget_but_with_nothing_that_would_set_them_apart(
    study, tmp_path
):
    shutil.copytree(study / "seed-0", tmp_path / "seed-0")
    for change in ({"learning_rate": 0.1}, {"eval_against": ["random"]}, {"steps": 100}):
        with pytest.raises(InputError, match=f"'{next(iter(change))}' cannot"):
            training.train_seeds(GAME, tmp_path, [1, 0], resume=True, **{"steps": 6000} | change)
    assert not (tmp_path / "seed-1").exists()
    training.train_seeds(GAME, tmp_path, [1, 0], resume=True, steps=6000)
    assert report(tmp_path).rows[0]["seeds"] == 2
    for seed in (0, 1):
        command = saved(tmp_path / f"seed-{seed}").about["command"]
        assert "--steps 6000" in command and f"--seed {seed}" in command and "5000" not in command


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--seeds=1,1"], "all different"),
        (["--seeds=0-2"], "whole numbers"),
        (["--seeds=0,1", "--seed=3"], "'seed' or 'seeds'"),
        (["--seeds=0,1", "--resume"], "nothing to resume"),
        (["--eval-against=nobody"], "Unknown policy 'nobody'"),
        (["--eval-against=random,random"], "a name of its own"),
        (["--eval-every=-1"], "'eval_every'"),
        (["--encoder=planes"], "needs a 'network'"),
        (["--encoder=feature"], "Did you mean 'features'"),
        (["--kl-weight=1"], "needs 'averaging'"),
    ],
)
def test_a_bad_flag_is_named_and_nothing_is_written(tmp_path, capsys, arguments, cause):
    assert main(["train", GAME, "--out", str(tmp_path / "run"), *arguments]) != 0
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_small_game_logs_the_exact_exploitability_of_the_saved_weights(tmp_path):
    game = "letter_grid_tiny"
    weights = training.train(game, tmp_path, steps=9000, eval_every=5000, **TINY)
    logged = [float(row["exploitability"]) for row in log_of(tmp_path)]
    assert logged[0] == pytest.approx(0.318, abs=0.03)
    assert logged[-1] == pytest.approx(exploitability(game, weights).exploitability)
    best = exploitability(game, tmp_path / "best.safetensors").exploitability
    assert best == pytest.approx(min(logged))
    assert report(tmp_path).rows[-1]["mean"] == logged[-1]


def test_the_report_has_students_interval_over_the_seeds(study, tmp_path, capsys):
    assert main(["report", str(study), "--out", str(tmp_path)]) == 0
    last = [float(log_of(study / f"seed-{seed}")[-1][FIRST]) for seed in range(3)]
    mean, half = np.mean(last), 4.303 * np.std(last, ddof=1) / np.sqrt(3)
    row = next(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert (row["run"], row["seeds"], row["measure"]) == ("study", "3", FIRST)
    # It is never narrower than the luck of the games themselves.
    low, high = wilson(mean, 3 * TINY["eval_games"])
    wanted = [mean, max(min(mean - half, low), 0), min(max(mean + half, high), 1)]
    assert [float(row[key]) for key in ("mean", "low", "high")] == pytest.approx(wanted)
    cell = f"{100 * mean:.1f}% ({100 * wanted[1]:.1f} to {100 * wanted[2]:.1f})"
    assert cell in capsys.readouterr().out and cell in (tmp_path / "table.md").read_text()
    assert cell.replace("%", r"\%") in (tmp_path / "table.tex").read_text()
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")
    curve = report(study).figure().axes[0].lines[0]
    assert curve.get_xdata()[0] == 0 and len(report(study).figure().axes) == 2


def test_single_runs_are_pooled_only_if_they_differ_in_their_seeds_alone(study, tmp_path):
    again = shutil.copytree(study / "seed-0", tmp_path / "again")
    old = FIXTURES / "run_v1"
    rows = report([study / "seed-0", old, study / "seed-1", again]).rows
    shown = {row["run"]: (row["seeds"], row["low"] is None) for row in rows}
    assert shown == {"seed-0, seed-1": (2, False), "run_v1": (1, True), "again": (1, True)}
    with pytest.raises(InputError, match="named twice"):
        report([study, study / "seed-1"])
    with pytest.raises(InputError, match="not the folder of a training run"):
        report([tmp_path])
    shutil.copy(again / "policy.safetensors", again / "checkpoint.safetensors")
    with pytest.raises(InputError, match="not a checkpoint"):
        report([again])


def test_a_runs_name_stays_text(study, tmp_path):
    name = r"=_a|b&$\x$"
    result = report(shutil.copytree(study, tmp_path / name))
    assert r"| =\_a\|b\&\$\\x\$ |" in result.markdown()
    assert r"=\_a\textbar{}b\&\$\textbackslash{}x\$ &" in result.latex()
    assert f"'{name}," in result.csv()
    result.save(tmp_path / "out")
    assert result.figure().axes[0].get_legend().get_texts()[0].get_text() == name


def test_a_folder_holds_one_run_or_its_seeds_but_never_both(study, tmp_path):
    with pytest.raises(InputError, match="already holds a run"):
        training.train(GAME, study, steps=1, **TINY)
    single = shutil.copytree(study / "seed-0", tmp_path / "single")
    with pytest.raises(InputError, match="a run of one seed"):
        training.train_seeds(GAME, single, [1, 2], steps=1, **TINY)
    shutil.copytree(study / "seed-1", single / "seed-1")
    with pytest.raises(InputError, match="both a run and seeds"):
        report(single)


def test_a_run_that_was_stopped_between_ratings_is_rated_when_its_budget_is_cut(tmp_path):
    def stop(share, row):
        raise KeyboardInterrupt

    settings = TINY | {"eval_every": 10**6, "checkpoint_seconds": 0}
    with pytest.raises(KeyboardInterrupt):
        training.train(GAME, tmp_path, steps=10**6, progress=stop, **settings)
    row = report(tmp_path).rows[0]
    assert row["decisions"] == 0 and row["run"].endswith("(unfinished)")
    training.train(GAME, tmp_path, resume=True, steps=1)
    row = report(tmp_path).rows[0]
    assert row["decisions"] == saved(tmp_path).about["steps"] > 0 and row["run"] == tmp_path.name


def test_seeds_that_share_no_rival_are_refused(study, tmp_path):
    shutil.copytree(study / "seed-0", tmp_path / "seed-0")
    settings = TINY | {"steps": 5000, "seed": 5, "eval_against": ["random"]}
    training.train(GAME, tmp_path / "seed-5", **settings)
    with pytest.raises(InputError, match="not rated against the same rival"):
        report(tmp_path)
