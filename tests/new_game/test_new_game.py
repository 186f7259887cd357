"""A game that the package has never heard of gets every interface, with no change to any."""

import pytest
from pettingzoo.test import api_test

import matrio_env
from matrio_env import InputError, games
from matrio_env.baselines import evaluate, load_policy
from matrio_env.viewing import save_replay
from matrio_env.wrappers import SingleSeatEnv
from tests.support import dealt, frozen, play_to_the_end


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(games, "_ENTRY_POINTS", dict(games._ENTRY_POINTS))
    matrio_env.register_game("tricks", "tests.new_game.tricks:GAME")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_is_an_aec_env_that_hides_the_other_hand():
    api_test(matrio_env.make("tricks"))
    env = dealt("tricks")
    twins = [env.resample_hidden("player_0", seed) for seed in range(5)]
    assert all(frozen(twin.last()) == frozen(env.last()) for twin in twins)
    assert any(twin.view() != env.view() for twin in twins)


@pytest.mark.extra
def test_it_has_a_jax_env():
    jax = pytest.importorskip("jax")
    from matrio_env.wrappers.jax import make

    env, table = make("tricks", "moves"), dealt("tricks", 3, encoder="moves")
    state = env.step(env.init(jax.random.key(3)), table.legal_actions()[0])
    table.step(table.legal_actions()[0])
    assert frozen(jax.device_get(state.observation)) == frozen(table.last()[0]["observation"])


def test_it_has_a_batch():
    batch = matrio_env.make_batch("tricks", 8, seed=0)
    batch.reset()
    steps = [batch.step(batch.random_actions()) for _ in range(6)]
    assert steps[-1].terminated.all()
    assert (abs(steps[-1].rewards) == 1).all()


def test_its_compact_blocks_are_scaled_to_their_bounds():
    batch = matrio_env.make_batch("tricks", 8, seed=0, encoder="compact")
    batch.reset()
    for _ in range(5):
        packed = batch.step(batch.random_actions()).observation
        errors = packed * batch.layout.scale - batch.take(None, encoder="flat").observe()
        assert packed.dtype == "int8" and packed.max() == 127
        assert (abs(errors) <= 0.501 * batch.layout.scale).all()


def test_its_moves_are_described_by_its_own_verb():
    batch = matrio_env.make_batch("tricks", 50, seed=0, encoder="moves")
    batch.reset()
    led = batch.random_actions()
    seen = batch.step(led).observation
    results = batch.layout.row.split(seen["moves"])["result"][..., 0]
    assert (results == 2 * (seen["first_action"] > led[:, None]) - 1).all()


def test_search_beats_random_play_in_the_arena():
    result = evaluate("tricks", "search,simulations=60", "random", games=600)
    assert result.ci95[0] > 0.5


def test_it_has_a_single_seat_env_records_and_a_replay(tmp_path):
    assert SingleSeatEnv("tricks").reset(seed=0)[1]["action_mask"].sum() == 3
    env = play_to_the_end(dealt("tricks"))
    matrio_env.save_record(env, tmp_path / "game.json")
    record = matrio_env.load_record(tmp_path / "game.json")
    assert record.replay().view() == env.view()
    save_replay(record, tmp_path / "game.html")
    assert (tmp_path / "game.html").read_text().startswith("<!doctype html>")


@pytest.mark.extra
def test_it_can_be_trained_on_its_flat_observation(tmp_path):
    pytest.importorskip("torch")
    from matrio_env.baselines.training import train

    settings = {"steps": 150_000, "learning_rate": 0.01, "batch_size": 4096, "trunk": 32}
    weights = train("tricks", tmp_path, opponents={"random": 1}, scorer=32, **settings)
    assert evaluate("tricks", weights, "random", games=4000).ci95[0] > 0.55


@pytest.mark.parametrize("policy", ["heuristic", "pretrained"])
def test_what_it_lacks_is_refused_by_name(policy):
    with pytest.raises(InputError, match=f"tricks has no {policy}"):
        load_policy(policy, "tricks")
