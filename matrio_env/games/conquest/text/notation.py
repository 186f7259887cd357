"""Matrix Conquest in words: views and the text board."""

import functools

from matrio_env.compiler.bits import BitSet, count, has, members
from matrio_env.compiler.record import Ints, fields_of
from matrio_env.core.game import View, status_line
from matrio_env.core.state import NOBODY, RUNNING
from matrio_env.games.conquest.cards import known_to
from matrio_env.games.conquest.pieces import (
    ALL_CARDS,
    CARDS,
    FACTIONS,
    NOWHERE,
    PLAYERS,
    SQUARES,
)
from matrio_env.games.conquest.state import (
    COMBAT_PHASE,
    DROP,
    OFFERED,
    OWNER,
    PHASE_OF,
    PHASES,
    STAGES,
    UNPICKED,
    State,
)
from matrio_env.games.conquest.transport import distance

TASKS = {
    "faction": "pick a faction",
    "recruit": "recruit an agent",
    "replicate": "discard a card for another agent, or pass",
    "reinforce": "place the extra agent",
    "source": "start a move, play a king, or pass when no roll can be used",
    "owner": "choose whose agents move",
    "destination": "choose where the move ends",
    "count": "choose how many agents set out",
    "drop": "drop an agent on the way, or pass",
    "fight": "play a six or a queen, or pass",
    "escape": "place an escaping agent",
    "mission": "draw, use cards and abilities, or end the mission",
    "keep": "keep one of the two cards drawn",
    "overthrow": "choose whom to overthrow",
    "discard": "discard down to the hand limit",
    "plan": "name a roll for the next turn",
    "insight": "choose a hand to look at",
}
SET_NAMES = (None, "peek", "pair", "trio")


_listed = functools.lru_cache(1024)(lambda bits: tuple(members(bits)))


def _names(cards: BitSet) -> list[str]:
    return [CARDS.names[card] for card in _listed(cards)]


def lengths_of(counts: Ints) -> list[int | None]:
    return [length or None for length, times in enumerate(counts.tolist()) for _ in range(times)]


def describe(state: State, seat: int | None) -> View:
    state = fields_of(state)
    seats, hands = range(PLAYERS), state.hands.tolist()
    known = ALL_CARDS if seat is None else int(known_to(state, seat))
    is_running, is_moving = state.status == RUNNING, OWNER <= state.stage <= DROP
    shows_set = is_running and state.set_size and seat in (None, state.active)
    return {
        "round": min(int(state.cycles) + 1, int(state.max_cycles)),
        "max_cycles": int(state.max_cycles),
        "starter": int(state.starter),
        "active": int(state.active),
        "phase": PHASES[PHASE_OF[state.stage]] if is_running else None,
        "stage": STAGES[state.stage] if is_running else None,
        "factions": [
            None if each == UNPICKED else FACTIONS[each] for each in state.factions.tolist()
        ],
        "agents": [
            {SQUARES.names[at]: agents[at] for at in _listed(squares)}
            for agents, squares in zip(state.agents.tolist(), state.occupied.tolist(), strict=True)
        ],
        "totals": state.totals.tolist(),
        "rolls": lengths_of(state.rolls),
        "manipulations": lengths_of(state.manipulations),
        "plans": [length for length in state.plans.tolist() if length],
        "move": _describe_move(state) if is_moving else None,
        "last_move": None if is_moving else _describe_move(state),
        "fight": _describe_fight(state),
        "fought": [SQUARES[square] for square in members(state.fought)],
        "hands": [_names(hands[owner]) if seat in (None, owner) else None for owner in seats],
        "hand_sizes": [count(hands[owner]) for owner in seats],
        "known": [_names(hands[owner] & known) for owner in seats],
        "held_over": _names(state.held_over),
        "held_over_sizes": [count(hands[owner] & state.held_over) for owner in seats],
        "offered": _names(hands[OFFERED] & known),
        "set": {
            "kind": SET_NAMES[state.set_size],
            "cards": [CARDS[card] for card in state.set_cards.tolist()[: state.set_picked]],
        }
        if shows_set
        else None,
        "deck": [
            CARDS.names[card] if known >> card & 1 else None
            for card in reversed(state.deck.tolist()[: state.deck_size])
        ],
        "discards": [
            CARDS.names[card] for card in reversed(state.pile.tolist()[: state.pile_size])
        ],
        "mission": {
            "drawn": bool(state.has_drawn),
            "pair": bool(state.used_pair),
            "trio": bool(state.used_trio),
            "draws_due": int(state.draws_due),
        },
        "peeked": int(state.peeked),
        "looked_at": None if state.looked_at == NOBODY else int(state.looked_at),
    }


