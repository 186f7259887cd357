"""The JAX env plays the AEC env's games, under Pgx's conventions, whatever bytes it is given."""

import pickle

import numpy as np
import pytest

import matrio_env
from matrio_env.baselines import evaluate, load_policy
from tests.support import BlockSums, dealt, every_distinct_game, frozen, short

jax = pytest.importorskip("jax")
pgx_wrappers = pytest.importorskip("pgx.experimental")
pytestmark = pytest.mark.extra

import jax.numpy as jnp  # noqa: E402

from matrio_env.wrappers.jax import as_policy, make  # noqa: E402

FIELDS = {
    "current_player": np.int32,
    "observation": np.float32,
    "rewards": np.float32,
    "terminated": np.bool_,
    "truncated": np.bool_,
    "legal_action_mask": np.bool_,
}


def keys_of(*seeds):
    return jax.vmap(jax.random.key)(jnp.array(seeds))


def first_legal(state):
    return state.legal_action_mask.argmax(axis=-1)


def is_same(one, other):
    return jax.tree.all(jax.tree.map(np.array_equal, one, other))


def after(env, state, steps):
    return jax.lax.fori_loop(0, steps, lambda _, now: env.step(now, first_legal(now)), state)


@every_distinct_game
@pytest.mark.parametrize("reward", ["win", "score"])
def test_a_seed_and_actions_give_the_game_of_the_aec_env(game, reward):
    options = short(game) | {"reward": reward}
    env, table = make(game, **options), dealt(game, 7, **options)
    state, rng, steps, paid = env.init(jax.random.key(7)), np.random.default_rng(0), 0, 0
    assert is_same(state, env.init(jax.random.PRNGKey(7))) and not state.rewards.any()
    totals = dict.fromkeys(table.possible_agents, 0.0)
    for agent in table.agent_iter():
        seen, reward, terminated, truncated, _ = table.last()
        totals[agent] += reward
        if terminated or truncated:
            table.step(None)
            continue
        assert agent == f"player_{state.current_player}" and state._step_count == steps
        assert np.array_equal(state.observation, seen["observation"])
        assert np.array_equal(state.legal_action_mask, seen["action_mask"])
        action = rng.choice(table.legal_actions())
        table.step(action)
        state, steps = env.step(state, action, jax.random.key(steps)), steps + 1
        paid += np.asarray(state.rewards)
    assert paid == pytest.approx(list(totals.values()), abs=1e-6)
    assert (state.terminated, state.truncated) == (game != "conquest", game == "conquest")
    assert state.legal_action_mask.all() and state.env_id == env.id
    public = {name: part.dtype for name, part in vars(state).items() if name[0] != "_"}
    assert public == FIELDS and state._game.dtype == np.uint8
    assert is_same(env.step(state, 0), state.replace(rewards=0 * state.rewards))


@pytest.mark.parametrize(
    "encoder", [*matrio_env.encoders.ENCODERS, pytest.param(BlockSums(), id="own")]
)
def test_every_encoder_gives_the_batchs_observations(encoder):
    env, batch = make("matrio", encoder), matrio_env.make_batch("matrio", 3, encoder=encoder)
    state, step = jax.vmap(env.init)(keys_of(4, 5, 6)), batch.reset(seed=[4, 5, 6])
    for _ in range(5):
        actions = batch.random_actions()
        state, step = jax.vmap(env.step)(state, actions), batch.step(actions)
    assert is_same(state.observation, step.observation)
    assert is_same(jax.vmap(env.observe, (0, None))(state, 2), batch.observe(2))
    assert env.observation_shape == jax.tree.map(lambda part: part.shape[1:], step.observation)


