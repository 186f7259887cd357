import runpy
import shlex
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

# ruff: noqa: E402
torch = pytest.importorskip("torch")

import matrio_env
from matrio_env import InputError
from matrio_env.baselines import Policy, evaluate, load_policy, training
from matrio_env.baselines.network.inference import CompiledScorer
from matrio_env.baselines.runner.lineup import LEARNER, Lineup
from matrio_env.baselines.scorer import ActionScorer
from matrio_env.baselines.training.config import checked_config, preset_for
from matrio_env.baselines.training.model import OwnModel
from matrio_env.baselines.training.optimizer import optimizer_for
from matrio_env.baselines.training.ppo import Collector, gae
from matrio_env.baselines.training.run import Run
from matrio_env.cli import main
from matrio_env.encoders import encoding_of
from matrio_env.games import find_game
from matrio_env.games.variant import Variant
from tests.fixtures import FIXTURES
from tests.support import ROOT, every_game, untrained
from tests.training.support import TINY, are_alike, flags, log_of, saved

pytestmark = pytest.mark.extra


def test_a_short_seeded_run_learns_and_leaves_its_logs(tmp_path):
    weights = training.train("letter_grid", tmp_path, steps=60_000, learning_rate=0.02, **TINY)
    assert evaluate("letter_grid", weights, "random", games=2000).ci95[0] > 0.6
    rows = log_of(tmp_path)
    assert int(rows[-1]["steps"]) >= 60_000
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert events.Scalars("win_rate")[-1].value == pytest.approx(float(rows[-1]["win_rate"]))


def test_a_seed_fixes_a_run_and_the_users_torch_generator_is_left_alone(tmp_path):
    generator = torch.get_rng_state()
    for name in "ab":
        training.train("letter_grid", tmp_path / name, steps=3000, **TINY)
    assert are_alike(saved(tmp_path / "a"), saved(tmp_path / "b"))
    assert torch.equal(generator, torch.get_rng_state())


def test_imitation_learns_the_heuristic_with_shaping_and_truncation(tmp_path):
    config = TINY | {"imitation_steps": 10**6, "shaping": 1.0, "options": {"max_cycles": 8}}
    weights = training.train("conquest", tmp_path, steps=60_000, learning_rate=0.02, **config)
    batch = matrio_env.make_batch("conquest", 64, seed=1, max_cycles=8)
    batch.reset()
    pupil, teacher = (
        load_policy(weights, "conquest", mode="argmax"),
        load_policy("heuristic", "conquest", 0),
    )
    agreed, by_luck = [], []
    for _ in range(100):
        taught = teacher.act_batch(batch)
        agreed.append(pupil.act_batch(batch) == taught)
        by_luck.append(batch.random_actions() == taught)
        batch.step(taught)
    # The heuristic breaks many ties at random, so it does not always agree with itself.
    assert np.mean(agreed) > max(0.7, np.mean(by_luck) + 0.2)


def test_a_resumed_run_continues_with_its_optimizer_pool_and_log(tmp_path, caplog):
    training.train("letter_grid", tmp_path, steps=3000, **TINY)
    before = saved(tmp_path)
    training.train("letter_grid", tmp_path, resume=True)
    assert "Nothing was trained" in caplog.text
    assert saved(tmp_path).about == before.about
    training.train("letter_grid", tmp_path, resume=True, steps=before.about["steps"] + 1)
    after = saved(tmp_path)
    assert after.about["iterations"] == before.about["iterations"] + 1
    assert after.about["history"][:-1] == before.about["history"]
    assert after.tensors["step.score.weight"] > before.tensors["step.score.weight"]
    assert np.array_equal(after.tensors["past1.score.weight"], before.tensors["past1.score.weight"])
    assert after.tensors["trunk_in.weight"] == pytest.approx(
        before.tensors["trunk_in.weight"], abs=1e-3
    )


