"""The PettingZoo adapter, for every game."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from matrio_env.compiler.bits import has
from matrio_env.compiler.jit import atomic_kernel
from matrio_env.core import engine
from matrio_env.core.chance import checked_seed
from matrio_env.core.errors import (
    IllegalActionError,
    InputError,
    ResetNeededError,
    as_integer,
    brief,
    true_or_false,
    unknown,
    whole_number,
)
from matrio_env.core.game import Options, View
from matrio_env.core.layout import Layout
from matrio_env.core.options import ON_ILLEGAL
from matrio_env.core.state import FINISHED, RUNNING, TRUNCATED, is_legal
from matrio_env.core.verbs import observe
from matrio_env.drawing.rendering import Renderer, picture_of, render_metadata
from matrio_env.encoders import Encoder, Encoding, encoding_of, select, shared
from matrio_env.encoders.custom import Custom
from matrio_env.encoders.truth import GlobalState, Hidden
from matrio_env.envs.histories import History
from matrio_env.envs.memories import Memories
from matrio_env.games.variant import Variant, legal_actions

if TYPE_CHECKING:
    from matrio_env.drawing.pictures import Picture

__all__ = ["GameEnv"]

_ILLEGAL, _EVENTFUL = -1, -2
_OWN_OPTIONS = (
    "render_mode",
    "render_agent",
    "encoder",
    "on_illegal",
    "leave_when_out",
    "mask_in_info",
)
_ONLY_ROW = np.zeros(1, np.int64)
# PettingZoo's api_test and parallel_api_test require every env to take these.
_API_TEST_OPTIONS = {"options": 1}
# What `clone` does with each attribute. Any other, such as a subclass's, is deep-copied.
_SHARED = (
    *("_variant", "_encoding", "_on_illegal", "_leave_when_out", "_mask_in_info", "_seats"),
    *("_render_agent", "_action_count", "_direct_row", "_dealt", "_quiet", "_paid", "_samplers"),
    *("_renderer", "agent_selection"),
)
_COPIED = (
    "possible_agents",
    "agents",
    "rewards",
    "_cumulative_rewards",
    "terminations",
    "truncations",
)
_REBUILT = ("_states", "_history", "_played", "_memories", "infos", "metadata")
_LEFT_FOR_LATER = ("observation_spaces", "action_spaces", "state_space")
_KNOWN = frozenset((*_SHARED, *_COPIED, *_REBUILT, *_LEFT_FOR_LATER))


class GameEnv(AECEnv[str, dict[str, Any], Any]):
    """One game at a time, one pick per step. Build it with `matrio_env.make`.

    Only kernels that keep the GIL touch its state, so another thread never sees half a move.
    """

    def __init__(
        self,
        game: str,
        render_mode: str | None = None,
        encoder: str | Encoder | Encoding = "flat",
        *,
        on_illegal: str = "raise",
        leave_when_out: bool = False,
        mask_in_info: bool = False,
        render_agent: str | None = None,
        **options: Any,
    ) -> None:
        self._variant = Variant(game, options, _OWN_OPTIONS)
        self._encoding = encoding_of(encoder, self._variant)
        self._on_illegal: str = ON_ILLEGAL.check(on_illegal)
        self._leave_when_out = true_or_false("leave_when_out", leave_when_out)
        self._mask_in_info = true_or_false("mask_in_info", mask_in_info)
        self._renderer = Renderer(render_mode)

        rules = self._variant.game
        self.metadata = {"name": rules.id, **render_metadata(), "is_parallelizable": False}
        self.possible_agents = [f"player_{seat}" for seat in range(rules.players)]
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self.render_agent = render_agent
        self._action_count = len(rules.actions)
        self._direct_row = self._encoding.direct_row
        self._states = self._variant.new_states(1)
        self.agents = []
        self._dealt = False
        # While this holds, a step needs no bookkeeping unless it knocks someone out or ends play.
        self._quiet = False
        self._memories: Memories | None = None
        self._samplers: dict[str, Any] = {}

    @property
    def variant(self) -> Variant:
        return self._variant

    @property
    def game(self) -> str:
        return self._variant.name

    @property
    def options(self) -> dict[str, Any]:
        """The game's options and `reward`, with defaults filled in."""
        return self._variant.options

    @property
    def on_illegal(self) -> str:
        return self._on_illegal

    @property
    def render_mode(self) -> str | None:
        return self._renderer.mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self._renderer = self._renderer.in_mode(mode)
        # A step in `human` mode has to draw.
        self._quiet = self._quiet and mode != "human"

    @property
    def render_agent(self) -> str | None:
        return self._render_agent

    @render_agent.setter
    def render_agent(self, agent: str | None) -> None:
        if agent is not None:
            self.seat_of(agent)
        self._render_agent = agent

    @property
    def encoding(self) -> Encoding:
        return self._encoding

    @property
    def layout(self) -> Layout:
        """The name, slice and shape of each block that the encoder is built from."""
        return self._encoding.layout

    @property
    def position(self) -> Options | None:
        """What `reset` staged: {} for a plain deal, and None for a game that no deal leads to."""
        self._require_game()
        return copy.deepcopy(self._history.position)

    @property
    def actions_taken(self) -> list[int]:
        self._require_game()
        return self._played.tolist()

    @property
    def memories(self) -> Memories:
        """What policies remember of this game."""
        if self._memories is None:
            self._memories = Memories(1, len(self._seats))
        return self._memories

    @cached_property
    def observation_spaces(self) -> dict[str, spaces.Space[Any]]:  # type: ignore[override]
        mask = spaces.Box(0, 1, (self._action_count,), np.int8)
        space = spaces.Dict({"observation": self._encoding.space, "action_mask": mask})
        return {agent: copy.deepcopy(space) for agent in self._seats}

    @cached_property
    def action_spaces(self) -> dict[str, spaces.Space[Any]]:  # type: ignore[override]
        made: dict[str, Any] = {agent: spaces.Discrete(self._action_count) for agent in self._seats}
        for agent, sampler in self._samplers.items():
            made[agent].np_random.bit_generator.state = sampler
        return made

    @cached_property
    def state_space(self) -> spaces.Box:
        return copy.deepcopy(shared(GlobalState, self._variant).space)

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        self.seat_of(agent)
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        self.seat_of(agent)
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Options | None = None) -> None:
        """Deal a game. `options` may set a deal or a position."""
        is_probe = isinstance(options, dict) and options == _API_TEST_OPTIONS
        position = self._variant.position(None if is_probe else options)
        # A refused position must leave the game in progress as it was.
        states = self._variant.states_from(self._states.tobytes())
        engine.start_one(states, np.uint64(checked_seed(seed)), seed is None and self._dealt)
        self._variant.stage(states, position)
        self._begin(states, copy.deepcopy(position) if position else {})

    def _go_on_from(self, states: np.ndarray, memories: Memories) -> None:
        """Take over a copy of one game of a batch, which keeps none of its picks."""
        self._begin(states, None)
        self._history.lost_for = frozenset(self._seats.values())
        self._memories = memories or None

    def _begin(self, states: np.ndarray, position: Options | None) -> None:
        self._states, self._dealt, self._memories = states, True, None
        self._follow(History(self._variant, states, position))
        self.agents = list(self._seats)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._paid = [0.0] * len(self._seats)
        # Those who are out of a staged position were paid before it.
        self._collect_rewards()
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._update_agents()

    def _follow(self, history: History) -> None:
        self._history, self._played = history, history.actions

    def step(self, action: Any) -> None:
        if not self._quiet:
            self._require_game()
            if not self.agents:
                raise ResetNeededError("The game is over. Call reset() to start another.")
            if self.terminations[self.agent_selection] or self.truncations[self.agent_selection]:
                self._dismiss(action)
                return
        number = action if type(action) is int else as_integer(action)
        if number is None:
            raise self._variant.refusal(self._states[0], action)
        mover = _step(self._states, number) if 0 <= number < self._action_count else _ILLEGAL
        if self._memories is not None and mover != _ILLEGAL:
            self._memories.commit()
        if mover >= 0 and self._quiet:
            self._played.append(number)
            self.agent_selection = self.possible_agents[mover]
            return
        if mover != _ILLEGAL:
            self._played.append(number)
            self._settle_step()
        elif self._on_illegal == "forfeit":
            self.forfeit()
        else:
            raise self._variant.refusal(self._states[0], number)

    def forfeit(self) -> None:
        """End the game as the mover's loss, as an illegal action can."""
        if not self.legal_actions():
            raise ResetNeededError("The game is over. Call reset() to start another.")
        _forfeit(self._states)
        self._settle_step()

    def _settle_step(self) -> None:
        self._cumulative_rewards[self.agent_selection] = 0.0
        self._collect_rewards()
        self._accumulate_rewards()
        self._update_agents()

    def observe(self, agent: str) -> dict[str, Any]:
        if not (self._quiet and type(agent) is str and agent in self._seats):
            self.seat_of(agent)
            self._require_game()
        seat = self._seats[agent]
        observation = np.empty(*self._direct_row)
        mask = np.empty(self._action_count, np.int8)
        _look(self._states, seat, observation, mask)
        if not self._direct_row[0]:
            observation = select(self._encoding.of(*self._observer(agent)), 0)
        # The mover keeps its mask while others leave: PettingZoo's converter reads it then.
        if not self._quiet and (self.terminations.get(agent, True) or self.truncations[agent]):
            mask[:] = 0
        return {"observation": observation, "action_mask": mask}

    def last(self, observe: bool = True) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self.agents:
            raise ResetNeededError("There is no game in progress. Call reset() to start one.")
        agent = self.agent_selection
        return (
            self.observe(agent) if observe else None,
            self._cumulative_rewards[agent],
            self.terminations[agent],
            self.truncations[agent],
            self.infos[agent],
        )

    def agent_iter(self, max_iter: int = 2**63) -> Iterator[str]:  # type: ignore[override]
        self._require_game()
        return self._selections(max_iter)

    def _selections(self, limit: int) -> Iterator[str]:
        while self.agents and limit > 0:
            limit -= 1
            yield self.agent_selection

    def state(self) -> np.ndarray:
        """Every seat's flat observation, then what no seat can see. For centralised critics."""
        vector: np.ndarray = shared(GlobalState, self._variant).of(*self._observer("player_0"))[0]
        return vector

    def hidden(self, agent: str | None = None) -> dict[str, np.ndarray]:
        """The truth of what `agent`, or else the selected one, cannot see. For training targets."""
        self._require_game()
        observer = self._observer(self.agent_selection if agent is None else agent)
        blocks: dict[str, np.ndarray] = select(shared(Hidden, self._variant).of(*observer), 0)
        return blocks

    def information_state(self, agent: str) -> bytes:
        """Equal in two envs exactly when all that `agent` has seen and done is."""
        self._require_game()
        return self._history.information_state(self.raw_states(), self.seat_of(agent))

    def raw_states(self) -> np.ndarray:
        """A copy of the game's own record, with all that is hidden, in an array of one."""
        self._require_game()
        return self._variant.states_from(self._states.tobytes())

    def view(self, agent: str | None = None) -> View:
        """What `agent` knows, as a plain dict that JSON can hold. None sees everything."""
        self._require_game()
        seat = None if agent is None else self.seat_of(agent)
        return self._variant.game.view(self._states[0], seat)

    def legal_actions(self) -> list[int]:
        """The actions that the agent to move may take."""
        self._require_game()
        return legal_actions(self._states[0])

    def action_name(self, action: int) -> str:
        return self._variant.game.actions[whole_number("action", action, 0, self._action_count - 1)]

    def parse_action(self, name: str) -> int:
        """The action of that name, whatever its case, spaces or suit symbols; T stands for 10."""
        return self._variant.game.actions.parse(name)

    def clone(self) -> Self:
        """The same position with the same future, sharing nothing that can change."""
        if not self._dealt or isinstance(self._encoding, Custom) or self._mask_in_info:
            return copy.deepcopy(self)
        own = vars(self)
        twin: Self = object.__new__(type(self))
        twin.__dict__ = theirs = own.copy()
        for name in _COPIED:
            theirs[name] = own[name].copy()
        if not _KNOWN.issuperset(own):
            theirs |= copy.deepcopy({name: own[name] for name in own.keys() - _KNOWN})
        # Spaces are slow to copy, so they are made when asked for, with their generators' states.
        for name in _LEFT_FOR_LATER:
            theirs.pop(name, None)
        if "action_spaces" in own:
            sampling = self.action_spaces.items()
            twin._samplers = {agent: each.np_random.bit_generator.state for agent, each in sampling}
        twin._states = self._variant.states_from(self._states.tobytes())
        twin._follow(self._history.copy())
        twin._memories = self._memories.take(_ONLY_ROW) if self._memories else None
        if self._renderer.mode == "human":  # the one mode that holds a window
            twin._renderer = Renderer("human")
        twin.infos = {agent: info.copy() for agent, info in self.infos.items()}
        twin.metadata = {**self.metadata, "render_modes": [*self.metadata["render_modes"]]}
        return twin

    def resample_hidden(self, agent: str, seed: int | None = None) -> Self:
        """A new env that `agent` cannot tell from this one, with new future chance."""
        self._require_game()
        seat, seed = self.seat_of(agent), checked_seed(seed)
        other: Self = self.clone()
        _redraw_hidden(other._states, seat, np.uint64(seed))
        other._follow(self._history.known_to(seat, other._states))
        other.memories.keep_only(np.array([seat]))
        other._update_infos()
        return other

    def render(self, agent: str | None = None) -> Any:
        """The table in this env's `render_mode`, as `agent` or else `render_agent` sees it."""
        return self._renderer.render(self._variant.game, self._shown_view(agent))

    def picture(self, agent: str | None = None) -> "Picture":
        """The same as a picture, in any render mode. With neither agent, it shows everything."""
        return picture_of(self._variant.game, self._shown_view(agent))

    def _shown_view(self, agent: str | None) -> View:
        return self.view(self._render_agent if agent is None else agent)

    def _repr_svg_(self) -> str | None:
        return self.picture().to_svg() if self._dealt else None

    def close(self) -> None:
        self._renderer.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_states": self._states.tobytes()}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self.__dict__.update(saved)
        self._states = self._variant.states_from(saved["_states"])

    def _observer(self, agent: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The states, seats and rows that encoders take."""
        return self.raw_states(), np.array([self.seat_of(agent)]), _ONLY_ROW

    def _require_game(self) -> None:
        if not self._dealt:
            raise ResetNeededError("No game has been dealt. Call reset() first.")

    def seat_of(self, agent: object) -> int:
        if not isinstance(agent, str) or agent not in self._seats:
            raise unknown("agent", agent, self._seats)
        return self._seats[agent]

    def _collect_rewards(self) -> None:
        payoffs = np.empty(len(self._seats))
        _write_payoffs(self._states, payoffs)
        due = (payoffs - self._paid).tolist()
        self.rewards = {agent: due[self._seats[agent]] for agent in self.agents}
        self._paid = payoffs.tolist()

    def _update_agents(self) -> None:
        """Bring flags, infos and the selection up to date with the game."""
        state = self._states[0]
        status, out = int(state["status"]), int(state["out"])
        leaving = out if self._leave_when_out or status == TRUNCATED else 0
        self.terminations = {
            agent: status == FINISHED or has(leaving, self._seats[agent]) for agent in self.agents
        }
        self.truncations = dict.fromkeys(self.agents, status == TRUNCATED)
        done = [agent for agent in self.agents if self.terminations[agent] or status != RUNNING]
        self.agent_selection = done[0] if done else self.possible_agents[state["player"]]
        is_watched = self.render_mode == "human"
        self._quiet = not (done or self._mask_in_info or is_watched or any(self.rewards.values()))
        self._update_infos()
        if is_watched:
            self.render()

    def _update_infos(self) -> None:
        state = self._states[0]
        out, forfeited = int(state["out"]), int(state["forfeited"])
        self.infos = {}
        for agent in self.agents:
            seat = self._seats[agent]
            self.infos[agent] = {"out": has(out, seat), "forfeit": has(forfeited, seat)}
            if self._mask_in_info:
                self.infos[agent]["action_mask"] = self.observe(agent)["action_mask"]

    def _dismiss(self, action: Any) -> None:
        """Take the last step of an agent that is done."""
        agent = self.agent_selection
        if action is not None:
            raise IllegalActionError(
                f"{agent} is done, so its only action is None, not {brief(action)}."
            )
        self.agents.remove(agent)
        del self._cumulative_rewards[agent]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        if self.agents and self._states[0]["status"] == RUNNING:
            self._update_agents()
            return
        for entries in (self.terminations, self.truncations, self.infos):
            del entries[agent]
        self.agent_selection = self.agents[0] if self.agents else agent


def game_env_in(env: Any, user: str = "This") -> GameEnv:
    """The env itself, or the one under its wrappers."""
    inner = getattr(env, "unwrapped", None)
    if not isinstance(inner, GameEnv):
        raise InputError(f"{user} needs an env from matrio_env.make, not {brief(env)}.")
    return inner


@atomic_kernel
def _step(states: np.ndarray, action: int) -> int:
    """The next mover; or _ILLEGAL; or _EVENTFUL if someone was knocked out or play has ended."""
    state = states[0]
    if not is_legal(state, action):
        return _ILLEGAL
    out_before = state.out
    engine.advance(state, action)
    return int(state.player) if state.status == RUNNING and state.out == out_before else _EVENTFUL


@atomic_kernel
def _look(states: np.ndarray, seat: int, observation: np.ndarray, mask: np.ndarray) -> None:
    state = states[0]
    if len(observation):
        observe(state, seat, observation)
    if seat == state.player:
        engine.write_mask(state, mask)
    else:
        mask.fill(0)


@atomic_kernel
def _write_payoffs(states: np.ndarray, payoffs: np.ndarray) -> None:
    for seat in range(len(payoffs)):
        payoffs[seat] = engine.payoff(states[0], seat)


@atomic_kernel
def _forfeit(states: np.ndarray) -> None:
    engine.forfeit(states[0])


@atomic_kernel
def _redraw_hidden(states: np.ndarray, seat: int, seed: np.uint64) -> None:
    engine.redraw_hidden(states[0], seat, seed)
