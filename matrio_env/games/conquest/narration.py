"""Matrix Conquest told move by move, from one viewer's knowledge."""

from matrio_env.core.game import View
from matrio_env.games.conquest.notation import squares_passed
from matrio_env.games.conquest.pieces import PLAYERS

HOW_TO_PLAY = (
    "The last player with agents on the board wins. Each turn has four phases.",
    "Recruit: add an agent to one of your stacks.",
    "Transport: each roll moves agents that far in a straight line, and must be used if it can be. "
    "You may drop agents on the way. A king buys another roll.",
    "Combat: on a shared square, each side rolls two dice an agent. A 6 or a queen from the hand "
    "adds a six. The side with the most sixes survives.",
    "Mission: draw, or take the top discard. Three of a kind draws three. A five-card straight "
    "flush puts a rival out.",
    "The Architect chooses his rolls. Smith trades a card for an agent, or a pair for three cards. "
    "The Merovingian has two more rolls, for anyone's agents, and looks at hands. Zion's losers "
    "may escape; it draws two cards to keep one, and may sacrifice an agent for a card.",
)

# By stage, or by stage and the action's first word. {0} is the action's last word.
_DEEDS = {
    "faction": "picks {0}",
    "recruit": "recruits on {0}",
    "reinforce": "adds another agent on {0}",
    "replicate": "discards {0} to replicate",
    "replicate pass": "does not replicate",
    "source": "plays {0} for another roll",
    "source from": "starts a move from {0}",
    "source pass": "ends the transport",
    "drop pass": "drops no more agents",
    "fight": "plays {0} as a six",
    "fight pass": "plays no card",
    "escape": "escapes to {0}",
    "mission draw": "draws from the deck",
    "mission sacrifice": "sacrifices an agent on {0}",
    "mission revolution": "starts a Revolution with {0}",
    "mission pass": "ends the mission",
    "discard": "discards {0}",
    "plan": "plans a roll of {0}",
}


def _agents(number: int) -> str:
    return f"{number} agent{'s' * (number != 1)}"


def _transport(before: View, choice: str, after: View) -> str:
    move, mover = before["move"], before["to_move"]
    if before["stage"] == "owner":
        return f"chooses player_{(mover + int(choice)) % PLAYERS}'s agents"
    if before["stage"] == "drop":
        return f"drops an agent on {squares_passed(move)[int(choice) - 1]}"
    if after["stage"] == "count":
        return f"heads for {choice}"
    agents, end = (int(choice), move["to"]) if before["stage"] == "count" else (1, choice)
    whose = f" of player_{move['owner']}" * (move["owner"] != mover)
    return f"moves {_agents(agents)}{whose} from {move['from']} to {end}"


def _set(before: View, action: str, after: View) -> str:
    """Others see a set only once it is whole, and then on the pile."""
    mover = before["to_move"]
    if after["set"]:
        return f"picks {action}" if before["set"] else f"begins a {action}"
    if before["set"]:
        return (
            f"discards {' '.join([*before['set']['cards'], action])} for a {before['set']['kind']}"
        )
    if before == after:
        return ""
    done = [kind for kind in ("pair", "trio") if after["mission"][kind] > before["mission"][kind]]
    is_peek = before["factions"][mover] == "zion" and not done
    return "discards a card to see the deck" if is_peek else "discards a set to draw three"


def _deed(before: View, action: str, after: View) -> str:
    stage, mover = before["stage"], before["to_move"]
    verb, choice = action.split()[0], action.split()[-1]
    if deed := _DEEDS.get(f"{stage} {verb}", _DEEDS.get(stage)):
        return deed.format(choice)
    if before["phase"] == "transport":
        return _transport(before, choice, after)
    if verb == "target":
        rival = f"player_{(mover + int(choice)) % PLAYERS}"
        return f"overthrows {rival}" if stage == "overthrow" else f"looks at {rival}'s hand"
    if stage == "keep":
        return f"keeps {action if before['seat'] in (None, mover) else 'one of two cards'}"
    return f"takes {before['discards'][0]}" if verb == "take" else _set(before, action, after)


def _rolls(before: View, after: View) -> list[str]:
    """The dice that open a transport phase."""
    if after["phase"] != "transport" or before["phase"] == "transport":
        return []
    thrown = ", ".join(str(length) for length in after["rolls"] if length)
    extra = ", ".join(map(str, after["manipulations"]))
    return [f"Rolls: {thrown}{f'; for Manipulation {extra}' * bool(extra)}."] * bool(thrown)


def _fights(before: View, after: View) -> list[str]:
    """A fight between empty hands asks nobody, so these words are all that shows of it."""
    if before["phase"] not in ("transport", "combat"):
        return []
    squares = [square for square in after["fought"] if square not in before["fought"]]
    changes = enumerate(zip(before["totals"], after["totals"], strict=True))
    return [f"Fight on {', '.join(squares)}."] * bool(squares) + [
        f"player_{seat} loses {_agents(was - now)}." for seat, (was, now) in changes if now < was
    ]


def narrate(before: View, action: str, after: View) -> str:
    deed = _deed(before, action, after)
    sentences = [f"player_{before['to_move']} {deed}."] * bool(deed)
    return " ".join(sentences + _fights(before, after) + _rolls(before, after))
