"""Playing in the terminal."""

import textwrap

from matrio_env.core.errors import InputError
from matrio_env.envs.aec import GameEnv
from matrio_env.formats.escaping import printable
from matrio_env.formats.typed.picks import WORD, TypedLine, UnknownPickError
from matrio_env.viewing.human_game import Event, HumanGame

_HELP = """Type one pick or several on a line, as `moves` lists them. Case and spacing are free, and
the last word of a name is enough: `b2` for `from b2`. `pass` ends a phase, or declines.
  moves  list the legal picks     hint   ask for advice      undo  take back your last line
  rules  how to play              board  show the board      quit  stop here"""
_MOVES_SHOWN = 24


def _play(human_game: HumanGame, line: str) -> list[Event]:
    typed = TypedLine(line)

    def next_pick(env: GameEnv) -> int | None:
        return typed.next_pick(human_game.game, env.view(env.agent_selection), env.legal_actions())

    try:
        return human_game.play(next_pick)
    except UnknownPickError as error:
        raise InputError(f"{error} Type moves, or help.") from None


def _hint(human_game: HumanGame) -> str:
    hint = human_game.hinter()()
    pairs = zip(hint["wordings"], hint["actions"], strict=True)
    picks = ", ".join(f"{wording} ({probability:.1%})" for wording, (_, probability) in pairs)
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
    lines += [f"{name}: {text}" for name, text in human_game.explanations().items()]
    board = human_game.game.as_text(human_game.view)
    return "\n".join(["", board, *(textwrap.fill(line, 100) for line in lines)])


def _answer(human_game: HumanGame, line: str) -> str:
    match line.lower() if WORD.search(line) else "help":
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
    events = _play(human_game, line)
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
