"""Self-play PPO on `moves`, with the whole update compiled. Needs the `jax` extra and Optax.

python examples/jax_ppo.py --game matrio --seconds 300
"""

import argparse
import functools
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from matrio_env.baselines import MatchResult, evaluate
from matrio_env.wrappers.jax import Env, State, as_policy, make

Params = dict[str, tuple[Array, Array]]
OPTIMIZER = optax.chain(optax.clip_by_global_norm(1.0), optax.scale_by_adam())


@dataclass(frozen=True)
class Config:
    game: str = "matrio"
    seed: int = 0
    seconds: float = 300.0
    num_envs: int = 64
    num_steps: int = 64
    num_minibatches: int = 16
    width: int = 32
    learning_rate: float = 5e-3
    gae_lambda: float = 0.8
    clip_coef: float = 0.2
    ent_coef: float = 0.01
    eval_games: int = 2000


def init_params(env: Env, width: int, key: Array) -> Params:
    (summary,), (_, columns) = env.observation_shape["summary"], env.observation_shape["moves"]
    shapes = {
        "trunk": (summary, 2 * width),
        "value": (2 * width, 1),
        "context": (2 * width, width),
        "move": (columns, width),
        "score": (width, 1),
    }
    params = {}
    for (name, shape), own in zip(shapes.items(), jax.random.split(key, len(shapes)), strict=True):
        orthogonal = jax.nn.initializers.orthogonal(0.05 if shape[1] == 1 else 1.0)
        params[name] = orthogonal(own, shape), jnp.zeros(shape[1])
    return params


def network(params: Params, observation: dict[str, Array]) -> tuple[Array, Array]:
    """Each move's log-probability, from a scorer that all share, and the mover's value."""

    def layer(name: str, inputs: Array) -> Array:
        return inputs @ params[name][0] + params[name][1]

    trunk = jax.nn.relu(layer("trunk", observation["summary"]))
    context = layer("context", trunk)[..., None, :]
    scores = layer("score", jax.nn.relu(layer("move", observation["moves"]) + context))[..., 0]
    scores = jnp.where(observation["first_action"] >= 0, scores, -1e9)
    return jax.nn.log_softmax(scores), layer("value", trunk)[..., 0]


def sample(log_probs: Array, observation: dict[str, Array], key: Array) -> Array:
    """Draw a whole move, and take the action that begins it."""
    row = jax.random.categorical(key, log_probs)[..., None]
    return jnp.take_along_axis(observation["first_action"], row, -1)[..., 0].astype(jnp.int32)


def log_prob_of(action: Array, log_probs: Array, observation: dict[str, Array]) -> Array:
    return jax.nn.logsumexp(log_probs, -1, where=observation["first_action"] == action[..., None])


class Step(NamedTuple):
    state: State  # without its observation, which is a hundred times the size of the game
    action: Array
    log_prob: Array
    value: Array
    rewards: Array  # for every seat
    done: Array


def seat_gae(steps: Step, gae_lambda: float) -> tuple[Array, Array]:
    """Advantages along each seat's own decisions, and whether the rollout holds their outcome."""

    def back(later: Array, step: Step) -> tuple[Array, tuple[Array, Array]]:
        # For each seat: the λ-return from here on, and whether that is known.
        returns, is_known = jnp.where(step.done[:, None], jnp.array([0, 1])[:, None, None], later)
        returns += step.rewards
        is_mover = jax.nn.one_hot(step.state.current_player, step.rewards.shape[1])
        valid = (is_known * is_mover).sum(1)
        advantage = valid * ((returns * is_mover).sum(1) - step.value)
        own = jnp.stack([step.value + gae_lambda * advantage, jnp.ones_like(valid)])
        later = jnp.where(is_mover, own[..., None], jnp.stack([returns, is_known]))
        return later, (advantage, valid)

    return jax.lax.scan(back, jnp.zeros((2, *steps.rewards.shape[1:])), steps, reverse=True)[1]


@functools.partial(jax.jit, static_argnums=(0, 1))
def update(env: Env, config: Config, carry: Any, learning_rate: float) -> Any:
    params, opt_state, state, key = carry
    key, playing, shuffling = jax.random.split(key, 3)

    def play(state: State, key: Array) -> tuple[State, Step]:
        log_probs, value = network(params, state.observation)
        action = sample(log_probs, state.observation, key)
        log_prob = log_prob_of(action, log_probs, state.observation)
        after = jax.vmap(env.step)(state, action)
        # For brevity, a truncated game counts as one that has ended.
        outcome = after.rewards, after.terminated | after.truncated
        return after, Step(state.replace(observation=None), action, log_prob, value, *outcome)

    def loss(params: Params, step: Step, advantage: Array, valid: Array) -> Array:
        observation = jax.vmap(env.observe)(step.state)
        log_probs, value = network(params, observation)
        ratio = jnp.exp(log_prob_of(step.action, log_probs, observation) - step.log_prob)
        scaled = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        clipped = ratio.clip(1 - config.clip_coef, 1 + config.clip_coef)
        policy_loss = -jnp.minimum(ratio * scaled, clipped * scaled)
        value_loss = (value - step.value - advantage) ** 2
        entropy = -(jnp.exp(log_probs) * log_probs).sum(-1)
        return (valid * (policy_loss + value_loss - config.ent_coef * entropy)).mean()

    def learn(carry: Any, minibatch: Any) -> tuple[Any, None]:
        params, opt_state = carry
        direction, opt_state = OPTIMIZER.update(jax.grad(loss)(params, *minibatch), opt_state)
        return (optax.tree.add_scale(params, -learning_rate, direction), opt_state), None

    state, steps = jax.lax.scan(play, state, jax.random.split(playing, config.num_steps))
    order = jax.random.permutation(shuffling, steps.action.size).reshape(config.num_minibatches, -1)
    minibatches = jax.tree.map(
        lambda part: jax.lax.collapse(part, 0, 2)[order],
        (steps, *seat_gae(steps, config.gae_lambda)),
    )
    (params, opt_state), _ = jax.lax.scan(learn, (params, opt_state), minibatches)
    return params, opt_state, state, key


def run(config: Config) -> MatchResult:
    env = make(config.game, "moves", autoreset=True)
    key, dealing, starting = jax.random.split(jax.random.key(config.seed), 3)
    params = init_params(env, config.width, starting)
    state = jax.vmap(env.init)(jax.random.split(dealing, config.num_envs))
    carry, updates = (params, OPTIMIZER.init(params), state, key), 0
    deadline = time.monotonic() + config.seconds
    while (left := deadline - time.monotonic()) > 0:
        learning_rate = config.learning_rate * left / config.seconds
        carry, updates = (
            jax.block_until_ready(update(env, config, carry, learning_rate)),
            updates + 1,
        )
    print(f"trained for {updates * config.num_envs * config.num_steps:,} steps")

    def jax_ppo(state: State, key: Array) -> Array:
        return sample(network(carry[0], state.observation)[0], state.observation, key)

    policy = as_policy(jax_ppo, config.game, encoder="moves")
    return evaluate(config.game, policy, "heuristic", games=config.eval_games, seed=config.seed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in vars(Config()).items():
        parser.add_argument("--" + name.replace("_", "-"), type=type(default), default=default)
    print(run(Config(**vars(parser.parse_args()))))
