"""A report's interval over seeds allows for the luck of each seed's own match."""

import re

import pytest

from matrio_env.baselines import report

pytestmark = pytest.mark.extra

pytest.importorskip("torch")


@pytest.fixture(scope="module")
def tied(tmp_path_factory):
    """Two seeds whose logs agree in every figure."""
    from matrio_env.baselines import training

    folder = tmp_path_factory.mktemp("tied")
    settings = {"steps": 1, "envs": 8, "batch_size": 64, "eval_games": 20, "log_exact": False}
    training.train_seeds("letter_grid_tiny", folder, [0, 1], **settings)
    found = report(folder)
    for run in found._groups[0].runs:
        (curve,) = run.curves.values()
        curve[:, 1] = 1.0
        run.curves["exploitability"] = curve.copy()
    return found


def test_seeds_that_tie_leave_the_doubt_of_their_games(tied):
    row = tied.rows[0]
    assert (row["low"], row["high"]) == pytest.approx((40 / (40 + 1.96**2), 1), abs=1e-4)


def test_exact_figures_that_tie_get_no_interval(tied, tmp_path):
    assert (tied.rows[1]["low"], tied.rows[1]["high"]) == (None, None)
    tied.save(tmp_path)
    assert re.search(r"\| +1\.000 \|", (tmp_path / "table.md").read_text())
