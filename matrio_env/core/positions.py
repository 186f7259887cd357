"""Reading the parts of a staged position, with errors that say which part is wrong."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from matrio_env.core.actions import Names
from matrio_env.core.errors import InputError, brief, located, whole_number

_LONGEST_LIST = 1000


def read_list(name: str, value: object, length: int | None = None) -> list[Any]:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, str | bytes) or not isinstance(value, Sequence):
        raise InputError(f"{name} must be a list, not {brief(value)}.")
    if len(value) > _LONGEST_LIST or length not in (None, len(value)):
        wanted = f"at most {_LONGEST_LIST}" if length is None else length
        raise InputError(f"{name} must have {wanted} entries, not {len(value)}.")
    return list(value)


def read_mapping(name: str, value: object, keys: Names) -> dict[int, Any]:
    """A mapping from names, with the names turned into numbers."""
    if not isinstance(value, Mapping):
        raise InputError(f"{name} must be a dict keyed by {keys.kind} names, not {brief(value)}.")
    refuse_repeats(keys, map(keys.parse, value))
    return {keys.parse(key): entry for key, entry in value.items()}


def read_cards(name: str, value: object, cards: Names) -> list[int]:
    entries = read_list(name, value)
    with located(f"In {name}"):
        return [cards.parse(entry) for entry in entries]


def read_hands(name: str, value: object, cards: Names, players: int) -> list[list[int]]:
    hands = read_list(name, value, players)
    return [read_cards(f"{name}[{seat}]", hand, cards) for seat, hand in enumerate(hands)]


def read_seat(name: str, value: object, players: int) -> int:
    return whole_number(name, value, 0, players - 1)


def refuse_repeats(names: Names, numbers: Iterable[int]) -> None:
    repeated = [names[number] for number, times in Counter(numbers).items() if times > 1]
    if repeated:
        raise InputError(
            f"Each {names.kind} may appear only once, but these repeat: {', '.join(repeated)}."
        )
