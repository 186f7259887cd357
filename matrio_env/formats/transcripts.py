"""Deals and MatriO games as a person would type them: hands, then a move a line."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from matrio_env.aec import GameEnv
from matrio_env.core.actions import Names, plain
from matrio_env.core.errors import InputError, brief, located
from matrio_env.core.game import Game, Options
from matrio_env.formats.files import PathLike, read_text

__all__ = ["load_deals"]

MAX_BYTES = 2**22
MAX_GAME_CHARACTERS = 2**18
_LONGEST_LINE = 1000
_MOST_TITLE_LINES = 5
_SHORTEST_TITLE = 4  # anything shorter may be a mistyped hand of one card
_FEWEST_CARDS_IN_A_SLIP = 4
_COMMENT = re.compile(r"#|//")
_LABEL = re.compile(r"([^:]*):|\s*((?:player|seat|hand)[ _]*\d)(?=\s)|\s*\d+\s*[.)]", re.IGNORECASE)
_SEAT_LABEL = re.compile(r"(?:p|player|seat|hand)[ _]*(\d)", re.IGNORECASE)
_HEADING = re.compile(r"\s*(?:board|deal|game|hands|moves|round|sep)\s*\d*\s*", re.IGNORECASE)
_FILLER = re.compile(
    r"\b(?:on|to|at)\b|[,;@>=*_`.\[\]()\"'\-\u2010-\u2015\u2018-\u201f•→\x1a]", re.IGNORECASE
)
_INVISIBLE = re.compile(r"[\xad\u200b-\u200f\u2060\ufeff]")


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
        whole = plain(text)
        rest, found = self._pattern.subn("", whole)
        is_prose = found < _FEWEST_CARDS_IN_A_SLIP or 2 * len(rest) > len(whole)
        return bool(rest) and is_prose and len(whole) >= _SHORTEST_TITLE


def _lines(text: str, source: str, cards: _Reader) -> Iterator[_Line]:
    """Each line with something on it, less its comment and label. Titles are left out."""
    titles_left = _MOST_TITLE_LINES
    for number, whole in enumerate(_INVISIBLE.sub("", text).split("\n"), 1):
        line = _COMMENT.split(whole, maxsplit=1)[0].strip()
        if len(line) > _LONGEST_LINE:
            raise InputError(
                f"{source}, line {number}: it is over {_LONGEST_LINE} characters long."
            )
        for part in re.split(r"[|/]", unicodedata.normalize("NFKC", line)) if line else ():
            label = _LABEL.match(part)
            content = _FILLER.sub(" ", part[label.end() :] if label else part)
            if not plain(content) or _HEADING.fullmatch(content):
                continue
            if titles_left and cards.is_title(content):
                titles_left -= 1
                break
            titles_left = 0
            yield _Line(number, (label and (label[1] or label[2])) or "", content)


def _card_reader(game: Game) -> _Reader:
    if "card" not in game.actions.ranges or not game.position_keys:
        raise InputError(f"{game.title} has no hands of cards, so it takes no typed deals.")
    return _Reader(Names("card", [game.actions[each] for each in game.actions.ranges["card"]]))


def _deal(env: GameEnv, lines: list[_Line], source: str, cards: _Reader) -> dict[str, Any]:
    """Reset `env` to the deal in `lines`, and return it as a position."""
    game = env.variant.game
    hands = []
    for line in lines:
        with located(f"{source}, line {line.number}"):
            hands.append(cards.names_in(line.text))
    if len(lines) < game.players:
        where = f"{source}, line {lines[-1].number}" if lines else source
        raise InputError(
            f"{where}: a deal needs {game.players} hands, one to a line, not {len(lines)}."
        )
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
    cards, players = _card_reader(env.variant.game), env.variant.game.players
    lines, deals = _lines(read_text(path, MAX_BYTES), str(path), cards), list[Any]()
    while (hands := list(islice(lines, players))) or not deals:
        deals.append(_deal(env, hands, str(path), cards))
    return deals


def read_typed_game(text: str, source: str) -> GameEnv:
    """An env in which the typed MatriO game has been played."""
    if len(text) > MAX_GAME_CHARACTERS:
        raise InputError(
            f"{source} is larger than the {MAX_GAME_CHARACTERS:,} characters that a typed game "
            "may take."
        )
    env = GameEnv("matrio")
    game = env.variant.game
    cards, actions = _card_reader(game), _Reader(game.actions)
    lines = _lines(text, source, cards)
    _deal(env, list(islice(lines, game.players)), source, cards)
    for line in lines:
        with located(f"{source}, line {line.number}"):
            picks = actions.names_in(line.text)
            if len(picks) != 2:
                typed = brief(" ".join(line.text.split()))
                raise InputError(f"A move is a card and a tray, such as QS r2S, not {typed}.")
            if not env.legal_actions():
                raise InputError("The game is already over.")
            for name in picks:
                env.step(env.parse_action(name))
    return env