def test_states_can_be_nested_mixed_and_stepped_again():
    env, keys = make("matrio"), keys_of(*range(6))
    flat = jax.vmap(env.init)(keys)
    later = jax.vmap(lambda state: after(env, state, 9))(flat)
    nested = jax.jit(jax.vmap(jax.vmap(lambda key: after(env, env.init(key), 9))))(
        keys.reshape(2, 3)
    )
    assert is_same(jax.tree.map(lambda part: part.reshape(6, *part.shape[2:]), nested), later)
    assert is_same(after(env, env.init(keys[4]), 9), jax.tree.map(lambda part: part[4], later))

    def catch_up(is_old, old, new):
        mixed = jax.tree.map(lambda one, other: jnp.where(is_old, one, other), old, new)
        return jax.lax.cond(is_old, lambda: after(env, mixed, 9), lambda: mixed)

    assert is_same(jax.vmap(catch_up)(np.arange(6) % 2 == 0, flat, later), later)


def test_one_call_serves_a_whole_vmap():
    class Counting(BlockSums):
        def encode(self, blocks):
            sizes.append(len(blocks["hand"]))
            return super().encode(blocks)

    sizes, env = [], make("matrio", Counting())
    init = jax.jit(jax.vmap(jax.vmap(env.init))).lower(keys := keys_of(*range(6)).reshape(2, 3))
    sizes.clear()
    jax.block_until_ready(init.compile()(keys))
    assert sizes == [6]


def test_an_accelerators_callback_gives_the_same_games(monkeypatch):
    def play():
        env = make("matrio", BlockSums())
        return jax.vmap(lambda key: after(env, env.init(key), 5))(keys_of(1, 2))

    on_cpu = play()
    monkeypatch.setattr(
        jax.lax, "platform_dependent", lambda *inputs, cpu, default: default(*inputs)
    )
    assert is_same(play(), on_cpu)


@pytest.mark.parametrize("action", [-1, 75, 76, 2**31 - 1])
def test_an_illegal_action_forfeits(action):
    env = make("matrio")
    before = env.init(jax.random.key(0))
    state = env.step(before, action)
    assert state.terminated and state.legal_action_mask.all()
    assert state.rewards[before.current_player] == state.rewards.min() < 0
    assert state.rewards.sum() == pytest.approx(0, abs=1e-6)


def test_a_game_that_the_caller_truncates_stays_as_it_is():
    env = make("matrio")
    state = env.init(jax.random.key(0)).replace(truncated=jnp.bool_(True))
    held = env.step(state, first_legal(state))
    assert is_same(held, state.replace(legal_action_mask=jnp.ones(env.num_actions, bool)))


@pytest.mark.parametrize("own", [False, True], ids=["pgx", "autoreset"])
def test_games_follow_each_other_under_auto_reset(own):
    env = make("letter_grid_tiny", autoreset=own)
    step = env.step if own else pgx_wrappers.auto_reset(env.step, env.init)

    def one_step(state, key):
        state = step(state, pgx_wrappers.act_randomly(key, state.legal_action_mask[None])[0], key)
        return state, state

    def play(key):
        return jax.lax.scan(one_step, env.init(key), jax.random.split(key, 30))[1]

    states = jax.vmap(play)(keys_of(*range(8)))
    assert (states._step_count == np.arange(1, 31) % 10).all()
    assert np.array_equal(states.terminated, states._step_count == 0)
    assert states.rewards[states.terminated].any() and not states.rewards[~states.terminated].any()
    assert not states.legal_action_mask.all(axis=-1).any()


@every_distinct_game
def test_resampling_keeps_what_the_player_knows_and_redraws_the_rest(game):
    env = make(game)
    state = after(env, env.init(jax.random.key(1)), 6)
    worlds = jax.vmap(env.resample, (None, 0))(state, keys_of(*range(16)))
    assert (worlds.observation == state.observation).all()
    assert (worlds.legal_action_mask == state.legal_action_mask).all()
    theirs = env.observe(worlds, (state.current_player + 1) % env.num_players)
    assert len(np.unique(theirs, axis=0)) > 1
    wanted = env.to_batch(state).resample_hidden([3])
    assert frozen(env.to_batch(worlds).view(3)) == frozen(wanted.view(0))


