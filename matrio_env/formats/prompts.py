"""What a language model is told of a game, and how its reply is read."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from matrio_env.core.errors import InputError
from matrio_env.core.game import Game
from matrio_env.formats.narration import ending
from matrio_env.formats.typed.moves import Picks, legal_moves, read_move
from matrio_env.games.variant import Variant

TRIES = 2
"""A bad reply gets its reason, and one more try."""
_MOST_LISTED = 1000  # characters; names of squares take a token for every one or two
_REPLY = "You may reason first. End your reply with one line of the form\nMOVE: <one legal move>"
_MARKDOWN = re.compile(r"[*`#>$\"'“”‘’\[\](){}<]|\b_+|_+\b")  # noqa: RUF001
# A lower-case "move:" within a sentence may be reasoning, as in "their last move: 5H r1H".
_ANSWER = re.compile(
    r"(?:^|[.!?]\s|(?-i:(?=\bMOVE)))[-\s]*(?:(?:my|final)\s+)*move\s*[:：]\s*(.*)",  # noqa: RUF001
    re.IGNORECASE | re.MULTILINE,
)
Tree = tuple[tuple[str, "Tree"], ...]


def rules_of(variant: Variant) -> str:
    """The rules under the options in force, and how the game is written down."""
    game, options = variant.game, variant.options
    aim = "Your aim is to win."
    if options["reward"] == "score":
        aim = f"You are paid your margin over the others in this: {game.telling.score}."
    rules = (*game.how_to_play, *game.telling.fine_print(options))
    opening = f"You are playing {game.title}, for {game.players} players: {game.summary}. {aim}"
    return "\n".join([opening, *(f"- {rule}" for rule in rules)])


def prompt_of(variant: Variant, states: np.ndarray, seat: int | None = None) -> str:
    """All that a seat, by default the mover, knows and may do, and the form of a reply."""
    game, state = variant.game, states[0]
    view = game.view(state, int(state["player"]) if seat is None else seat)
    position = game.telling.briefing(state, view) or game.as_text(view)
    parts = [rules_of(variant), f"You are player_{view['seat']}.\n{position}"]
    if view["to_move"] is None:
        return "\n\n".join([*parts, f"The game is over. {ending(game, view)}"])
    if view["to_move"] != view["seat"]:
        return "\n\n".join([*parts, "It is not your turn."])
    moves = _listed(list(legal_moves(game, states)))
    heading = "Legal moves" + ". Take one word from each pair of braces" * ("{" in moves)
    listing = f"{game.telling.prompt(view)}\n{heading}:\n{moves}"
    return "\n\n".join([*parts, listing, _REPLY])


def retry_prompt(reason: str) -> str:
    return f"That reply was refused. {reason}\nThis is your last try. {_REPLY}"


def read_reply(game: Game, states: np.ndarray, reply: str) -> Picks:
    """The move on the reply's last answer line. A reply that is only a move needs no such line."""
    said = _MARKDOWN.sub("", reply.rpartition("</think>")[2]).strip()
    if not said:
        raise InputError("The reply was empty.")
    answers = _ANSWER.findall(said)
    try:
        return read_move(game, states, (answers or [said])[-1].strip().rstrip(".!"))
    except InputError:
        if answers or said.count(" ") < 3:
            raise
        raise InputError("The reply had no line that begins with MOVE:.") from None


def _listed(moves: list[str]) -> str:
    lines, size = list(_lines(_tree([move.split() for move in moves]))), 0
    for kept, line in enumerate(lines):
        if (size := size + len(line)) > _MOST_LISTED and kept:
            # The last lines are the moves of other kinds, such as passing.
            others = [each for each in lines[kept:] if each.split()[0] != line.split()[0]][-8:]
            cut = f"...and {len(lines) - kept - len(others)} more lines like the last"
            return "\n".join([*lines[:kept], cut, *others])
    return "\n".join(lines)


def _tree(phrases: Iterable[list[str]]) -> Tree:
    """Phrases by their first word, which is empty where one ends."""
    rests: dict[str, list[list[str]]] = {}
    for first, *rest in (phrase or [""] for phrase in phrases):
        rests.setdefault(first, []).append(rest)
    return tuple((word, _tree(rest) if word else ()) for word, rest in rests.items())


def _lines(tree: Tree) -> Iterator[str]:
    """Words that the same phrases may follow share a pair of braces."""
    alike: dict[Tree, list[str]] = {}
    for word, rest in tree:
        alike.setdefault(rest, []).append(word)
    for rest, words in alike.items():
        choice = words[0] if len(words) == 1 else f"{{{' '.join(words)}}}"
        yield from (f"{choice} {line}".strip() for line in (_lines(rest) if rest else [""]))
