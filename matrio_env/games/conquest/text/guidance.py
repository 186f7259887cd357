"""What a person needs to play Matrix Conquest: the rules, a prompt, and a name for each pick."""

from matrio_env.core.game import View
from matrio_env.core.telling import counted
from matrio_env.games.conquest.pieces import PLAYERS
from matrio_env.games.conquest.text.notation import squares_passed

_ABILITIES = {
    "architect": (
        "The Architect chooses the length of each roll as he spends it. If the game has him plan "
        "ahead, he names two rolls a turn early instead.",
        "The Architect may hold nine cards.",
    ),
    "smith": (
        "Smith may replicate after recruiting: discard a card for one more agent.",
        "Smith may discard a pair once in Mission, to draw three.",
    ),
    "merovingian": (
        "The Merovingian has two more rolls, for Manipulation, which may move anyone's agents.",
        "The Merovingian looks at one rival's hand at the end of every turn.",
    ),
    "zion": (
        "Zion rolls a die for each agent that loses a fight. On a 5 or 6 it escapes to another of "
        "Zion's stacks, if there is one.",
        "Zion draws two cards for each one from the deck, keeps one and discards the other.",
        "In Mission, as often as it likes, Zion may sacrifice any agent but its last to draw a "
        "card, or discard a card to peek at the next seven of the deck.",
    ),
}
HOW_TO_PLAY = (
    "The last player with agents on the board wins. If the round limit stops the game first, the "
    "survivors share the win. Each turn has four phases.",
    "Recruit: add an agent to one of your stacks. A player has at most 64.",
    "Transport: roll two dice, or three if you alone hold the most squares. Each roll moves any "
    "part of a stack that far, straight or diagonally, and must be used if it can be. You may pass "
    "over or land on anyone, and drop agents on the way. A king from your hand buys another roll.",
    "Combat: on each shared square, each side rolls two dice an agent and counts its sixes. The "
    "sides then take turns to play a 6 or a queen as one more, until all pass. Those below the top "
    "count lose their agents there, and a tie is rolled again.",
    "Mission: draw from the deck, or take the top discard. If you alone fill the most rows, "
    "columns and long diagonals, draw one more. Once a turn, discard three of a kind to draw "
    "three. A five-card straight flush, with the ace high or low, is a Revolution: it puts a rival "
    "of your choice out. Then discard down to seven cards.",
    *(rule for rules in _ABILITIES.values() for rule in rules),
)

_PROMPTS = {
    "faction": "Pick a faction.",
    "recruit": "Recruit: choose one of your stacks, to add an agent to it.",
    "replicate": "Discard a card for one more agent, or do not replicate.",
    "reinforce": "Choose one of your stacks for the extra agent.",
    "owner": "Choose whose agents move from {source}.",
    "destination": "Choose where the move from {source} ends. Its length spends that roll.",
    "count": "Choose how many agents move from {source} to {end}.",
    "drop": "Drop an agent on a square between {source} and {end}, or drop no more.",
    "escape": "Choose one of your stacks for an escaping agent to join.",
    "keep": "Keep one of the two cards drawn. The other is discarded.",
    "overthrow": "Choose the rival whom your Revolution puts out of the game.",
    "discard": "You are over the hand limit. Choose a card to discard.",
    "plan": "Name a roll for your next turn.",
    "insight": "Choose a rival whose hand you will look at.",
}
_PASSES = {
    "replicate": "do not replicate",
    "source": "end the transport",
    "drop": "drop no more",
    "fight": "play no card",
    "mission": "end the mission",
}
_PLAIN = {
    "draw": "draw from the deck",
    "peek": "peek at the deck",
    "pair": "discard a pair",
    "trio": "discard three of a kind",
}


def own_rules(view: View) -> tuple[str, ...]:
    return _ABILITIES.get(view["factions"][view["seat"]], ())


def explanation(view: View, action: str) -> str:
    return " ".join(_ABILITIES.get(action.split()[-1], ()))


def is_mid_move(view: View) -> bool:
    return bool(view["move"] or view["set"])


def player_at(view: View, seats_on: str) -> str:
    return f"player_{(view['to_move'] + int(seats_on)) % PLAYERS}"


def wording(view: View, action: str) -> str:
    verb, _, choice = action.partition(" ")
    stage = view["stage"]
    if verb == "owner":
        return f"agents of {player_at(view, choice)}"
    if verb == "target":
        return f"{'look at' if stage == 'insight' else 'overthrow'} {player_at(view, choice)}"
    if verb == "drop" and stage == "drop" and int(choice) <= len(squares_passed(view["move"])):
        return f"drop on {squares_passed(view['move'])[int(choice) - 1]}"
    if verb == "sacrifice":
        return f"sacrifice an agent on {choice}"
    if verb == "take" and view["discards"]:
        return f"take {view['discards'][0]}"
    return _PASSES.get(stage, action) if verb == "pass" else _PLAIN.get(action, action)


def _transport(view: View) -> str:
    lengths = [str(length) for length in view["rolls"] if length]
    free, manipulations = view["rolls"].count(None), list(map(str, view["manipulations"]))
    rolls = [f"Rolls left: {', '.join(lengths)}."] * bool(lengths)
    rolls += [f"You have {counted(free, 'roll')} of any length."] * bool(free)
    rolls += [f"Rolls for anyone's agents: {', '.join(manipulations)}."] * bool(manipulations)
    has_king = any(card.startswith("K") for card in view["hands"][view["to_move"]])
    king = " You may play a king for another roll." * has_king
    if not rolls:
        return f"Your rolls are spent, so end the transport.{king}"
    return f"Choose a stack to move. {' '.join(rolls)} The transport ends once none fits.{king}"


def _fight(view: View) -> str:
    sixes, seat = view["fight"]["sixes"], view["to_move"]
    most = max(count for other, count in enumerate(sixes) if other != seat and count is not None)
    standing = f"On {view['fight']['square']} you have {counted(sixes[seat], 'six')} to {most}."
    return f"{standing} Play a 6 or a queen as one more, or play no card."


def _mission(view: View) -> str:
    if picking := view["set"]:
        aim = "see the next seven of the deck" if picking["kind"] == "peek" else "draw three"
        return f"Pick {'another' if picking['cards'] else 'a'} card to discard, to {aim}."
    faction = view["factions"][view["to_move"]]
    has_drawn = view["mission"]["drawn"] or not (view["deck"] or view["discards"])
    choices = ["play a straight flush as a Revolution"]
    choices += ["discard three of a kind to draw three"] * (not view["mission"]["trio"])
    if faction == "smith" and not view["mission"]["pair"]:
        choices.append("discard a pair to draw three")
    if faction == "zion":
        choices += [
            "discard a card to peek at the deck",
            "sacrifice one of your own agents to draw",
        ]
    duty = "End the mission." if has_drawn else "Draw from the deck, or take the top discard."
    return f"{duty} First, if you can, you may {', or '.join(choices)}."


def prompt(view: View) -> str:
    if composed := {"source": _transport, "fight": _fight, "mission": _mission}.get(view["stage"]):
        return composed(view)
    move = view["move"] or {}
    return _PROMPTS[view["stage"]].format(source=move.get("from"), end=move.get("to"))
