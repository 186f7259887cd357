"""What stands before the cards on a typed line, and above them in a header row."""

import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache

from matrio_env.core.errors import InputError
from matrio_env.formats.typed.spelling import PART_OF_A_CARD, words_of

_ROLES = ("challenger", "challenged")
FACTIONS = ("architect", "smith", "merovingian", "zion")
_SEAT_NAMES = (*_ROLES, *FACTIONS)
_COMPASS = ("north", "east", "south", "west", "n", "e", "s", "w")
_NUMBERED = r"\s*(?:no|number)?\s*#?\s*(\d{1,9})\b"
_DEAL = re.compile(rf"\b(deal|board|game){_NUMBERED}", re.IGNORECASE)
_SEAT = re.compile(rf"\b(?:p|player|seat|hand|inventory){_NUMBERED}", re.IGNORECASE)
_COUNT = re.compile(
    r"(?:\b(?:move|turn|trick|round|no)\s*#?|#)\s*(\d{1,9})\b"
    r"|\b(\d{1,9})(?:st|nd|rd|th)\b(?: (?:move|turn|hand)\b)?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d{1,9}")
_NAME = re.compile(r"[^\W\d]+(?:['\u2019]s)?")
_LIKE_A_CARD = re.compile(r"[ATJQKX](?:[A-Z]|[SDCH][A-Z])")
_LONGEST_SLIP = 2


@dataclass(frozen=True)
class Label:
    deal: str = ""
    """Such as "deal 3"."""
    deal_cell: str = ""
    """What stands under the header Deal, as it was typed."""
    seat: int | None = None
    number: int | None = None
    """The one that it starts with, which may count lines, seats or deals."""
    name: str = ""
    form: str = ""
    """Its numbers and names in order, as 1 and a."""
    bare_word: str = ""
    """A word that no colon or header shows to be a label. It may be a mistyped card."""
    slip: str = ""
    """A bare word that is too like a card to be taken for a name."""


NO_LABEL = Label()


@lru_cache(2**12)
def extended(label: Label, text: str, *, is_marked: bool) -> Label | None:
    """`label` with `text` after it, or None if that is no label. A colon marks one, for example."""
    text = " ".join(words_of(text.replace(":", " ")))
    if deal := _DEAL.search(text):
        label = replace(label, deal=f"{deal[1].lower()} {int(deal[2])}")
        text = _DEAL.sub(" ", text)
    if seat := _SEAT.search(text):
        label, text = replace(label, seat=int(seat[1])), _SEAT.sub(" ", text)
    if count := _COUNT.search(text):
        label, text = _with_number(label, count[1] or count[2]), _COUNT.sub(" ", text)
    for word in text.split():
        is_known = is_marked or word.lower() in _SEAT_NAMES
        if _NUMBER.fullmatch(word):
            label = _with_number(label, word)
        elif is_known or _NAME.fullmatch(word):
            if not is_known and _is_slip(word, is_first=not label.name):
                label = replace(label, slip=label.slip or word)
            label = _with_name(label, word.lower())
        else:
            return None
        if not is_known:
            label = replace(label, bare_word=word)
    return label


def _with_number(label: Label, digits: str) -> Label:
    number = label.number if label.form else int(digits)
    return replace(label, number=number, form=label.form + "1")


def _with_name(label: Label, word: str) -> Label:
    return replace(
        label,
        seat=_ROLES.index(word) if word in _ROLES and label.seat is None else label.seat,
        name=f"{label.name} {word}".strip(),
        form=label.form.removesuffix("a") + "a",
    )


def _is_slip(word: str, *, is_first: bool) -> bool:
    if is_first:
        is_rank = word.lower() != "jack" and PART_OF_A_CARD.fullmatch(word)
        return bool(is_rank or _LIKE_A_CARD.fullmatch(word))
    is_like_a_card = _LIKE_A_CARD.fullmatch(word.upper()) or PART_OF_A_CARD.fullmatch(word)
    return len(word) <= _LONGEST_SLIP or bool(is_like_a_card)


class Holds(Enum):
    DEAL = auto()
    SEAT = auto()
    LABEL = auto()
    NOTE = auto()
    CARDS = auto()
    ONE_SEATS_CARDS = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Column:
    holds: Holds
    title: str = ""
    seat: int | None = None


_TITLES = {
    Holds.DEAL: r"(?:deal|board|game)(?: ?(?:no|nr|number|id|#))?",
    Holds.SEAT: r"(?:seat|player|position)(?: ?(?:no|nr|number|id|#))?",
    Holds.LABEL: r"(?:(?:hand|move|turn) ?)?(?:no|nr|num|number|id|#)|index|row|turn|trick|round"
    r"|(?:player )?name|who|faction|role|team",
    Holds.NOTE: r"notes?|comments?|remarks?|description|date|time|score|points|result|winner",
    Holds.CARDS: r"(?:cards?|c) ?\d*|hands?|inventory|inventories|tray|moves?"
    r"|spades|diamonds|clubs|hearts|jokers",
}


def header_of(cells: list[str], players: int) -> list[Column] | None:
    """The columns that `cells` name, or None if they are no header row."""
    columns = [_column(" ".join(words_of(cell.replace(":", " "))).lower()) for cell in cells]
    titled = [column for column in columns if column.title]
    unknown = [column for column in titled if column.holds is Holds.UNKNOWN]
    kinds = {column.holds for column in titled}
    if not kinds & {Holds.CARDS, Holds.ONE_SEATS_CARDS} and len(unknown) == players < len(titled):
        # As in "Deal, Ann, Bob".
        columns = [
            replace(each, holds=Holds.ONE_SEATS_CARDS) if each in unknown else each
            for each in columns
        ]
    elif len(titled) < 2 or 2 * len(unknown) > len(titled):
        return None
    if len({each.title for each in columns if each.holds is Holds.ONE_SEATS_CARDS}) == 1:
        return None
    check_clockwise([column.title for column in columns])
    for index, column in enumerate(columns[1:], 1):
        # A title that is merged over several cells is saved in the first of them.
        if not column.title and columns[index - 1].holds is Holds.ONE_SEATS_CARDS:
            columns[index] = columns[index - 1]
    return columns


def check_clockwise(names: list[str]) -> None:
    points = "".join(dict.fromkeys(name[0] for name in names if name in _COMPASS))
    if len(points) == len("nesw") and points not in "nesw" * 2:
        raise InputError(
            "Hands are in seat order, so they must go clockwise, as in North, East, South, West."
        )


def _column(title: str) -> Column:
    for holds, pattern in _TITLES.items():
        if re.fullmatch(pattern, title):
            return Column(holds, title)
    if seat := _SEAT.search(title):
        return Column(Holds.ONE_SEATS_CARDS, seat[0], int(seat[1]))
    if (owner := re.sub(r"(?:'s)? ?(?:cards?|hand|inventory)? ?\d*$", "", title)) in _ROLES:
        return Column(Holds.ONE_SEATS_CARDS, owner, _ROLES.index(owner))
    if owner in (*_SEAT_NAMES, *_COMPASS) or re.fullmatch(r"(?:player|hand|inventory) \w+", title):
        return Column(Holds.ONE_SEATS_CARDS, owner)
    return Column(Holds.UNKNOWN, title)
