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
        f"The limit is {options['max_cycles']} rounds, and the Architect {plans}. The turn goes up "
        "through the seats. A player with no agents is out.",
        "The board is a chessboard, a1 to h8, and there is one deck of 52 cards. A played king "
        "goes under the deck, and a 6 or a queen under the discards. These are shuffled into a new "
        "deck when it runs out.",
        f"If no card is played, {odds}.",
        "One roll is one move: from a1 to d4 move 3. To drop agents on the way, add a square for "
        "each: from a1 to d4 move 3 drop on b2. A card alone plays, keeps or discards that card.",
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
    stacks = "; ".join(f"{n} on {' '.join(squares[n])}" for n in sorted(squares, reverse=True))
    known = view["known"][seat]
    cards = [*known, *[f"{view['hand_sizes'][seat] - len(known)} unknown"] * (seat != view["seat"])]
    hand = ", ".join(cards) or "empty"
    return f"{name}. Agents, {view['totals'][seat]} in all: {stacks}. Hand: {hand}."


def briefing(state: State, view: View) -> str:
    lines = [f"Round {view['round']} of {view['max_cycles']}."]
    if view["phase"]:
        lines[0] += f" It is player_{view['active']}'s {view['phase']} phase."
    if (move := view["last_move"]) and move["to"]:
        lines.append(
            f"The last move took player_{move['owner']} from {move['from']} to {move['to']}."
        )
    if view["fought"]:
        lines.append(f"Fights this turn: {' '.join(view['fought'])}")
    lines += [_player(view, seat) for seat in range(len(view["agents"]))]
    legend = "Known cards of the deck, as place:card, and the discards are listed from the top."
    return "\n".join([*lines, legend, *turn_lines(view)])
