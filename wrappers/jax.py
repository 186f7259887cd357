"""The games as pure JAX functions, with Pgx's interface. It needs the `jax` extra.

Each function is one callback into the compiled rules, on the host, for a whole `vmap`.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

import numpy as np
from gymnasium import spaces

from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.functions import FunctionPolicy
from matrio_env.baselines.policies.turns import Turns
from matrio_env.core.errors import InputError, brief, needing_extra, true_or_false, whole_number
from matrio_env.encoders import Encoder, Encoding, encoding_of
from matrio_env.envs.aec import GameEnv
from matrio_env.envs.batch import GameBatch
from matrio_env.envs.sealed import Outputs, SealedGames
from matrio_env.games.variant import Variant

with needing_extra("jax"):
    import jax
    import jax.numpy as jnp
    from jax import Array, ShapeDtypeStruct
    from jax.experimental.buffer_callback import buffer_callback
    from jax.typing import ArrayLike

__all__ = ["Env", "JaxPolicy", "State", "as_policy", "make"]

# A policy's function is compiled for one decision and for so many, and for no other number.
_DECISIONS_AT_ONCE = 32
Method = TypeVar("Method", bound=Callable[..., Any])


def _compiled(method: Method) -> Method:
    return cast(Method, jax.jit(method, static_argnums=0))


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class State:
    """A pytree with Pgx's fields. `_game` holds everything, what is hidden too."""

    current_player: Array
    observation: Any
    rewards: Array
    terminated: Array
    truncated: Array
    legal_action_mask: Array
    _step_count: Array
    _game: Array
    _variant: Variant = dataclasses.field(metadata={"static": True})

    @property
    def env_id(self) -> str:
        return self._variant.game.id

    def replace(self, **fields: Any) -> Self:
        return dataclasses.replace(self, **fields)


def make(
    game: str, encoder: str | Encoder = "flat", *, autoreset: bool = False, **options: Any
) -> "Env":
    """With `autoreset`, `step` deals the next game as Pgx's `auto_reset` would, but faster."""
    variant = Variant(game, options, ("encoder", "autoreset"))
    return Env(encoding_of(encoder, variant), true_or_false("autoreset", autoreset))


