"""Matrix Conquest for a reader who has nothing but text."""

from collections.abc import Sequence

from matrio_env.core.game import Options, View
from matrio_env.core.telling import listed
from matrio_env.games.conquest.odds import WIN_CHANCE
from matrio_env.games.conquest.state import State
from matrio_env.games.conquest.text.notation import turn_lines

_FIGHTS = ((2, 1), (5, 4), (8, 4))


def fine_print(options: Options) -> tuple[str, ...]:
    plans = "plans ahead" if options["architect_plans_ahead"] else "does not plan ahead"
    odds = listed(f"{a} agents beat {b} in {WIN_CHANCE[a, b]:.0%} of fights" for a, b in _FIGHTS)
    return (
        f"The limit is {options['max_cycles']} rounds, and the Architect {plans}. A roll-off picks "
        "who starts, and the turn goes up through the seats. A stack is one player's agents on one "
        "square. A player with no agents is out and discards their hand, so one lost fight can end "
        "your game, even before your first turn.",
        "The board is a chessboard, a1 to h8, and there is one deck of 52 cards. A played king "
        "goes under the deck, and a 6 or a queen under the discards. These are shuffled into a new "
        "deck when it runs out. A line is filled by having agents on all its eight squares.",
        f"Every shared square is fought over, whoever's turn it is. If no card is played, {odds}.",
        "A move spends one roll, and an agent may move again with another. 'from a1 to d4 move 5' "
        "spends a 3 and takes five agents. 'from a1 to d4 move 5 drop on b2 b2 c3' leaves two of "
        "them on b2 and one on c3. The Merovingian must spend his Manipulation rolls too, and "
        "moves his own agents with an ordinary roll if one fits.",
        "To play, keep or discard a card, as you are asked, name only the card. Forced moves are "
        "made for you, and you are shown the position that all moves since your last have led to.",
    )


def move_name(words: Sequence[str]) -> str:
    """A lone agent is not asked how many move, but its move reads like any other."""
    return " ".join(words) + " move 1" * words[-1].startswith("to ")


def closing(view: View) -> str:
    return "pass" if view["stage"] == "drop" else ""


def _player(view: View, seat: int) -> str:
    name = f"player_{seat} ({view['factions'][seat] or 'no faction yet'})"
    if seat in view["out"]:
        return f"{name} is out."
    squares: dict[int, list[str]] = {}
    for square, agents in view["agents"][seat].items():
        squares.setdefault(agents, []).append(square)
    stacks = "; ".join(
        f"{size}{' each' * (len(squares[size]) > 1)} on {' '.join(squares[size])}"
        for size in sorted(squares, reverse=True)
    )
    known = view["known"][seat]
    unknown = view["hand_sizes"][seat] - len(known)
    hand = ", ".join([*known, *[f"{unknown} unknown"] * (unknown > 0)]) or "empty"
    return f"{name}. Agents, {view['totals'][seat]} in all: {stacks}. Hand: {hand}."


def briefing(state: State, view: View) -> str:
    lines = [f"Round {view['round']} of {view['max_cycles']}."]
    if view["phase"]:
        lines[0] += f" It is player_{view['active']}'s {view['phase']} phase."
    if (move := view["last_move"]) and move["to"]:
        agents = f"player_{move['owner']}'s agents"
        lines.append(f"The latest move took {agents} from {move['from']} to {move['to']}.")
    if view["fought"]:
        lines.append(f"The latest fights were on {' '.join(view['fought'])}.")
    lines += [_player(view, seat) for seat in range(len(view["agents"]))]
    legend = "Piles are listed from the top."
    legend += " In the deck, 3:KS means that the third card is KS." * any(view["deck"])
    return "\n".join([*lines, legend, *turn_lines(view, in_full=True)])
