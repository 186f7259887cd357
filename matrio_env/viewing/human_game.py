"""One person's game against policies. The terminal and the browser both play through this."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.loading import PolicyLike, load_policy
from matrio_env.baselines.runner.lineup import Lineup, Opponents
from matrio_env.core.chance import checked_seed, new_generators, seed_range
from matrio_env.core.errors import IllegalActionError, InputError, whole_number
from matrio_env.core.game import Options, View
from matrio_env.envs.aec import GameEnv
from matrio_env.formats.narration import aftermath, ending, is_mid_move, opening, tell, winners_in
from matrio_env.formats.records import GameRecord
from matrio_env.games.variant import Variant
from matrio_env.viewing.advice import advice


@dataclass(frozen=True)
class Event:
    """Something that the person saw happen, and how the board looked afterwards."""

    words: str
    view: View


@dataclass(frozen=True)
class _Earlier:
    """The game before some of the person's picks."""

    env: GameEnv
    log_length: int
    picks: list[int]


@contextmanager
def _blaming(policy: Policy) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The error's own text may list an opponent's cards.
        raise InputError(
            f"The policy {policy.name!r} failed with {type(error).__name__}, so the game is as it "
            "was. Run `matrio evaluate` on it for details."
        ) from error


class HumanGame:
    def __init__(
        self,
        game: str,
        against: Opponents = "heuristic",
        *,
        adviser: PolicyLike = "search",
        seat: int = 0,
        seed: int | None = None,
        options: Options | None = None,
    ) -> None:
        """From a pool in `against`, each seat draws one opponent for all its games."""
        variant = Variant(game, options or {})
        self.game, seed = variant.game, checked_seed(seed)
        players = self.game.players
        self.seat = whole_number("seat", seat, 0, players - 1)
        lineup, seating = (
            Lineup(against, variant, [self.seat], seed),
            np.zeros((1, players), np.int64),
        )
        generators = new_generators(seed_range(seed, 1))
        lineup.seat(seating, np.array([0]), np.array([self.seat]), generators)
        others = [other for other in range(players) if other != self.seat]
        self._opponents = {other: lineup.policies[seating[0, other]] for other in others}
        self._adviser, self._advising = load_policy(adviser, game, 0), threading.Lock()
        self.names = [self._opponents[s].name if s in others else "you" for s in range(players)]
        self._begin(GameEnv(game, **variant.options), seed)

    def restart(self) -> None:
        """Deal the next game, with the same players."""
        self._begin(self._env.clone(), None)

    def _begin(self, env: GameEnv, seed: int | None) -> None:
        env.reset(seed)
        self.opening = [Event(opening(self.game), self._view_of(env)), *self._let_others_move(env)]
        self._env, self._earlier = env, list[_Earlier]()
        self.log = [event.words for event in self.opening]

    @property
    def view(self) -> View:
        return self._view_of(self._env)

    @property
    def is_over(self) -> bool:
        return self.view["to_move"] is None

    @property
    def has_moved(self) -> bool:
        return bool(self._earlier)

    def legal_names(self) -> list[str]:
        return [self._env.action_name(action) for action in self._env.legal_actions()]

    def wordings(self, names: Iterable[str]) -> list[str]:
        view = self.view
        return [self.game.telling.wording(view, name) for name in names]

    def explanations(self) -> dict[str, str]:
        """For the legal picks that need one."""
        view, explain = self.view, self.game.telling.explanation
        return {name: text for name in self.legal_names() if (text := explain(view, name))}

    @property
    def prompt(self) -> str:
        """What can be done, or at the end whether the person won, and why."""
        view = self.view
        if not self.is_over:
            return self.game.telling.prompt(view)
        winners = winners_in(self.game, view)
        verb = (
            "lose" if self.seat not in winners else "win" if len(winners) == 1 else "share the win"
        )
        return f"You {verb}. {ending(self.game, view)}"

    @property
    def rules(self) -> tuple[tuple[str, ...], list[str]]:
        """Those that are the person's own, such as a faction's, and the rest."""
        own = self.game.telling.own_rules(self.view)
        return own, [rule for rule in self.game.how_to_play if rule not in own]

    @property
    def is_mid_move(self) -> bool:
        return self.has_moved and is_mid_move(self._env)

    def half_made(self) -> list[str]:
        """The picks so far of the move at hand."""
        begun = self._earlier[self._move_start() :] if self.is_mid_move else []
        return [self.game.actions[pick] for earlier in begun for pick in earlier.picks]

    def move_start(self) -> GameEnv:
        """The game as it was before the move at hand, or else the last one, was begun."""
        return self._earlier[self._move_start()].env.clone()

    def swaps(self) -> list[str]:
        """With half a move made, such as a card picked, the first picks that could replace it."""
        if not self.is_mid_move:
            return []
        start, actions = self._earlier[self._move_start()], self.game.actions
        alike = actions.ranges[actions.block_of(start.picks[0])]
        return [actions[action] for action in start.env.legal_actions() if action in alike]

    def pick(self, name: str) -> list[Event]:
        """Take one pick, or one of `swaps`. No policy has seen the picks that it replaces."""
        action = self.game.actions.parse(name)
        if self.game.actions[action] in self.swaps():
            self.undo_move()
        picks = iter([action])
        return self.play(lambda env: next(picks, None))

    def hinter(self) -> Callable[[], dict[str, Any]]:
        """A function that gives a hint for the position at hand, even if the game has moved on."""
        self._require_turn(self._env)
        env, view = self._env.clone(), self.view

        def hint() -> dict[str, Any]:
            with self._advising, _blaming(self._adviser):
                found = advice(self._adviser, env)
            wordings = [self.game.telling.wording(view, name) for name, _ in found["actions"]]
            return found | {"wordings": wordings}

        return hint

    def play(self, next_action: Callable[[GameEnv], int | None]) -> list[Event]:
        """Take picks until `next_action` gives None, then let the others move.

        If anything is refused or fails, nothing has changed.
        """
        env, events, picks = self._env.clone(), [], []
        while (action := next_action(env)) is not None:
            self._require_turn(env)
            if action not in env.legal_actions():
                reason = self.game.why_illegal(env.raw_states()[0], action)
                said = self.game.telling.wording(self._view_of(env), env.action_name(action))
                raise IllegalActionError(f"{said} is not allowed: {reason}.")
            with _blaming(self._adviser):
                self._adviser.encoding_for(env.variant)  # refuses one that cannot play this game
                if self._adviser.memory_size:  # it must see every decision, asked or not
                    with self._advising:
                        self._adviser.repeated_opinion(env, 0)
            events += self._step(env, action)
            picks.append(action)
        events += self._let_others_move(env)
        self._earlier.append(_Earlier(self._env, len(self.log), picks))
        self._env = env
        self.log += [event.words for event in events]
        return events

    def undo(self) -> None:
        """Take back the last `play`, and the replies to it."""
        self._go_back(len(self._earlier) - 1)

    def undo_move(self) -> None:
        """Cancel the move at hand, or else take back the last one and the replies to it."""
        self._go_back(self._move_start())

    def _move_start(self) -> int:
        place = len(self._earlier) - 1
        while place > 0 and is_mid_move(self._earlier[place].env):
            place -= 1
        return place

    def _go_back(self, place: int) -> None:
        if not self._earlier:
            raise InputError("There is no move of yours to take back.")
        self._env, length = self._earlier[place].env, self._earlier[place].log_length
        del self._earlier[place:], self.log[length:]

    def record(self) -> GameRecord:
        """It holds the seed, and so all that is hidden."""
        return GameRecord.of(self._env, self.names)

    def _view_of(self, env: GameEnv) -> View:
        return env.view(env.possible_agents[self.seat])

    def _require_turn(self, env: GameEnv) -> None:
        mover = self._view_of(env)["to_move"]
        if mover != self.seat:
            reason = "The game is over." if mover is None else "Your turn ends before that pick."
            raise IllegalActionError(reason)

    def _step(self, env: GameEnv, action: int) -> list[Event]:
        before = self._view_of(env)
        then = aftermath(env, action) if action in env.legal_actions() else ""
        env.step(action)
        after = self._view_of(env)
        words = tell(self.game, before, env.action_name(action), after, then)
        return [Event(words, after)] if words else []

    def _let_others_move(self, env: GameEnv) -> list[Event]:
        events = []
        while (mover := self._view_of(env)["to_move"]) not in (None, self.seat):
            with _blaming(self._opponents[mover]):
                events += self._step(env, self._opponents[mover].act(env))
        return events