@dataclasses.dataclass(frozen=True)
class Env:
    """Build it with `make`."""

    encoding: Encoding
    autoreset: bool = False

    @property
    def id(self) -> str:
        return self.encoding.variant.game.id

    @property
    def num_players(self) -> int:
        return self.encoding.variant.game.players

    @property
    def num_actions(self) -> int:
        return len(self.encoding.variant.game.actions)

    @property
    def observation_shape(self) -> Any:
        """A tuple, or a dict of them."""
        return jax.tree.map(lambda part: part.shape, _shapes_in(self.encoding.space))

    def init(self, key: Array) -> State:
        """The game that an AEC env deals for `seed`, if `key` is `jax.random.key(seed)`."""
        return self._init(_words_of(key))

    def step(self, state: State, action: ArrayLike, key: Array | None = None) -> State:
        """An illegal action forfeits. `key` is ignored, since a game carries its own dice."""
        return self._step(self._checked(state), _whole_numbers("An action", action))

    def observe(self, state: State, player_id: ArrayLike | None = None) -> Any:
        """What a player knows: by default, the one to move."""
        return self._observe(self._checked(state), self._player(state, player_id))

    def resample(self, state: State, key: Array, player_id: ArrayLike | None = None) -> State:
        """A game that the player cannot tell from this one, with all that is hidden redrawn."""
        return self._resample(self._checked(state), self._player(state, player_id), _words_of(key))

    def to_batch(self, state: State) -> GameBatch:
        """Copies of the games in a state of any shape, in row-major order. Not under `jit`."""
        games = np.asarray(self._checked(state)._game)
        return self._games.to_batch(games.reshape(-1, games.shape[-1]))

    def to_env(self, state: State, **settings: Any) -> GameEnv:
        """An AEC env with a copy of one game. `settings` are `matrio_env.make`'s."""
        if len(batch := self.to_batch(state)) != 1:
            raise InputError(f"to_env takes one game, not {len(batch)}. Use to_batch.")
        return batch.env(0, **settings)

    def from_batch(self, batch: GameBatch) -> State:
        """A state with a row for each game. `GameBatch.from_envs` makes a batch of AEC envs."""
        if not isinstance(batch, GameBatch):
            raise InputError(f"from_batch needs a batch, not {brief(batch)}.")
        return self._describe(jnp.asarray(self._games.from_batch(batch)))

    @functools.cached_property
    def _games(self) -> SealedGames:
        return SealedGames(self.encoding, self.autoreset)

    def __reduce__(self) -> tuple[Any, ...]:
        return Env, (self.encoding, self.autoreset)

    @_compiled
    def _init(self, words: Array) -> State:
        return self._state(self._games.deal, words.shape[:-1], words)

    @_compiled
    def _describe(self, games: Array) -> State:
        return self._state(self._games.describe, games.shape[:-1], games)

    @_compiled
    def _step(self, state: State, action: Array) -> State:
        games, count = state._game, state._step_count
        leading = games.shape[:-1]
        # The flags are the caller's to set, as a time limit does. With autoreset they are history.
        held = (state.terminated | state.truncated) & (not self.autoreset)
        arguments = games, jnp.broadcast_to(action, leading), jnp.broadcast_to(held, leading)
        after = self._state(self._games.step, leading, *arguments)
        if self.autoreset:
            return after.replace(_step_count=(count + 1) * ~(after.terminated | after.truncated))
        return after.replace(
            terminated=after.terminated | state.terminated,
            truncated=after.truncated | state.truncated,
            _step_count=count + ~held,
        )

    @_compiled
    def _observe(self, state: State, player: Array) -> Any:
        games, shapes = state._game, _shapes_in(self.encoding.space)
        leading = games.shape[:-1]
        return _on_host(
            self._games.observe, shapes, leading, games, jnp.broadcast_to(player, leading)
        )

    @_compiled
    def _resample(self, state: State, player: Array, words: Array) -> State:
        games = state._game
        leading = games.shape[:-1]
        arguments = jnp.broadcast_to(player, leading), jnp.broadcast_to(words, (*leading, 2))
        after = self._state(self._games.resample, leading, games, *arguments)
        return state.replace(
            observation=after.observation,
            legal_action_mask=after.legal_action_mask,
            _game=after._game,
        )

    def _state(self, write: Callable[..., None], leading: tuple[int, ...], *inputs: Array) -> State:
        flag = ShapeDtypeStruct((), np.bool_)
        shapes: Any = (
            ShapeDtypeStruct((self._games.size,), np.uint8),
            _shapes_in(self.encoding.space),
            ShapeDtypeStruct((self.num_actions,), np.bool_),
            ShapeDtypeStruct((), np.int32),
            ShapeDtypeStruct((self.num_players,), np.float32),
            flag,
            flag,
        )
        games, observation, mask, player, *outcome = _on_host(
            write, Outputs(*shapes), leading, *inputs
        )
        rewards, terminated, truncated = outcome
        count, variant = jnp.zeros(leading, np.int32), self.encoding.variant
        return State(
            player, observation, rewards, terminated, truncated, mask, count, games, variant
        )

    def _checked(self, state: State) -> State:
        """Without its observation, which is never read, and may have been dropped or altered."""
        if not isinstance(state, State):
            raise InputError(f"Expected a state from `init` or `step`, not {brief(state)}.")
        variant, games, size = state._variant, state._game, self._games.size
        if variant != self.encoding.variant:
            raise InputError(f"That is a state of {variant}, not {self.encoding.variant}.")
        if games.shape[-1:] != (size,) or games.dtype != np.uint8:
            raise InputError(f"A game is {size} bytes, not {games.dtype}{list(games.shape)}.")
        return state.replace(observation=None)

    def _player(self, state: State, player: ArrayLike | None) -> Array:
        if isinstance(player, int):
            whole_number("player_id", player, 0, self.num_players - 1)
        return _whole_numbers("A player", state.current_player if player is None else player)


