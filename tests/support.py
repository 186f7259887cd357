"""What the tests share: the variants to cover, and ways to play and compare games."""

import dataclasses
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import matrio_env
from matrio_env.baselines import load_policy
from matrio_env.baselines.network.layers import input_sizes, layer_shapes
from matrio_env.baselines.network.policy import SHIPPED, NetworkPolicy, has_pretrained
from matrio_env.baselines.network.weights import Weights
from matrio_env.compiler.jit import kernel
from matrio_env.core import verbs
from matrio_env.core.chance import seeds_for
from matrio_env.encoders import encoding_of
from matrio_env.games import find_game
from matrio_env.games.variant import Variant

ROOT = Path(__file__).parent.parent
GAMES = matrio_env.game_names()
STYLES = ("random", "heuristic")

# Every registered game is tested with its defaults, and with the option sets listed here.
EXTRA_OPTIONS = {
    "matrio": [{"lead_two_of_clubs": True}],
    "letter_grid": [{"rounds": 3, "inventory_size": 7}],
    "conquest": [
        {"max_cycles": 3},
        {"max_cycles": 2, "factions": "pick", "architect_plans_ahead": True},
    ],
}
# For games that are long by default: options under which random play is soon truncated.
TRUNCATING_OPTIONS = {"conquest": {"max_cycles": 2}}
GAMES_WITH_KNOCKOUTS = [game for game in ("matrio", "conquest") if game in GAMES]
# These last 10 and 14 picks, have no deal, and hide only the labels and a picked card.
SMALL_GAMES = ("letter_grid_tiny", "letter_grid_small")
GAMES_WITH_CHANCE = [game for game in GAMES if game not in SMALL_GAMES]
GAMES_WITH_AGENTS = [game for game in GAMES if has_pretrained(game)]
# The costliest tests leave out letter_grid_small, since letter_grid_tiny runs the same code.
DISTINCT_GAMES = [game for game in GAMES if game != "letter_grid_small"]

VARIANTS = [(game, options) for game in GAMES for options in ({}, *EXTRA_OPTIONS.get(game, ()))]
SHORT_VARIANTS = [
    (game, options) for game, options in VARIANTS if options or game not in TRUNCATING_OPTIONS
]


def _over(variants):
    ids = [
        "-".join([game, *(f"{name}={value}" for name, value in options.items())])
        for game, options in variants
    ]
    return pytest.mark.parametrize(("game", "options"), variants, ids=ids)


every_game = pytest.mark.parametrize("game", GAMES)
every_game_with_chance = pytest.mark.parametrize("game", GAMES_WITH_CHANCE)
every_distinct_game = pytest.mark.parametrize("game", DISTINCT_GAMES)
every_game_with_an_agent = pytest.mark.parametrize("game", GAMES_WITH_AGENTS)
every_style = pytest.mark.parametrize("style", STYLES)
every_variant = _over(VARIANTS)
every_short_variant = _over(SHORT_VARIANTS)
every_truncating_variant = _over([pair for pair in TRUNCATING_OPTIONS.items() if pair[0] in GAMES])


def every_game_and(*policies):
    """Each game with each of these policies that it has."""
    pairs = [(game, policy) for game in GAMES for policy in policies]
    trained = (*SHIPPED, "master")
    return pytest.mark.parametrize(
        ("game", "policy"),
        [(g, p) for g, p in pairs if g in GAMES_WITH_AGENTS or not p.startswith(trained)],
    )


def untrained(game, encoder="actions", weights_seed=0, **settings):
    """Our network with seeded weights, for a game that ships none."""
    generator = np.random.default_rng(weights_seed)
    tensors = {}
    for layer, shape in layer_shapes(
        *input_sizes(encoding_of(encoder, Variant(game, {}))), 8, 8
    ).items():
        tensors[f"{layer}.weight"] = generator.normal(0, 0.4, shape).astype(np.float32)
        tensors[f"{layer}.bias"] = generator.normal(0, 0.1, shape[0]).astype(np.float32)
    return NetworkPolicy(Weights(tensors, {"encoder": encoder}), game, **settings)


