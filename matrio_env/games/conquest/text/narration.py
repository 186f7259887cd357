"""Matrix Conquest told move by move, from one viewer's knowledge."""

from matrio_env.core.game import View
from matrio_env.core.telling import IS_OUT, Telling, counted, listed
from matrio_env.games.conquest.text import briefing, guidance
from matrio_env.games.conquest.text.aftermath import FIGHT_ON, aftermath
from matrio_env.games.conquest.text.notation import squares_passed

# By stage, or by stage and the action's first word. {0} is the action's last word.
_DEEDS = {
    "faction": "picks {0}",
    "recruit": "recruits on {0}",
    "reinforce": "adds another agent on {0}",
    "replicate": "discards {0} to replicate",
    "source": "plays {0} for another roll",
    "fight": "plays {0} as a six",
    "fight pass": "plays no card",
    "escape": "has an agent escape to {0}",
    "mission revolution": "plays {0} as a Revolution",
    "discard": "discards {0}",
    "plan": "plans a roll of {0}",
    # These begin a move, which is told once it is made, or do nothing.
    **dict.fromkeys(("source from", "owner"), ""),
    **dict.fromkeys(("replicate pass", "source pass", "drop pass", "mission pass"), ""),
}


def _transport(before: View, choice: str, after: View) -> str:
    move = before["move"]
    whose = f" of player_{move['owner']}" * (move["owner"] != before["to_move"])
    if before["stage"] == "drop":
        square = squares_passed(move)[int(choice) - 1]
        return f"drops 1 agent{whose} on {square}, short of {move['to']}"
    if after["stage"] == "count":
        return ""
    agents, end = (int(choice), move["to"]) if before["stage"] == "count" else (1, choice)
    return f"moves {counted(agents, 'agent')}{whose} from {move['from']} to {end}"


def _set(before: View, action: str, after: View) -> str:
    """Others see a set only once it is whole, and then on the pile."""
    if after["set"] or before == after:
        return ""
    if picked := before["set"]:
        cards, is_peek = listed([*picked["cards"], action]), picked["kind"] == "peek"
    else:
        # Zion stops to keep a card after a trio, so the turn cannot have passed and cleared this.
        is_trio = after["mission"]["trio"] > before["mission"]["trio"]
        is_peek = before["factions"][before["to_move"]] == "zion" and not is_trio
        cards = after["discards"][0] if is_peek else "a set"
    return f"discards {cards} to {'peek at the deck' if is_peek else 'draw three'}"


def _mission(before: View, action: str, after: View) -> str:
    verb, _, square = action.partition(" ")
    taken = before["discards"][:1] if verb == "take" else []
    if verb == "take":
        deed = f"takes {taken[0]} from the discards"
    elif verb == "sacrifice":
        deed = f"sacrifices an agent on {square} to draw"
    else:
        deed = "draws from the deck" if verb == "draw" else _set(before, action, after)
    held = before["known"][before["to_move"]] + taken
    new = [card for card in after["known"][before["to_move"]] if card not in held]
    return f"{deed}, and gets {listed(new)}" if deed and new else deed


def _deed(before: View, action: str, after: View) -> str:
    stage, mover = before["stage"], before["to_move"]
    verb, choice = action.split()[0], action.split()[-1]
    if (deed := _DEEDS.get(f"{stage} {verb}", _DEEDS.get(stage))) is not None:
        return deed.format(choice)
    if before["phase"] == "transport":
        return _transport(before, choice, after)
    if verb == "target":
        rival = guidance.player_at(before, choice)
        return f"overthrows {rival}" if stage == "overthrow" else f"looks at {rival}'s hand"
    if stage != "keep":
        return _mission(before, action, after)
    if before["seat"] not in (None, mover):
        return "keeps one of two cards"
    return f"keeps {action} and discards {next(c for c in before['offered'] if c != action)}"


def narrate(before: View, action: str, after: View) -> str:
    deed = _deed(before, action, after)
    return deed and f"player_{before['to_move']} {deed}."


def _verdict(view: View) -> str:
    if view["status"] == "truncated":
        return f"More than one army is left after {counted(view['max_cycles'], 'round')}."
    (winner,) = view["winners"]
    agents = counted(view["totals"][winner], "agent")
    return f"Only player_{winner} is left on the board, with {agents}."


TELLING = Telling(
    wording=guidance.wording,
    prompt=guidance.prompt,
    explanation=guidance.explanation,
    own_rules=guidance.own_rules,
    is_mid_move=guidance.is_mid_move,
    aftermath=aftermath,
    verdict=_verdict,
    landmarks={"fight": FIGHT_ON, "knock-out": IS_OUT},
    score="Agents",
    fine_print=briefing.fine_print,
    briefing=briefing.briefing,
    move_name=briefing.move_name,
    closing=briefing.closing,
)
