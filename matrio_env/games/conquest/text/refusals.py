"""Which rule of Matrix Conquest an illegal action breaks."""

from matrio_env.compiler.bits import has
from matrio_env.core.game import View
from matrio_env.games.conquest.pieces import ACTIONS, FIRST_CARD
from matrio_env.games.conquest.state import KEEP, STAGES, State
from matrio_env.games.conquest.text.notation import describe, task_of

_OWN_SQUARE = "an agent can join only a square that holds one of yours"
_RULES = {
    "faction": {"faction": "that faction is taken"},
    "recruit": {"recruit": _OWN_SQUARE, "pass": "recruiting is compulsory"},
    "reinforce": {"recruit": _OWN_SQUARE},
    "source": {
        "from": "no unspent roll can move an agent from there",
        "card": "only a king buys a roll",
        "pass": "the phase cannot end while a roll has a legal move",
    },
    "owner": {"owner": "no unspent roll can move that player's agents from this square"},
    "destination": {"to": "a move is one straight line, exactly as long as an unspent roll"},
    "count": {"move": "the stack is not that large"},
    "drop": {"drop": "agents can be dropped only on squares that the move passes through"},
    "fight": {"card": "only a six or a queen counts in a fight"},
    "escape": {"escape": _OWN_SQUARE},
    "mission": {
        "draw": "there is one draw a turn, and it needs a card in the deck or the pile",
        "take": "there is one draw a turn, and taking needs a card in the pile",
        "peek": "only Zion may peek, and it needs a card in the hand and one in the deck",
        "pair": "only Smith may discard a pair, once a turn, and he must hold one",
        "trio": "three of a kind may be discarded once a turn, and must be in the hand",
        "revolution": "the hand does not hold that straight flush",
        "sacrifice": "only Zion may sacrifice: its own agent, not the last, while a card is left",
        "pass": "the draw is compulsory",
    },
    "set": {"card": "a set is different cards of one rank, all in the hand"},
    "keep": {"card": "that is not one of the two cards drawn"},
    "overthrow": {"target": "that player is already out"},
    "insight": {"target": "that player holds no card"},
}


def why_illegal(state: State, action: int) -> str:
    block = ACTIONS.block_of(action)
    is_held = block != "card" or has(state.hands[state.player], action - FIRST_CARD)
    if not is_held and state.stage != KEEP:
        return f"{ACTIONS[action]} is not in the hand"
    rules = _RULES.get("set" if state.set_size else STAGES[state.stage], {})
    return rules.get(block) or f"it is time to {task_of(describe(state, int(state.player)))}"


def why_no_square(view: View) -> str:
    """For a click on the board where no action names the square."""
    if view["stage"] == "drop":
        return f"{_RULES['drop']['drop'].capitalize()}."
    return f"No square can be chosen now: it is time to {task_of(view)}."