class BlockSums(matrio_env.Encoder):
    """A user's encoder: one number for each block."""

    def space(self, layout):
        return spaces.Box(-1e4, 1e4, (len(layout.blocks),))

    def encode(self, blocks):
        sums = [block.reshape(len(block), -1).sum(axis=1) for block in blocks.values()]
        return np.stack(sums, axis=1)


every_encoder = pytest.mark.parametrize(
    ("game", "encoder"),
    [
        pytest.param(game, BlockSums() if name == "custom" else name, id=f"{game}-{name}")
        for game in GAMES
        for name in (
            "flat",
            "compact",
            "dict",
            "planes",
            "history",
            "moves",
            "features",
            "actions",
            "candidates",
            "detailed",
            "custom",
        )
        if name != "history" or find_game(game).history
    ],
)


def short(game):
    """Options under which a whole game is quick."""
    return TRUNCATING_OPTIONS.get(game, {})


def dealt(game, seed=0, position=None, **options):
    env = matrio_env.make(game, render_mode="ansi", **options)
    env.reset(seed=seed, options=position)
    return env


def seed_of(seed, env):
    """The seed of one env of many that were given `seed`."""
    return int(seeds_for(seed, env + 1)[env])


def take(env, *names):
    """Take the named actions in turn."""
    for name in names:
        env.step(env.parse_action(name))


def legal_names(env):
    mask = env.observe(env.agent_selection)["action_mask"]
    return {env.action_name(action) for action in np.flatnonzero(mask)}


def is_done(env):
    """Whether the selected agent's only action is None."""
    return env.terminations[env.agent_selection] or env.truncations[env.agent_selection]


def playing(env, style="random", seed=0):
    """Play until no agent is left, yielding each action just before it is taken."""
    policy = load_policy(style, game=env.game, seed=seed)
    while env.agents:
        action = None if is_done(env) else policy.act(env)
        yield action
        env.step(action)


def play_to_the_end(env, style="random", seed=0):
    """Play until the game is over, and stop before any agent's closing None."""
    for _ in playing(env, style, seed):
        if all(env.terminations.values()) or any(env.truncations.values()):
            break
    return env


def positions(env, count, style="random", seed=0):
    """Play `env`, pausing at the start, at the end and at about `count` places between."""
    actions = list(playing(env.clone(), style, seed))
    end = max(index for index, action in enumerate(actions) if action is not None) + 1
    generator = np.random.default_rng(seed)
    # Openings have phases of their own, which an even spread over a long game would miss.
    early = generator.integers(min(end, 40), size=count // 3)
    pauses = {0, end, *early.tolist(), *generator.integers(end, size=count - len(early)).tolist()}
    for index, action in enumerate(actions[: end + 1]):
        if index in pauses:
            yield env
        if index < end:
            env.step(action)


def frozen(value):
    """A deep copy of `value` that `==` compares exactly, arrays included."""
    if isinstance(value, np.ndarray | np.generic):
        return str(value.dtype), value.shape, value.tobytes()
    if dataclasses.is_dataclass(value):
        return [frozen(getattr(value, field.name)) for field in dataclasses.fields(value)]
    if isinstance(value, dict):
        return {key: frozen(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [frozen(entry) for entry in value]
    return value


def snapshot(env):
    """All that the public API shows of an env."""
    flags = [env.agents, env.agent_selection, env.rewards, env.terminations, env.truncations]
    last = env.last() if env.agents else None
    return frozen([env.view(), env.state(), env.infos, flags, last])


def future(env, steps=60, seed=0):
    """What comes of playing on at random. `env` is played."""
    seen = [
        (action, frozen(env.last()))
        for _, action in zip(range(steps), playing(env, "random", seed), strict=False)
    ]
    return seen, snapshot(env)


def audit(env_or_batch):
    """Raise AssertionError if a game breaks one of its own invariants."""
    _audit_all(env_or_batch.raw_states())


@kernel
def _audit_all(states):
    for index in range(len(states)):
        verbs.audit(states[index])


def run_python(*arguments, **environment):
    """Run Python in the project's root, with extra environment variables."""
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=ROOT,
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        check=False,
    )
