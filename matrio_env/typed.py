"""Deals and MatriO games as a person would type them: hands, then a move a line."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from matrio_env.aec import GameEnv
from matrio_env.core.actions import Names, plain
from matrio_env.core.errors import InputError, brief, located
from matrio_env.core.files import PathLike, read_text
from matrio_env.core.game import Game, Options
from matrio_env.core.state import RUNNING

MAX_BYTES = 2**22
_LONGEST_LINE = 1000
_COMMENT = re.compile(r"#|//")
_LABEL = re.compile(r"\s*(?:([^:]*):|\d+\s*[.)])")
_SEAT_LABEL = re.compile(r"(?:p|player|seat|hand)[ _]*(\d)", re.IGNORECASE)
_FILLER = re.compile(r"\b(?:on|to|at)\b|[,;@>→\-–—=\[\]()\"'.]", re.IGNORECASE)  # noqa: RUF001


@dataclass(frozen=True)
class _Line:
    number: int
    label: str
    text: str


class _Reader:
    """Finds names in a line, with or without spaces between them."""

    def __init__(self, names: Names) -> None:
        self._names = names
        longest_first = sorted(map(plain, names.names), key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)))

    def names_in(self, text: str) -> list[str]:
        if self._pattern.sub("", plain(text)):
            wrong = [word for word in text.split() if self._pattern.sub("", plain(word))]
            self._names.parse(wrong[0] if wrong else text)
        found = self._pattern.findall(plain(text))
        return [self._names[self._names.parse(name)] for name in found]

    def is_title(self, text: str) -> bool:
        """Whether a line is prose, rather than names with a slip among them."""
        return 2 * len(self._pattern.sub("", plain(text))) > len(plain(text))


def _lines(text: str, source: str, cards: _Reader) -> Iterator[_Line]:
    """Each line with something on it, less its comment and label. A title is left out."""
    is_first = True
    for number, whole in enumerate(text.split("\n"), 1):
        line = _COMMENT.split(whole, maxsplit=1)[0].strip()
        if len(line) > _LONGEST_LINE:
            raise InputError(
                f"{source}, line {number}: it is over {_LONGEST_LINE} characters long."
            )
        for part in re.split(r"[|/]", unicodedata.normalize("NFKC", line)) if line else ():
            label = _LABEL.match(part)
            content = _FILLER.sub(" ", part[label.end() :] if label else part)
            if not plain(content):
                continue
            was_first, is_first = is_first, False
            if was_first and cards.is_title(content):
                break
            yield _Line(number, (label and label[1]) or "", content)


def _card_reader(game: Game) -> _Reader:
    if "card" not in game.actions.ranges or not game.position_keys:
        raise InputError(f"{game.title} has no hands of cards, so it takes no typed deals.")
    return _Reader(Names("card", [game.actions[each] for each in game.actions.ranges["card"]]))


def _deal(env: GameEnv, lines: list[_Line], source: str, cards: _Reader) -> dict[str, Any]:
    """Reset `env` to the deal in `lines`, and return it as a position."""
    game = env._variant.game
    if len(lines) < game.players:
        where = f"{source}, line {lines[-1].number}" if lines else source
        raise InputError(f"{where}: a deal needs {game.players} hands, not {len(lines)}.")
    hands = []
    for line in lines:
        with located(f"{source}, line {line.number}"):
            hands.append(cards.names_in(line.text))
    seats = [int(seat[1]) for line in lines if (seat := _SEAT_LABEL.fullmatch(line.label.strip()))]
    with located(f"{source}, lines {lines[0].number} to {lines[-1].number}"):
        if seats != sorted(set(seats)):
            raise InputError(f"The hands must come in the order of their seats, not {seats}.")
        position = {game.position_keys[0]: hands}
        env.reset(0, position)
    return position


def load_deals(path: PathLike, game: str = "matrio", options: Options | None = None) -> list[Any]:
    """A file of fixed deals, one hand to a line, as positions for `reset` or `evaluate`."""
    env = GameEnv(game, **(options or {}))
    cards, players = _card_reader(env._variant.game), env._variant.game.players
    lines = list(_lines(read_text(path, MAX_BYTES), str(path), cards))
    starts = range(0, max(len(lines), 1), players)
    return [_deal(env, lines[first : first + players], str(path), cards) for first in starts]


def read_typed_game(text: str, source: str) -> GameEnv:
    """An env in which the typed MatriO game has been played."""
    if len(text) > MAX_BYTES:
        raise InputError(f"{source} is larger than the {MAX_BYTES:,} bytes that a game may take.")
    env = GameEnv("matrio")
    game = env._variant.game
    cards, actions = _card_reader(game), _Reader(game.actions)
    lines = _lines(text, source, cards)
    _deal(env, [line for _, line in zip(range(game.players), lines, strict=False)], source, cards)
    for line in lines:
        with located(f"{source}, line {line.number}"):
            picks = actions.names_in(line.text)
            if len(picks) != 2:
                typed = brief(" ".join(line.text.split()))
                raise InputError(f"A move is a card and a tray, such as QS r2S, not {typed}.")
            if env._states[0]["status"] != RUNNING:
                raise InputError("The game is already over.")
            for name in picks:
                env.step(env.parse_action(name))
    return env
