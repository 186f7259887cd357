"""Other libraries' games, each played at random with an observation and a mask at every step.

Each function raises ImportError if its library is missing.
"""

import importlib
import random
import warnings
from typing import Any

from speed_timing import Loop, aec_loop


def pettingzoo_classic(module: str) -> Loop:
    with warnings.catch_warnings():
        # These modules are the one way in that every supported version has.
        warnings.simplefilter("ignore", DeprecationWarning)
        return aec_loop(importlib.import_module(f"pettingzoo.classic.{module}").env())


def _after_chance(state: Any, rng: random.Random) -> Any:
    while state.is_chance_node():
        # Every chance outcome in Hearts is equally likely.
        state.apply_action(rng.choice(state.legal_actions()))
    return state


def hearts_from_python() -> Loop:
    import pyspiel

    game, rng = pyspiel.load_game("hearts"), random.Random(0)

    def one_game() -> tuple[int, int]:
        state, decisions = game.new_initial_state(), 0
        while not _after_chance(state, rng).is_terminal():
            # Hearts has no other observation tensor.
            state.information_state_tensor()
            state.apply_action(rng.choice(state.legal_actions()))
            decisions += 1
        return decisions, 1

    return Loop(one_game, game.information_state_tensor_size())


def hearts_search(simulations: int) -> Loop:
    """C++ MCTS with one random rollout per simulation, in every seat of whole games."""
    import pyspiel

    game, rng = pyspiel.load_game("hearts"), random.Random(0)
    bot = pyspiel.MCTSBot(
        game,
        pyspiel.RandomRolloutEvaluator(1, 0),
        uct_c=2.0,
        max_simulations=simulations,
        max_memory_mb=1000,
        solve=False,
        seed=0,
        verbose=False,
    )

    def one_game() -> tuple[int, int]:
        state, searches = game.new_initial_state(), 0
        while not _after_chance(state, rng).is_terminal():
            legal = state.legal_actions()
            searches += len(legal) > 1
            state.apply_action(bot.step(state) if len(legal) > 1 else legal[0])
        return searches * simulations, 1

    return Loop(one_game)


def pgx_batch(name: str, num_envs: int) -> Loop:
    """One compiled call per step, on the CPU. Call it pinned: JAX sizes its thread pool once."""
    import jax
    import jax.numpy as jnp
    import pgx
    from pgx.experimental import auto_reset

    jax.config.update("jax_platforms", "cpu")
    env = pgx.make(name)
    step_all = jax.vmap(auto_reset(env.step, env.init))

    @jax.jit
    def advance(state: Any, key: Any, games: Any) -> tuple[Any, Any, Any]:
        key, choosing, stepping = jax.random.split(key, 3)
        # One draw per env costs Pgx less than `categorical`, which draws one per action.
        running = jnp.cumsum(state.legal_action_mask, axis=1)
        draws = jax.random.uniform(choosing, (num_envs, 1)) * running[:, -1:]
        actions = jnp.argmax(running > draws, axis=1)
        state = step_all(state, actions, jax.random.split(stepping, num_envs))
        return state, key, games + state.terminated.sum()

    key = jax.random.PRNGKey(0)
    state = jax.jit(jax.vmap(env.init))(jax.random.split(key, num_envs))

    def some_steps() -> tuple[int, int]:
        nonlocal state, key
        games = jnp.int32(0)
        for _ in range(32):
            state, key, games = advance(state, key, games)
        jax.block_until_ready(state)
        return 32 * num_envs, int(games)

    return Loop(some_steps, state.observation[0].size)
