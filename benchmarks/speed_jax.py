"""Random play inside `lax.scan`, the same for our games and Pgx's, and its twin in plain NumPy.

Each step reads the whole observation. Call these pinned: JAX sizes its thread pool once. Each
function raises ImportError if its library is missing.
"""

from typing import Any

import numpy as np
from speed_timing import Loop

import matrio_env

STEPS = 32


def random_actions(mask: Any, key: Any) -> Any:
    """The legal action with the highest hash. A slow sampler would hide what a step costs."""
    import jax

    actions = np.arange(mask.shape[1], dtype=np.uint32)
    bits = jax.random.bits(key, (len(mask), 1)) + actions * np.uint32(0x9E3779B9)
    bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
    return (((bits >> 12 << 12 | actions) * (mask != 0)).max(axis=1) & 4095).astype(np.int32)


def _scanned(init: Any, step: Any, num_envs: int) -> Loop:
    import jax

    def one_step(state: Any, key: Any) -> tuple[Any, Any]:
        choosing, stepping = jax.random.split(key)
        actions = random_actions(state.legal_action_mask, choosing)
        state = jax.vmap(step)(state, actions, jax.random.split(stepping, num_envs))
        seen = state.observation.reshape(num_envs, -1)
        return state, seen @ np.ones(seen.shape[1], np.float32)

    @jax.jit
    def advance(state: Any, key: Any) -> tuple[Any, Any, Any]:
        key, own = jax.random.split(key)
        return *jax.lax.scan(one_step, state, jax.random.split(own, STEPS)), key

    jax.config.update("jax_platforms", "cpu")
    key = jax.random.key(0)
    state = jax.jit(jax.vmap(init))(jax.random.split(key, num_envs))

    def some_steps() -> tuple[int, int]:
        nonlocal state, key
        state, _, key = jax.block_until_ready(advance(state, key))
        return STEPS * num_envs, 0

    return Loop(some_steps, state.observation[0].size)


def ours(game: str, num_envs: int) -> Loop:
    from matrio_env.wrappers.jax import make

    env = make(game, autoreset=True)
    return _scanned(env.init, env.step, num_envs)


def of_pgx(name: str, num_envs: int) -> Loop:
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make(name)
    return _scanned(env.init, auto_reset(env.step, env.init), num_envs)


def plain(game: str, num_envs: int) -> Loop:
    """The batch, driven from Python, with the same sampler and the same use of the observation."""
    import jax

    batch, sampler = matrio_env.make_batch(game, num_envs, 0), jax.jit(random_actions)
    step, keys = batch.reset(), list(jax.random.split(jax.random.key(0), 997))
    ones, rng = np.ones(batch.layout.size, np.float32), np.random.default_rng(0)

    def one_step() -> tuple[int, int]:
        nonlocal step
        step = batch.step(np.asarray(sampler(step.action_mask, keys[rng.integers(len(keys))])))
        step.observation @ ones
        return num_envs, 0

    return Loop(one_step, len(ones))