@every_distinct_game
@pytest.mark.parametrize("encoder", ["flat", "moves"])
def test_bytes_that_are_no_game_act_as_one_that_has_ended(game, encoder):
    env, rng = make(game, encoder), np.random.default_rng(0)
    state = after(env, env.init(jax.random.key(0)), 3)
    size = len(state._game)
    one_byte_off = np.asarray(state._game) ^ np.eye(size, dtype=np.uint8)[:: size // 40]
    games = np.vstack(
        [
            np.zeros(size, np.uint8),
            rng.integers(256, size=(8, size), dtype=np.uint8),
            make(game, reward="score").init(jax.random.key(0))._game,
            one_byte_off,
        ]
    )

    def use(bytes_):
        spoiled = state.replace(_game=bytes_)
        return env.step(env.resample(spoiled, jax.random.key(0)), 0), env.observe(spoiled)

    stepped, seen = jax.vmap(use)(games)
    assert stepped.terminated.all() and not stepped.rewards.any() and not stepped._game.any()
    assert all((part == part[0]).all() for part in jax.tree.leaves(seen))
    with pytest.raises(matrio_env.InputError, match="State 0 does not hold a game"):
        env.to_batch(stepped)


def test_a_seat_that_does_not_exist_is_shown_no_game():
    env = make("matrio")
    states = jax.vmap(env.init)(keys_of(1, 2, 3))
    seen = jax.vmap(env.observe)(states, jnp.array([4, -1, 1000]))
    assert (seen == seen[0]).all()


def test_what_tracing_can_see_is_refused():
    env = make("matrio")
    state = env.init(jax.random.key(0))
    for call, reason in [
        (lambda: make("letter_grid").step(state, 0), "state of matrio_v0"),
        (lambda: make("matrio", reward="score").observe(state), "state of matrio_v0"),
        (lambda: env.step(state.replace(_game=jnp.pad(state._game, 4)), 0), "bytes"),
        (lambda: env.step(state, 1.0), "whole number"),
        (lambda: env.observe(state, 4), "player_id"),
        (lambda: make("matrio", round=2), "Unknown"),
    ]:
        with pytest.raises(matrio_env.InputError, match=reason):
            call()


def test_a_state_goes_to_an_env_and_back():
    env = pickle.loads(pickle.dumps(make("matrio")))
    state = pickle.loads(pickle.dumps(after(env, env.init(jax.random.key(2)), 20)))
    table = env.to_env(state, render_mode="ansi")
    assert table.render() and load_policy("heuristic", "matrio").opinion(table).probabilities.any()
    back = env.from_batch(matrio_env.GameBatch.from_envs([table]))
    assert is_same(jax.tree.map(lambda part: part[0], back), state.replace(_step_count=0))


def test_a_function_plays_in_the_arena_and_never_sees_the_real_game():
    def highest(state, key):
        return jnp.where(state.legal_action_mask, jnp.arange(76), -1).argmax()

    def peeking(state, key):
        theirs = make("matrio").observe(state, (state.current_player + 1) % 4)
        return state.legal_action_mask * (1 + theirs[:76])

    def in_numpy(observation, mask):
        return mask.nonzero()[0][-1]

    ours, plain = (
        evaluate("matrio", policy, "random", games=40, seed=0)
        for policy in (as_policy(highest, "matrio"), in_numpy)
    )
    assert ours.win_rate == plain.win_rate > 0 and ours.ci95 == plain.ci95
    batch = matrio_env.make_batch("matrio", 4, 0)
    batch.reset()
    real, twin = (
        as_policy(peeking, "matrio", seed=0).repeated_opinion(games, 0).probabilities
        for games in (batch, batch.resample_hidden(1))
    )
    assert np.array_equal(real, twin) and len(np.unique(real[0])) > 1
