"""Letter Grid for a reader who has nothing but text."""

from collections import Counter

from matrio_env.core.game import Options, View
from matrio_env.core.telling import counted
from matrio_env.games.letter_grid.rules import State
from matrio_env.games.letter_grid.text.notation import edge_letters, result_line

_ROUNDS_TOLD = 3
_FIRST = {
    "random": "A coin toss decides who places first.",
    "challenger": "The challenger places first.",
    "challenged": "The player who labels the rows places first.",
}
_NOTATION = (
    "A card is a number and its letters. 6A scores 12 on a square whose row and column are both A, "
    "and 6 on a B or C one. It scores nothing where the two letters differ.",
    "Squares are r1c1 to r3c3, always as you see them. Labels are given in order: BCA makes your "
    "first row or column B. The rival's labels stay secret until the scoring, but where they put "
    "their cards may give them away, or may be a bluff.",
    "A move is a labelling, such as BCA, or a card and a square, such as: 6A r1c2",
)


def fine_print(options: Options) -> tuple[str, ...]:
    if "rounds" not in options:
        return "player_0 labels the columns and places first. player_1 labels the rows.", *_NOTATION
    return (
        f"Rounds in this match: {options['rounds']}. Each player starts with "
        f"{options['inventory_size']} secret cards, drawn at random from the numbers 1 to 9 with "
        f"one to three letters. {_FIRST[options['first']]} That player places five cards, and the "
        "other four.",
        "You choose your deck one card at a time. Such a move is just the card, such as: 6A",
        *_NOTATION,
    )


def _cards(cards: list[str]) -> str:
    counts = Counter(cards).items()
    return ", ".join(card + f" x{copies}" * (copies > 1) for card, copies in counts) or "none"


def _round(played: View, seat: int) -> list[str]:
    columns, rows = edge_letters(played, seat)
    is_challenger = played["challenger"] == seat
    role = "are the challenger, and label the columns" if is_challenger else "label the rows"
    placed = sorted(
        (each["turn"], f"player_{each['seat']} {each['card']} r{row}c{column}")
        for row, squares in enumerate(played["board"], 1)
        for column, each in enumerate(squares, 1)
        if each
    )
    return [
        f"You {role}. Columns c1 to c3: {' '.join(columns)}. Rows r1 to r3: {' '.join(rows)}.",
        f"Placed, in order: {', '.join(words for _, words in placed) or 'nothing'}",
        *([f"Result: {result_line(played['result'])}"] if played["result"] else []),
    ]


def briefing(state: State, view: View) -> str:
    seat, rival, lines = view["seat"], 1 - view["seat"], []
    for number, played in list(enumerate(view["earlier_rounds"], 1))[-_ROUNDS_TOLD:]:
        lines += [f"Round {number}:", *_round(played, seat)]
    if view["rounds"] > 1:
        wins = f"{view['wins'][seat]} to the rival's {view['wins'][rival]}"
        lines.append(f"This is round {view['round']} of {view['rounds']}. You have won {wins}.")
        lines.append(
            f"The rival owns {view['inventory_sizes'][rival]} cards. "
            f"You know of these: {_cards(view['shown'][rival])}"
        )
    lines += _round(view, seat)
    if view["starter"] is not None:
        lines.append(f"player_{view['starter']} places first.")
    if view["phase"] == "deck":
        lines.append(f"Your cards that are not in your deck: {_cards(view['reserves'][seat])}")
    hidden = counted(view["hand_sizes"][rival], "hidden card")
    theirs = _cards(view["hands"][rival]) if view["hands"][rival] else hidden
    lines.append(f"Left in the rival's deck: {theirs}")
    return "\n".join([*lines, f"Left in your deck: {_cards(view['hands'][seat])}"])