def _shapes_in(space: spaces.Space[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _shapes_in(part) for key, part in space.items()}
    return ShapeDtypeStruct(space.shape, jax.dtypes.canonicalize_dtype(space.dtype))


def _whole_numbers(what: str, given: ArrayLike) -> Array:
    if not jnp.issubdtype((numbers := jnp.asarray(given)).dtype, jnp.integer):
        raise InputError(f"{what} is a whole number, not {numbers.dtype}.")
    return numbers


def _words_of(key: Array) -> Array:
    return jax.random.key_data(key)[..., :2]


def _on_host(
    write: Callable[..., None], shapes: Any, leading: tuple[int, ...], *inputs: Array
) -> Any:
    """Have `write(outputs, *inputs)` fill in NumPy arrays that have a row for each game.

    `shapes` are those of one game's outputs. The inputs all begin with the `leading` axes, and
    each `vmap` adds one more.
    """
    rows = [ShapeDtypeStruct(each.shape[len(leading) :], each.dtype) for each in inputs]

    def in_rows(array: Any, row: ShapeDtypeStruct) -> np.ndarray:
        return np.asarray(array).reshape(-1, *row.shape)

    def in_place(_: Any, outputs: Any, *arrays: Any) -> None:
        write(jax.tree.map(in_rows, outputs, shapes), *map(in_rows, arrays, rows))

    def by_copy(*arrays: Any) -> Any:
        axes = arrays[0].shape[: arrays[0].ndim - rows[0].ndim]
        outputs = jax.tree.map(lambda row: np.empty((*axes, *row.shape), row.dtype), shapes)
        in_place(None, outputs, *arrays)
        return outputs

    # Numba compiles now, and not on one of XLA's threads. Like XLA's, these are read-only.
    by_copy(*(np.broadcast_to(np.zeros(row.shape, row.dtype), (1, *row.shape)) for row in rows))
    results = jax.tree.map(lambda row: ShapeDtypeStruct((*leading, *row.shape), row.dtype), shapes)
    return jax.lax.platform_dependent(
        *inputs,
        cpu=buffer_callback(in_place, results, vmap_method="broadcast_all"),
        # An accelerator's buffers are out of NumPy's reach.
        default=functools.partial(jax.pure_callback, by_copy, results, vmap_method="broadcast_all"),
    )


def as_policy(function: Callable[[State, Array], Array], game: str, **settings: Any) -> Policy:
    """A `JaxPolicy`. `settings` are `encoder`, `mode` and `seed`."""
    return JaxPolicy(function, game, **settings)


class JaxPolicy(FunctionPolicy):
    """`function(state, key)` gives one decision's action, or a probability for each action.

    The state is resampled first, so that a search cannot read the real cards.
    """

    needs_warm_up = True

    def __init__(
        self,
        function: Callable[[State, Array], Array],
        game: str,
        seed: int | None = None,
        **settings: Any,
    ) -> None:
        if not callable(function):
            raise InputError(f"Expected a function of a state and a key, not {brief(function)}.")
        super().__init__(function, game, seed, batched=True, **settings)

    def _answer_all(self, turns: Turns) -> np.ndarray:
        env, size = Env(self.encoding_for(turns.variant)), len(turns)
        games = env._games.from_batch(turns.imagine(1))
        seeds = (turns.uniform() * 2**32).astype(np.uint32)
        chunk = 1 if size == 1 else _DECISIONS_AT_ONCE
        chunks = np.arange(size + -size % chunk).reshape(-1, chunk) % size
        answers = [_answers(self._function, env, games[rows], seeds[rows]) for rows in chunks]
        return np.concatenate(answers)[:size]


@functools.partial(jax.jit, static_argnums=(0, 1))
def _answers(function: Any, env: Env, games: Array, seeds: Array) -> Any:
    return jax.vmap(function)(env._describe(games), jax.vmap(jax.random.key)(seeds))
