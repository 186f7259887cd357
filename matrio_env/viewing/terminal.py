"""Playing in the terminal."""

import re
import textwrap

from matrio_env.core.actions import plain
from matrio_env.core.errors import InputError, brief
from matrio_env.envs.aec import GameEnv
from matrio_env.formats.escaping import printable
from matrio_env.viewing.human_game import HumanGame

_HELP = """Type one pick or several on a line, as `moves` lists them. Case and spacing are free, and
the last word of a name is enough: `b2` for `from b2`. `pass` ends a phase, or declines.
  moves  list the legal picks     hint   ask for advice      undo  take back your last line
  rules  how to play              board  show the board      quit  stop here"""
_MOST_WORDS_IN_A_NAME = 5
_MOVES_SHOWN = 24
_WORD = re.compile(r"[^\s,;]+")


class _TypedLine:
    """Hands out a line's picks one by one, each read in the position that it is made in."""

    def __init__(self, line: str) -> None:
        self._words = _WORD.findall(line)

    def __call__(self, env: GameEnv) -> int | None:
        words, actions = self._words, env.variant.game.actions
        if not words:
            return None
        telling, view = env.variant.game.telling, env.view(env.agent_selection)
        phrases = {each: telling.wording(view, actions[each]) for each in env.legal_actions()}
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
        # An illegal pick of the kind that is wanted is passed on, to be refused with its reason.
        wanted = {actions.block_of(action) for action in env.legal_actions()}
        fitting = [action for action in ending if actions.block_of(action) in wanted]
        if len(fitting) != 1:
            raise InputError(f"{brief(word)} is not a pick here. Type moves, or help.")
        return fitting[0]


def _hint(human_game: HumanGame) -> str:
    hint = human_game.hint()
    pairs = zip(hint["wordings"], hint["actions"], strict=True)
    picks = ", ".join(f"{wording} ({probability:.0%})" for wording, (_, probability) in pairs)
    winning = (
        "" if hint["winning"] is None else f" Your probability of winning: {hint['winning']:.0%}."
    )
    return f"Hint: {picks}.{winning}"


def _legal(human_game: HumanGame) -> list[str]:
    return human_game.wordings(human_game.legal_names())


def _board(human_game: HumanGame) -> str:
    legal = _legal(human_game)
    more = f" and {len(legal) - _MOVES_SHOWN} more" * (len(legal) > _MOVES_SHOWN)
    lines = [human_game.prompt, *[f"Legal: {', '.join(legal[:_MOVES_SHOWN])}{more}"] * bool(legal)]
    board = human_game.game.as_text(human_game.view)
    return "\n".join(["", board, *(textwrap.fill(line, 100) for line in lines)])


def _answer(human_game: HumanGame, line: str) -> str:
    match line.lower() if _WORD.search(line) else "help":
        case "help" | "?":
            return _HELP
        case "rules":
            own, others = human_game.rules
            rules = [*others, *(f"Yours: {rule}" for rule in own)]
            return "\n".join(textwrap.fill(f"- {rule}", 100) for rule in rules)
        case "moves":
            return textwrap.fill(", ".join(_legal(human_game)), 100)
        case "hint":
            return _hint(human_game)
        case "board":
            return _board(human_game)
        case "undo":
            human_game.undo()
            return _board(human_game)
    events = human_game.play(_TypedLine(line))
    return "\n".join([*(event.words for event in events), _board(human_game)])


def play_in_terminal(human_game: HumanGame) -> None:
    """Until the game ends, or the person quits or closes the input."""
    print(f"{human_game.game.title}. You are player_{human_game.seat}. Type help for the commands.")
    print(*human_game.log, _board(human_game), sep="\n")
    while not human_game.is_over:
        try:
            line = input("> ").strip()
        except EOFError:
            return
        except UnicodeDecodeError:
            print("That line was not text. Try again.")
            continue
        if line.lower() in ("quit", "exit"):
            return
        try:
            print(_answer(human_game, line))
        except InputError as error:
            print(printable(str(error)))