@pytest.mark.parametrize("version", [1, 2])
def test_a_checkpoint_of_each_format_version_still_resumes(tmp_path, version):
    folder = shutil.copytree(FIXTURES / f"run_v{version}", tmp_path / "run")
    steps = saved(folder).about["steps"]
    training.train("letter_grid", folder, resume=True, steps=steps + 1)
    assert saved(folder, "policy").about["steps"] > steps


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_resumes(tmp_path, stop):
    command = ["train", "letter_grid", "--out", str(tmp_path)]
    options = flags(TINY | {"checkpoint_seconds": 0, "steps": 10**9})
    with subprocess.Popen(
        [sys.executable, "-m", "matrio_env", *command, *options],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None and not (tmp_path / "policy.safetensors").exists():
            time.sleep(0.05)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0
    steps = saved(tmp_path).about["steps"]
    assert main([*command, "--resume", "--steps", str(steps + 1)]) == 0
    assert saved(tmp_path).about["steps"] > steps


def test_a_run_is_never_overwritten_or_resumed_into_another_shape(tmp_path):
    with pytest.raises(InputError, match="nothing to resume"):
        training.train("letter_grid", tmp_path, resume=True)
    training.train("letter_grid", tmp_path, steps=1, **TINY)
    with pytest.raises(InputError, match="already holds a run"):
        training.train("letter_grid", tmp_path)
    with pytest.raises(InputError, match="'trunk' cannot change"):
        training.train("letter_grid", tmp_path, resume=True, trunk=4)
    shutil.copy(tmp_path / "policy.safetensors", tmp_path / "checkpoint.safetensors")
    with pytest.raises(InputError, match="not a checkpoint"):
        training.train("letter_grid", tmp_path, resume=True)


def test_flags_override_the_toml_file_and_the_saved_command_repeats_the_run(tmp_path):
    config = tmp_path / "config.toml"
    config.write_text("steps = 1\nepochs = 2\nclip = 0.1\n[options]\nrounds = 2\n")
    arguments = ["--config", str(config), "--epochs", "3", "--opponents", "random=2,self=1"]
    assert (
        main(["train", "letter_grid", "--out", str(tmp_path / "a"), *arguments, *flags(TINY)]) == 0
    )
    about = saved(tmp_path / "a").about
    wanted = {
        "epochs": 3,
        "clip": 0.1,
        "options": {"rounds": 2},
        "opponents": {"random": 2, "self": 1},
    }
    assert about["config"].items() >= wanted.items()
    assert main([*shlex.split(about["command"])[1:], "--out", str(tmp_path / "b")]) == 0
    assert saved(tmp_path / "b").about["config"] == about["config"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--learning-rat", "0.1"], "Did you mean 'learning_rate'"),
        (["--learning-rate", "fast"], "'learning_rate' should be a valid number"),
        (["--envs", "99999999"], "'envs' should be less than"),
        (["--minutes", "nan"], "'minutes'"),
        (["--opponents", "self=0"], "'opponents' needs a weight"),
        (["--opponents", "nobody"], "Unknown policy 'nobody'"),
        (["--option", "round=2"], "Did you mean 'rounds'"),
        (["--device", "abacus"], "'device' is 'abacus'"),
        (["--steps", "5", "--minutes", "1"], "'minutes' or 'steps', not both"),
        (["--start-from", "pretrained", "--trunk", "3"], "'trunk' cannot change"),
        (["--clip"], "Expected --SETTING VALUE"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_is_written(tmp_path, capsys, arguments, cause):
    assert main(["train", "letter_grid", "--out", str(tmp_path / "run"), *arguments]) != 0
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


_VALUES = st.sampled_from(
    ["1", "-1", "1e999", "nan", "true", '"x"', "[[1]]", "{a=1}", "1979-05-27"]
)
_LINES = st.tuples(st.sampled_from([*training.TrainConfig.model_fields, "self", "a.b"]), _VALUES)


@settings(max_examples=200)
@given(st.binary() | st.lists(_LINES.map("=".join)).map("\n".join).map(str.encode))
def test_any_config_file_gives_a_config_or_a_clear_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "fuzzed.toml"
    path.write_bytes(content)
    try:
        assert checked_config(training.read_settings(path)).minutes > 0
    except InputError as error:
        assert "setting" in str(error) or "fuzzed.toml" in str(error)


@every_game
@pytest.mark.parametrize("encoder", ["actions", "candidates", "flat"])
def test_compiled_code_gives_torchs_outputs(game, encoder):
    batch = matrio_env.make_batch(game, 200, seed=0, encoder=encoder)
    model, tensors = OwnModel(batch.encoding, 8, 8), untrained(game, encoder).weights.tensors
    model.load_numpy(tensors)
    batch.reset()
    for _ in range(21):
        batch.step(batch.random_actions())
    decisions = batch.decisions()
    scores, values, _ = model(decisions, torch.zeros(200, 0))
    for compiled, in_torch in zip(
        CompiledScorer(tensors)(decisions), (scores, values), strict=True
    ):
        assert compiled == pytest.approx(in_torch.detach().numpy(), abs=1e-4)
    if encoder == "actions":
        public = ActionScorer(batch.observation_space, trunk=8, scorer=8)
        public.load_state_dict(model.state_dict())
        logits = public(batch.observe())[0][decisions.owners, decisions.actions]
        torch.testing.assert_close(logits, scores, atol=1e-4, rtol=0)


def test_soap_fits_inputs_that_vary_together_far_sooner_than_adam():
    def error_after(name):
        draw = partial(torch.randn, generator=torch.Generator().manual_seed(0))
        wanted, weight = draw(16, 8), torch.nn.Parameter(torch.zeros(16, 8))
        optimizer = optimizer_for(name, [weight])
        for step in range(400):
            optimizer.param_groups[0]["lr"] = 0.05 * (1 - step / 400)
            optimizer.zero_grad()
            inputs = draw(64, 1) + draw(64, 8) / 30
            (inputs @ (weight - wanted).T + draw(64, 16) / 30).square().mean().backward()
            optimizer.step()
        return (weight - wanted).square().mean().item()

    assert error_after("soap") < error_after("adam") / 20


def test_soap_resumes_with_its_axes_and_cannot_be_swapped_for_adam(tmp_path):
    training.train("letter_grid", tmp_path, steps=3000, optimizer="soap", threads=2, **TINY)
    before = saved(tmp_path)
    basis = before.tensors["basis.trunk_in.weight"]
    assert basis @ basis.T == pytest.approx(np.eye(len(basis)), abs=1e-4)
    assert not np.allclose(np.abs(basis), np.eye(len(basis)))
    assert are_alike(Run.restored(find_game("letter_grid"), before, {}, None).checkpoint(), before)
    with pytest.raises(InputError, match="'optimizer' cannot change: the saved weights have soap"):
        training.train("letter_grid", tmp_path, resume=True, steps=6000, optimizer="adam")


def test_the_saved_weights_are_an_average_and_a_run_resumes_with_both(tmp_path):
    settings = TINY | {"averaging": 2, "kl_weight": 0.1, "learning_rate_kept": 1.0}
    training.train("letter_grid", tmp_path, steps=9000, **settings)
    before, name = saved(tmp_path), "trunk_in.weight"
    training.train("letter_grid", tmp_path, resume=True, steps=before.about["steps"] + 1)
    after = saved(tmp_path).tensors
    assert not np.allclose(after[name], after[f"live.{name}"], atol=1e-4)
    assert after[name] == pytest.approx(
        (before.tensors[name] + after[f"live.{name}"]) / 2, abs=1e-6
    )
    assert np.array_equal(saved(tmp_path, "policy").tensors[name], after[name])


def test_the_pull_keeps_the_network_near_its_average(tmp_path):
    def drift(weight):
        folder, settings = tmp_path / str(weight), TINY | {"averaging": 100, "kl_weight": weight}
        settings |= {"encoder": "actions", "learning_rate": 0.02}
        training.train("letter_grid", folder, steps=12_000, **settings)
        return float(log_of(folder)[-1]["entropy"])

    assert drift(50.0) > drift(0.0) + 0.1


def test_starting_from_released_weights_changes_no_choice(tmp_path):
    settings = {"steps": 1, "learning_rate": 1e-12, "envs": 8, "batch_size": 64, "eval_games": 4}
    weights = training.train("conquest", tmp_path, start_from="pretrained", **settings)
    batch = matrio_env.make_batch("conquest", 32, 0)
    batch.reset()
    for _ in range(40):
        batch.step(batch.random_actions())
    old, new = (load_policy(each, "conquest").opinion(batch) for each in ("pretrained", weights))
    assert new.probabilities == pytest.approx(old.probabilities, abs=1e-4)
    assert new.values == pytest.approx(old.values, abs=1e-4)


def test_ctrl_c_while_an_extension_loads_is_an_interruption(monkeypatch, capsys):
    def load(*arguments, **settings):
        raise ImportError("initialization failed") from KeyboardInterrupt()

    monkeypatch.setattr(training, "train", load)
    assert main(["train", "matrio"]) == 130 and "Interrupted" in capsys.readouterr().err


def test_a_rivals_name_stays_text_in_the_progress_bar(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "200")
    settings = flags(TINY | {"steps": 1, "eval_against": "random,name=a[/b]"})
    assert main(["train", "letter_grid", f"--out={tmp_path}", *settings]) == 0
    assert "against a[/b]" in capsys.readouterr().err


def test_credit_follows_each_seat_through_repeated_turns_and_a_cut():
    seats, values = np.array([0, 0, 1, 2, 0, 2, 1, 0]), np.array([1, 2, 3, 4, 5, 6, 0, 7]) / 10
    # Seat 1 is knocked out, seat 0 is cut short at a value of 0.7, and seat 2 is still playing.
    visits = {
        "first": np.isin(range(8), [0, 2, 3]),
        "leaving": np.arange(8) >= 6,
        "reward": np.array([0, 0, 0, 0, 0, 0, -0.5, 0]),
    }
    known, advantages, targets = gae(seats, visits, values, gamma=1, gae_lambda=1)
    assert known.tolist() == [0, 1, 2, 3, 4]
    assert targets == pytest.approx([0.7, 0.7, -0.5, 0.6, 0.7])
    assert advantages == pytest.approx([0.6, 0.5, -0.8, 0.2, 0.2])
    assert gae(seats, visits, values, gamma=0.5, gae_lambda=0)[2] == pytest.approx(
        [0.1, 0.25, -0.5, 0.3, 0.35]
    )


@pytest.mark.parametrize(
    ("game", "options", "outcomes"),
    [
        ("matrio", {}, {-1 / 3, 1}),
        ("conquest", {"max_cycles": 4}, {-1 / 3, 0.123}),
    ],
)
def test_collected_returns_are_payoffs_or_bootstrapped_values(game, options, outcomes):
    encoding = encoding_of("actions", Variant(game, options))
    model = OwnModel(encoding, 4, 4)
    model.value.weight.data.zero_()
    model.value.bias.data.fill_(0.123)
    config = checked_config({"envs": 8, "batch_size": 4000, "gae_lambda": 0.0})
    lineup = Lineup(LEARNER, encoding.variant, range(4))
    collector = Collector(encoding, model, config, lineup, np.random.default_rng(0))
    targets = collector.collect(load_policy("heuristic", game)).returns.round(3)
    assert {round(each, 3) for each in outcomes} <= set(targets)
    # A survivor of a truncation is paid 0, but its target is the value of where it stood.
    assert set(targets) <= {-0.333, 0.111, 0.333, 1, 0.123}


def test_the_docs_list_every_setting_with_its_default():
    page = (ROOT / "docs" / "settings.md").read_text(encoding="utf-8")
    regenerated = runpy.run_path(str(ROOT / "docs" / "generate_tables.py"))["regenerated"]
    assert page == regenerated(page, "matrio"), "Run python docs/generate_tables.py"
    assert all(f"| `{name}` | `" in page for name in training.TrainConfig.model_fields)


def test_an_opponent_may_be_a_python_object_which_a_resumed_run_needs_again(tmp_path):
    calls = []

    def lowest(observation, mask):
        calls.append(1)
        return mask.argmax()

    small = {"envs": 8, "batch_size": 64, "eval_games": 4}
    training.train("letter_grid", tmp_path, steps=1, opponents=lowest, **small)
    with pytest.raises(InputError, match="<1: lowest> is a Python object"):
        training.train("letter_grid", tmp_path, steps=200, resume=True)
    calls.clear()
    training.train(
        "letter_grid", tmp_path, steps=200, resume=True, opponents={lowest: 1, "self": 1}
    )
    assert calls


@pytest.mark.parametrize(("by", "low", "high"), [("decisions", 0.75, 0.75), ("games", 0, 0.4)])
def test_long_games_crowd_the_others_out_unless_the_weights_share_out_decisions(by, low, high):
    config = checked_config({"envs": 64, "batch_size": 2**16, "trunk": 2, "opponents_by": by})
    encoding = encoding_of("flat", Variant("conquest", {}))
    lineup = Lineup({"heuristic": 3, LEARNER: 1}, encoding.variant, range(4), seed=0)
    collector = Collector(
        encoding, OwnModel(encoding, 2, 2), config, lineup, np.random.default_rng(0)
    )
    collector.collect()
    assert low <= (collector._runner.seating >= 0).any(axis=1).mean() <= high


class Unhashable(Policy):
    """As a dataclass is."""

    __hash__ = None

    def choose(self, turns):
        return turns.action_mask.argmax(axis=1)


def test_an_opponent_need_not_be_hashable(tmp_path):
    training.train("letter_grid", tmp_path, steps=1, opponents=Unhashable("letter_grid"), **TINY)
    assert saved(tmp_path).config["opponents"] == {"<1: Unhashable>": 1}


def test_one_draw_fills_all_the_other_seats_with_a_policy_or_the_learner():
    lineup = Lineup({"first": 1, LEARNER: 2, "random": 1}, Variant("matrio", {}), range(4))
    seating = np.full((4, 4), 9)
    lineup.seat_alike(seating, np.array([0, 1, 3]), np.array([2, 0, 1]), np.array([0.2, 0.5, 0.8]))
    assert [policy.name for policy in lineup.policies] == ["first", "random"]
    assert seating.tolist() == [[0, 0, -1, 0], [-1] * 4, [9] * 4, [1, -1, 1, 1]]


@pytest.mark.parametrize(
    ("game", "given", "encoder", "imitates"),
    [
        ("matrio_v0", {}, "moves", False),
        ("letter_grid_v0", {}, "moves", False),
        ("conquest_v0", {}, "moves", False),
        ("conquest_v0", {"encoder": "actions"}, "actions", True),
        ("matrio_v0", {"network": "mine:Net"}, "actions", False),
        ("letter_grid_tiny_v0", {}, "actions", False),
    ],
)
def test_our_network_learns_the_full_games_with_no_script_by_default(
    game, given, encoder, imitates
):
    config = checked_config(preset_for(game, given) | given)
    assert (config.encoder, config.imitation_steps > 0) == (encoder, imitates)