def _describe_move(state: State) -> View | None:
    if state.source == NOWHERE:
        return None
    return {
        "from": SQUARES[state.source],
        "owner": None if state.owner == NOBODY else int(state.owner),
        "to": None if state.destination == NOWHERE else SQUARES[state.destination],
        "arriving": int(state.arriving) or None,
    }


def _describe_fight(state: State) -> View | None:
    if PHASE_OF[state.stage] != COMBAT_PHASE:
        return None
    return {
        "square": SQUARES[state.battlefield],
        "sixes": [int(state.sixes[s]) if has(state.sides, s) else None for s in range(PLAYERS)],
        "passes": int(state.passes),
        "escaping": int(state.escaping),
    }


def squares_passed(move: View) -> list[str]:
    """The squares between a move's two ends, in order."""
    source, end = SQUARES.parse(move["from"]), SQUARES.parse(move["to"])
    step = (end - source) // distance(source, end)
    return [SQUARES[square] for square in range(source + step, end, step)]


def task_of(view: View) -> str:
    """What the mover is to do."""
    if view["set"]:
        return f"pick a card for the {view['set']['kind']}"
    return TASKS.get(view["stage"], "")


def _board_lines(view: View) -> list[str]:
    def stacks(square: str) -> str:
        owners = enumerate(view["agents"])
        return "+".join(f"{own[square]}p{seat}" for seat, own in owners if square in own) or "."

    cells = [[stacks(file + rank) for file in "abcdefgh"] for rank in "87654321"]
    width = 1 + max(4, *(len(cell) for row in cells for cell in row))
    return [
        f"{label} " + "".join(f"{cell:>{width}}" for cell in row)
        for label, row in zip("87654321 ", [*cells, list("abcdefgh")], strict=True)
    ]


def _player_line(view: View, seat: int) -> str:
    name = f"player_{seat} {view['factions'][seat] or '':<11}"
    if seat in view["out"]:
        return f"{name} out"
    cards = view["known"][seat] + ["??"] * (view["hand_sizes"][seat] - len(view["known"][seat]))
    return f"{name} {view['totals'][seat]:>2} agents  {' '.join(cards)}"


def turn_lines(view: View, *, in_full: bool = False) -> list[str]:
    """Unless `in_full`, the piles are cut to fit a terminal's line."""
    move, fight = view["move"], view["fight"]
    seen = [f"{place}:{card}" for place, card in enumerate(view["deck"], 1) if card]
    details = {
        f"deck ({len(view['deck'])})": " ".join(seen[: None if in_full else 11]) or "unknown",
        f"discards ({len(view['discards'])})": " ".join(
            view["discards"][: None if in_full else 10]
        ),
        "rolls": " ".join(str(length or "any") for length in view["rolls"]),
        "manipulation": " ".join(map(str, view["manipulations"])),
        "planned": " ".join(map(str, view["plans"])),
        "moving": move and f"{move['from']} to {move['to'] or '?'}",
        "drawn": " ".join(view["offered"]),
        "picked": view["set"] and " ".join(view["set"]["cards"]),
    }
    if fight:
        sides = [f"p{seat} has {n}" for seat, n in enumerate(fight["sixes"]) if n is not None]
        details[f"sixes on {fight['square']}"] = ", ".join(sides)
        details["escaping"] = fight["escaping"]
    return [f"{name}: {detail}" for name, detail in details.items() if detail]


def as_text(view: View) -> str:
    turn = f", player_{view['active']}'s {view['phase']} phase" if view["phase"] else ""
    lines = [
        f"round {view['round']} of {view['max_cycles']}{turn}",
        *_board_lines(view),
        *(_player_line(view, seat) for seat in range(PLAYERS)),
        *turn_lines(view),
        status_line(view) + (f": {task_of(view)}" if view["stage"] else ""),
    ]
    return "\n".join(line.rstrip() for line in lines)
