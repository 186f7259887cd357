"""What the play page may ask. It is sent only the person's own pictures and words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from starlette.responses import Response

from matrio_env.baselines.network.policy import has_pretrained
from matrio_env.core.errors import InputError
from matrio_env.core.scene import Scene
from matrio_env.drawing.art import COLOURS
from matrio_env.drawing.pictures import Picture, panes_of, scene_of
from matrio_env.formats.documents import Integer, as_json, parse_json, validated
from matrio_env.formats.records import GameRecord
from matrio_env.viewing.human_game import Event, HumanGame
from matrio_env.viewing.replay import page_of

_FRAMES_AT_ONCE = 40
# The replay is one file, whose own policy lets its script run and fetch nothing.
_REPLAY_HEADERS = {"Content-Security-Policy": "frame-ancestors 'none'"}


def json_response(content: object, status: int = 200) -> Response:
    return Response(as_json(content), status, media_type="application/json")


class OutOfTurn(InputError):
    """A request that would be in order at another point of the game."""


@dataclass(frozen=True)
class _Click:
    turn: Integer


@dataclass(frozen=True)
class _Move(_Click):
    action: str


@dataclass(frozen=True)
class _Frames(_Click):
    first: Integer


Answer = Response | Callable[[], Response]
"""A function is for slow work that the next request need not wait for."""
_Request = TypeVar("_Request", bound=_Click)


class Handlers:
    """Each public method answers the route of its name, given the request's body or its `game`."""

    def __init__(self, human_game: HumanGame, on_finish: Callable[[], str]) -> None:
        self._human_game, self._on_finish = human_game, on_finish
        self._turn = 0  # a move must name it, so a stale or repeated click plays nothing
        self._events = human_game.opening  # since the person's last pick
        self._earlier_games: list[GameRecord] = []
        self._save()

    def _save(self) -> None:
        try:
            self._news, self._is_saved = self._on_finish() if self._human_game.is_over else "", True
        except (OSError, InputError) as error:
            reason = getattr(error, "strerror", None) or str(error).rstrip(".")
            self._news = f"The game could not be saved: {reason}. Download the record instead."
            self._is_saved = False

    def _targets(self, scene: Scene, swaps: list[str]) -> list[list[Any]]:
        """Where to click. The first picks of a half-made move stay, to be swapped for."""
        human_game, targets = self._human_game, list(scene.targets)
        if swaps:
            start = human_game.move_start()
            earlier = scene_of(human_game.game, start.view(start.agent_selection)).targets
            targets += [pair for pair in earlier if pair[0] in swaps and pair not in targets]
        return [[name, *at[:4]] for name, at in targets]

    def _frames(self, events: list[Event]) -> list[str]:
        game = self._human_game.game
        return [Picture(scene_of(game, each.view)).to_svg() for each in events[:_FRAMES_AT_ONCE]]

    def _out_at(self, events: list[Event]) -> int | None:
        """The event that knocks the person out, if the others then play on."""
        seat = self._human_game.seat
        return next((at for at, each in enumerate(events[:-1]) if seat in each.view["out"]), None)

    def _state(self, events: list[Event]) -> dict[str, Any]:
        human_game, game = self._human_game, self._human_game.game
        scene, (own_rules, rules) = scene_of(game, human_game.view), human_game.rules
        legal, swaps = human_game.legal_names(), human_game.swaps()
        return {
            "title": game.title,
            "rules": rules,
            "own_rules": own_rules,
            "players": human_game.names,
            "colours": COLOURS,
            "turn": self._turn,
            "game": len(self._earlier_games),
            "frames": self._frames(events),
            "frame_count": len(events),
            "out_at": self._out_at(events),
            "picture": Picture(scene).to_svg(),
            "panes": panes_of(scene),
            "log": human_game.log,
            "prompt": human_game.prompt,
            "legal": legal,
            "wordings": dict(zip(legal + swaps, human_game.wordings(legal + swaps), strict=True)),
            "targets": self._targets(scene, swaps),
            "remarks": [[text, *at[:4]] for text, at in scene.remarks],
            "explanations": human_game.explanations(),
            "swaps": swaps,
            "half_made": human_game.half_made(),
            "has_moved": human_game.has_moved,
            "over": human_game.is_over,
            "news": self._news,
            "is_saved": self._is_saved,
        }

    def _read(self, kind: type[_Request], body: str) -> _Request:
        request = validated(kind, parse_json(body, "The request"))
        if request.turn != self._turn:
            raise OutOfTurn("That click was for an earlier position.")
        return request

    def _changed(self, events: list[Event]) -> Response:
        self._turn, self._events = self._turn + 1, events
        self._save()
        return json_response(self._state(events))

    def _finished(self, game: str) -> GameRecord:
        """The game of that number, or else the one at hand."""
        for number, record in enumerate(self._earlier_games):
            if game == str(number):
                return record
        if not self._human_game.is_over:
            raise OutOfTurn("That shows hidden cards, so it waits for the end of the game.")
        return self._human_game.record()

    def state(self, game: str) -> Response:
        return json_response(self._state([] if self._turn else self._events))

    def frames(self, body: str) -> Response:
        first = max(self._read(_Frames, body).first, 0)
        return json_response({"frames": self._frames(self._events[first:])})

    def move(self, body: str) -> Response:
        return self._changed(self._human_game.pick(self._read(_Move, body).action))

    def undo(self, body: str) -> Response:
        self._read(_Click, body)
        if self._human_game.is_over:
            raise OutOfTurn("The game is over, and its cards have been shown.")
        self._human_game.undo_move()
        return self._changed([])

    def again(self, body: str) -> Response:
        self._read(_Click, body)
        if not self._human_game.is_over:
            raise OutOfTurn("This game is not over yet.")
        record = self._human_game.record()
        self._human_game.restart()
        self._earlier_games.append(record)
        return self._changed(self._human_game.opening)

    def hint(self, body: str) -> Answer:
        # A request that names no turn asks about the position at hand.
        if body not in ("", "{}"):
            self._read(_Click, body)
        hint = self._human_game.hinter()
        return lambda: json_response(hint())

    def record(self, game: str) -> Response:
        return json_response(self._finished(game).to_dict())

    def replay(self, game: str) -> Answer:
        record = self._finished(game)
        policy = "expert" if has_pretrained(record.game, "expert") else None
        page = partial(page_of, record, policy, opens_on=self._human_game.seat)
        return lambda: Response(page(), headers=_REPLAY_HEADERS, media_type="text/html")
