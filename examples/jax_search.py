"""Train a small Letter Grid network, then beat it with mctx. Needs the `jax` extra and mctx.

python examples/jax_search.py --weights net.safetensors
matrio evaluate letter_grid examples.jax_search:Search,weights=net.safetensors --against heuristic
"""

import argparse
import functools
from typing import Any

import jax
import jax.numpy as jnp
import mctx
import optax
from jax import Array
from safetensors.numpy import load_file, save_file

from matrio_env.baselines import MatchResult, evaluate
from matrio_env.wrappers.jax import JaxPolicy, State, as_policy, make

Params = dict[str, Array]
ENV = make("letter_grid")
PICKS, WIDTH, GAMES_AT_ONCE = 32, 64, 256
CANDIDATES, PRIOR_WEIGHT = 6, 0.05


def network(params: Params, state: State) -> tuple[Array, Array]:
    """Logits, and the value for the player to move."""
    hidden = jax.nn.relu(jax.nn.relu(state.observation @ params["first"]) @ params["second"])
    logits = jnp.where(state.legal_action_mask, hidden @ params["policy"], -1e9)
    return logits, jnp.tanh(hidden @ params["value"])[..., 0]


def train(key: Array, updates: int) -> Params:
    """Actor-critic by self-play. Every game has the same length, so a rollout is whole games."""
    shapes = {
        "first": (*ENV.observation_shape, WIDTH),
        "second": (WIDTH, WIDTH),
        "policy": (WIDTH, ENV.num_actions),
        "value": (WIDTH, 1),
    }
    key, *keys = jax.random.split(key, 1 + len(shapes))
    start = jax.nn.initializers.orthogonal(0.5)
    params = {name: start(own, shapes[name]) for name, own in zip(shapes, keys, strict=True)}
    optimizer = optax.adam(optax.linear_schedule(5e-3, 0, updates))

    def loss(params: Params, states: State, actions: Array, returns: Array) -> Array:
        logits, values = network(params, states)
        log_probs = jax.nn.log_softmax(logits)
        log_prob = jnp.take_along_axis(log_probs, actions[..., None], -1)[..., 0]
        entropy = -(jnp.exp(log_probs) * log_probs).sum(-1)
        errors = returns - values
        return (errors**2 - log_prob * jax.lax.stop_gradient(errors) - 0.02 * entropy).mean()

    def update(carry: Any, key: Array) -> tuple[Any, None]:
        params, opt_state = carry

        def play(state: State, key: Array) -> tuple[State, tuple[State, Array]]:
            actions = jax.random.categorical(key, network(params, state)[0])
            return jax.vmap(ENV.step)(state, actions), (state, actions)

        dealing, playing = jax.random.split(key)
        first = jax.vmap(ENV.init)(jax.random.split(dealing, GAMES_AT_ONCE))
        last, (states, actions) = jax.lax.scan(play, first, jax.random.split(playing, PICKS))
        returns = last.rewards[jnp.arange(GAMES_AT_ONCE), states.current_player]
        gradients = jax.grad(loss)(params, states, actions, returns)
        changes, opt_state = optimizer.update(gradients, opt_state)
        return (optax.apply_updates(params, changes), opt_state), None

    return jax.lax.scan(update, (params, optimizer.init(params)), jax.random.split(key, updates))[
        0
    ][0]


def rollout(params: Params, states: State) -> Array:
    """The reward that each mover has yet to get, if the network plays both sides from here."""

    def play(carry: tuple[State, Array]) -> tuple[State, Array]:
        after = jax.vmap(ENV.step)(carry[0], network(params, carry[0])[0].argmax(-1))
        return after, carry[1] + after.rewards

    start = states, jnp.zeros_like(states.rewards)
    _, rewards = jax.lax.while_loop(lambda carry: ~carry[0].terminated.all(), play, start)
    return rewards[jnp.arange(len(rewards)), states.current_player]


def expand(params: Params, key: Array, actions: Array, states: State) -> tuple[Any, State]:
    """mctx's recurrent function. A move is two picks, so the sign turns only with the mover."""
    after = jax.vmap(ENV.step)(states, actions)
    sign = jnp.where(after.current_player == states.current_player, 1.0, -1.0)
    output = mctx.RecurrentFnOutput(
        reward=after.rewards[jnp.arange(len(actions)), states.current_player],
        discount=sign * ~after.terminated,
        prior_logits=network(params, after)[0],
        value=rollout(params, after),
    )
    # The tree need not keep observations.
    return output, after.replace(observation=None)


def search(params: Params, worlds: int, simulations: int, state: State, key: Array) -> Array:
    """Grow a tree in each of several guesses at what is hidden, and take the best on average."""
    guessing, searching = jax.random.split(key)
    states = jax.vmap(ENV.resample, (None, 0))(state, jax.random.split(guessing, worlds))
    logits, values = network(params, states)
    root = mctx.RootFnOutput(
        prior_logits=logits, value=values, embedding=states.replace(observation=None)
    )
    # Without Gumbel noise, every tree tries the same actions: the network's likeliest.
    found = mctx.gumbel_muzero_policy(
        *(params, searching, root, expand, simulations, ~states.legal_action_mask),
        max_num_considered_actions=CANDIDATES,
        gumbel_scale=0.0,
    ).search_tree.summary()
    scores = found.qvalues.mean(axis=0) + PRIOR_WEIGHT * logits[0]
    return jnp.where(found.visit_counts.all(axis=0), scores, -jnp.inf).argmax()


class Search(JaxPolicy):
    def __init__(
        self, game: str, seed: int | None, weights: str, worlds: int = 12, simulations: int = 8
    ) -> None:
        guided = functools.partial(search, load_file(weights), worlds, simulations)
        super().__init__(guided, game, seed)
        self.name = "mctx"


def run(weights: str, updates: int, games: int) -> MatchResult:
    params = train(jax.random.key(0), updates)
    save_file(jax.device_get(params), weights)

    # Like the search, it takes its best action, so that only the search makes a difference.
    def network_alone(state: State, key: Array) -> Array:
        return network(params, state)[0].argmax()

    rival = as_policy(network_alone, "letter_grid")
    return evaluate("letter_grid", Search("letter_grid", 0, weights), rival, games=games, seed=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--weights", required=True, help="where to save the network")
    parser.add_argument("--updates", type=int, default=150)
    parser.add_argument("--games", type=int, default=400, help="against the network alone")
    print(run(**vars(parser.parse_args())))
