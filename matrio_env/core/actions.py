"""Action spaces, declared once as named blocks, and the forgiving reading of names."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from matrio_env.core.errors import InputError, brief

# A phone offers hearts and diamonds of many colours before it offers the suits themselves.
SUIT_SYMBOLS = {"s": "♠♤", "d": "♦♢◆◇◊🔶🔷🔸🔹💎", "c": "♣♧☘🍀", "h": "♥♡❤❣🩷🧡💛💚💙💜🤎🖤🤍💖💗"}
_SYMBOLS = str.maketrans(
    {symbol: suit for suit, symbols in SUIT_SYMBOLS.items() for symbol in symbols}
    | dict.fromkeys("\ufe0e\ufe0f\u20e3\u200b\ufeff", "")
)
_LONGEST_NAME = 200


def plain(text: str) -> str:
    """`text` without what varies between typists: case, spaces, suit symbols, T or 10."""
    folded = unicodedata.normalize("NFKC", text).casefold().translate(_SYMBOLS)
    return "".join(folded.split()).replace("10", "t")


class Names:
    """Unique names, numbered from 0, for one kind of thing."""

    def __init__(self, kind: str, names: Sequence[str]) -> None:
        self.kind = kind
        self.names = tuple(names)
        self._numbers = {plain(name): number for number, name in enumerate(names)}
        self._exact = {name: number for number, name in enumerate(names)}
        if len(self._numbers) != len(names):
            raise InputError(f"Two {kind} names differ only in case or spacing.")

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, number: int) -> str:
        return self.names[number]

    @property
    def examples(self) -> tuple[str, ...]:
        return self.names[:: max(1, len(self) // 5)][:6]

    def find(self, text: object) -> int | None:
        if not isinstance(text, str) or len(text) > _LONGEST_NAME:
            return None
        number = self._exact.get(text)
        return self._numbers.get(plain(text)) if number is None else number

    def parse(self, text: object) -> int:
        number = self.find(text)
        if number is None:
            examples = ", ".join(self.examples)
            raise InputError(f"Unknown {self.kind} {brief(text)}. Names look like: {examples}.")
        return number


@dataclass(frozen=True)
class ActionBlock:
    name: str
    names: Sequence[str]
    meaning: str


class Actions(Names):
    """Blocks of actions, end to end, in one Discrete space."""

    def __init__(self, *blocks: ActionBlock) -> None:
        super().__init__("action", [name for block in blocks for name in block.names])
        self.blocks = blocks
        self.ranges: dict[str, range] = {}
        first = 0
        for block in blocks:
            self.ranges[block.name] = range(first, first + len(block.names))
            first += len(block.names)

    def first(self, block: str) -> int:
        return self.ranges[block].start

    def block_of(self, action: int) -> str:
        return next(name for name, actions in self.ranges.items() if action in actions)
