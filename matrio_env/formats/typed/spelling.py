"""Finding the names of cards and trays in typed text, however they are spelled."""

import re
from functools import lru_cache
from itertools import pairwise

from matrio_env.core.actions import SUIT_SYMBOLS, Names, plain

Picks = tuple[str, ...]
"""Cards, or a card and a tray, as the game spells them."""

_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_SHORT_FORMS = {word: str(number) for number, word in enumerate(_NUMBERS, 1)} | {
    "ace": "A",
    "deuce": "2",
    "jack": "J",
    "queen": "Q",
    "king": "K",
    "joker": "X",
    "row": "r",
    "col": "c",
    "column": "c",
}
_RANK_WORD = "|".join((*_NUMBERS[1:], "ace", "deuce", "jack", "queen", "king"))
_SUIT_WORD = "(?:spade|diamond|club|heart)s?"
_SUIT = rf"{_SUIT_WORD}\b|[{''.join(SUIT_SYMBOLS.values())}]"
_OF_SUIT = rf"(?: ?of ?(?=[sdch]\b|{_SUIT})| ?(?={_SUIT}))({_SUIT}|[sdch]\b)"
_NAMES_IN_WORDS = (
    re.compile(r"\b(joker) ?#?([12]|one|two)\b", re.IGNORECASE),
    re.compile(rf"\b(row|column|col|[rc]) ?([1-9]|one|two|three)(?:{_OF_SUIT}| ?([sdch])\b)", re.I),
    re.compile(rf"\b({_RANK_WORD}|10|[2-9atjqk]){_OF_SUIT}", re.IGNORECASE),
)
_LONG_WORD = re.compile(r"[a-z]{3}|of", re.IGNORECASE)
PART_OF_A_CARD = re.compile(rf"{_RANK_WORD}|{_SUIT_WORD}|of|jokers?", re.IGNORECASE)

_ARROWS = r"\u2190-\u21ff\u2794-\u27bf\u27f0-\u27ff\u2900-\u297f\u2b05-\u2b0d\u2b95▶►▸»👉"
_FILLER = re.compile(
    r"\b(?:on|onto|to|at|and|the|plays|played)\b|(?<![^\W\d])['\u2019]|['\u2019](?!s\b)"
    rf"|[,;@>=*_`.\[\]()\"\-\u2010-\u2015\u2212\u2018\u201a-\u201f•·\x1a{_ARROWS}]",
    re.IGNORECASE,
)
_WORDS_REMEMBERED = 2**12
_SHORTEST_NAME = 4


def words_of(text: str) -> list[str]:
    """The words of `text` without punctuation and arrows, and with "ten of hearts" as 10h."""
    text = " ".join(_FILLER.sub(" ", text).split())
    if _LONG_WORD.search(text):
        for pattern in _NAMES_IN_WORDS:
            text = pattern.sub(_shortened, text)
    return text.split()


def _shortened(name: re.Match[str]) -> str:
    parts = [part.lower() for part in name.groups() if part]
    return "".join(_SHORT_FORMS.get(part, "10" if part == "10" else part[0]) for part in parts)


def _is_capitalised_name(word: str) -> bool:
    """Thad and Asad are people, though their letters spell cards."""
    return len(word) >= _SHORTEST_NAME and word.isalpha() and word.istitle()


class Vocabulary:
    """Finds names among words, with or without spaces between and within them."""

    def __init__(self, names: Names, expected: Names | None = None) -> None:
        """`expected` are those of `names` that an error gives as examples, if not all."""
        self.names, self.expected = names, expected or names
        self._by_plain = {plain(name): name for name in names.names}
        self._exact = frozenset(names.names)
        longest_first = sorted(self._by_plain, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, longest_first)))
        self.in_word = lru_cache(_WORDS_REMEMBERED)(self._in_word)

    def _in_word(self, word: str) -> Picks:
        """The names that make up the whole of `word`, if any do."""
        return () if _is_capitalised_name(word) else self._spelled(word)

    def _spelled(self, text: str) -> Picks:
        found = self._pattern.findall(whole := plain(text))
        return tuple(map(self._by_plain.__getitem__, found)) if "".join(found) == whole else ()

    def word_by_word(self, words: list[str]) -> Picks:
        """The names in `words`, if each word is whole names. This is the quick, common case."""
        if self._exact.issuperset(words):
            return tuple(words)
        found = list(map(self.in_word, words))
        return sum(found, ()) if all(found) else ()

    def in_words(self, words: list[str]) -> Picks:
        """The names that make up the whole of `words`, if any do."""
        if not words or _is_capitalised_name(words[0]):
            return ()
        return self.word_by_word(words) or self._spelled("".join(words))

    def count_among(self, words: list[str]) -> int:
        return sum(len(self.in_word(word)) for word in words)

    def is_among(self, words: list[str]) -> bool:
        if any(map(self.in_word, words)):
            return True
        return any(len(last) == 1 and self.in_word(word + last) for word, last in pairwise(words))

    def is_most_of(self, words: list[str], at_least: int) -> bool:
        """Whether `words` are mostly names, as when a slip is typed without spaces around it."""
        whole = plain("".join(words))
        rest, found = self._pattern.subn("", whole)
        return found >= at_least and 2 * len(rest) <= len(whole)
