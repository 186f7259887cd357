"""Picks as people and language models type them."""

import re
from collections.abc import Sequence

from matrio_env.core.actions import plain
from matrio_env.core.errors import InputError, brief
from matrio_env.core.game import Game, View

_MOST_WORDS_IN_A_NAME = 5
_FILLERS = ("play", "put", "place", "on", "then")
WORD = re.compile(r"[^\s,;]+")


class TypedLine:
    """Hands out a line's picks one by one, each read in the position that it is made in."""

    def __init__(self, line: str) -> None:
        self.words = WORD.findall(line)

    def next_pick(self, game: Game, view: View, legal: Sequence[int]) -> int | None:
        """It may be illegal, so that the caller can refuse it with the rule that it breaks."""
        words, actions = self.words, game.actions
        while (
            len(words) > 1 and words[0].lower() in _FILLERS and not _begins_a_name(game, words[0])
        ):
            del words[0]
        if not words:
            return None
        phrases = {each: game.telling.wording(view, actions[each]) for each in legal}
        spoken = {plain(phrase): action for action, phrase in phrases.items()}
        for size in range(min(_MOST_WORDS_IN_A_NAME, len(words)), 0, -1):
            name = " ".join(words[:size])
            # `move 3 1` is two picks, not `move 31`.
            action = spoken.get(plain(name), actions.find(name))
            if action is not None and not re.search(r"\d \d", name):
                del words[:size]
                return action
        word = words.pop(0)
        for cut in range(1, min(len(word), 8)):
            if actions.find(word[:cut]) is not None and actions.find(word[cut:]) is not None:
                words.insert(0, word[cut:])
                return actions.parse(word[:cut])
        said = [each for each, text in phrases.items() if plain(text.split()[-1]) == plain(word)]
        if len(said) == 1:
            return said[0]
        last_words = (plain(name.split()[-1]).lstrip("+") for name in actions.names)
        ending = [
            action for action, last in enumerate(last_words) if last == plain(word).lstrip("+")
        ]
        wanted = {actions.block_of(action) for action in legal}
        fitting = [action for action in ending if actions.block_of(action) in wanted]
        if len(fitting) != 1:
            raise UnknownPickError(f"{brief(word)} is not a pick here.")
        return fitting[0]


class UnknownPickError(InputError):
    """A word names no pick."""


def _begins_a_name(game: Game, word: str) -> bool:
    """A game from outside may have picks such as `play 3`."""
    return any(name.lower().startswith(word.lower() + " ") for name in game.actions.names)
