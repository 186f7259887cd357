"""Set deals and mid-game positions of Matrix Conquest."""

from itertools import chain
from typing import Any

import numpy as np

from matrio_env.compiler.bits import count, has, lowest, members, only, set_of
from matrio_env.compiler.jit import kernel
from matrio_env.compiler.record import Ints
from matrio_env.core.errors import InputError, brief, one_of, whole_number
from matrio_env.core.game import Options
from matrio_env.core.positions import (
    read_cards,
    read_hands,
    read_list,
    read_mapping,
    read_seat,
    refuse_repeats,
)
from matrio_env.core.state import RUNNING, still_in
from matrio_env.games.conquest.board import contested, first_from, owners_on
from matrio_env.games.conquest.cards import DEALT_FACE_UP
from matrio_env.games.conquest.pieces import (
    ARCHITECT,
    CARDS,
    FACTIONS,
    LONGEST_ROLL,
    MEROVINGIAN,
    PLAYERS,
    SQUARE_COUNT,
    SQUARES,
    TOKENS,
)
from matrio_env.games.conquest.rules import go_to_decision
from matrio_env.games.conquest.state import (
    ANY_LENGTH,
    FACTION,
    MISSION,
    NEXT_FIGHT,
    RECRUIT,
    ROLL,
    SOURCE,
    State,
)
from matrio_env.games.conquest.transport import sources

_CARD_KEYS = ("hands", "deck", "discards")
_TABLE_KEYS = ("agents", "factions", "starter", "active", "round", "phase")
_PHASE_OF_DICE = {"rolls": "transport", "manipulations": "transport", "sixes": "combat"}
POSITION_KEYS = (*_CARD_KEYS, *_TABLE_KEYS, *_PHASE_OF_DICE)
_FIRST_STAGES = {"recruit": RECRUIT, "transport": ROLL, "combat": NEXT_FIGHT, "mission": MISSION}


def read_factions(value: object) -> list[int]:
    """Four different factions, as a list or with commas between them."""
    names = read_list("factions", value.split(",") if isinstance(value, str) else value)
    if len(names) != PLAYERS:
        raise InputError(
            f"factions must name {', '.join(FACTIONS.names)} in some order (the option may also "
            f"be 'pick' or 'random'), not {brief(value)}."
        )
    factions = [FACTIONS.parse(name) for name in names]
    refuse_repeats(FACTIONS, factions)
    return factions


def stage(states: np.ndarray, position: Options) -> None:
    state: State = states[0]
    if "factions" in position:
        _fill(state.factions, read_factions(position["factions"]))
        state.stage = RECRUIT
    if state.stage == FACTION and not position.keys() <= {*_CARD_KEYS, "starter"}:
        raise InputError("With factions='pick', a position past the deal needs its 'factions'.")
    if "agents" in position:
        _place_agents(state, position["agents"])
    _place_cards(state, position)
    _set_turn(state, position)
    if state.stage != FACTION:
        _set_phase(states, position)


def _fill(field: Ints, values: list[int]) -> None:
    for place, value in enumerate(values):
        field[place] = value


def _place_agents(state: State, agents: object) -> None:
    for seat, entry in enumerate(read_list("agents", agents, PLAYERS)):
        stacks = {
            square: whole_number(f"agents[{seat}][{SQUARES[square]!r}]", size, 1, TOKENS)
            for square, size in read_mapping(f"agents[{seat}]", entry, SQUARES).items()
        }
        total = sum(stacks.values())
        state.totals[seat] = whole_number(f"The sum of agents[{seat}]", total, 0, TOKENS)
        state.occupied[seat] = set_of(stacks)
        state.out |= 0 if stacks else only(seat)
        for square in range(SQUARE_COUNT):
            state.agents[seat, square] = stacks.get(square, 0)
    if count(still_in(state)) < 2:
        raise InputError("A position needs agents of at least two players.")


def _place_cards(state: State, position: Options) -> None:
    """Cards that the position does not place keep their shuffled order, under the listed deck."""
    shuffled = [
        *(lowest(state.hands[seat]) for seat in range(PLAYERS)),
        *state.pile.tolist()[: state.pile_size][::-1],
        *state.deck.tolist()[: state.deck_size][::-1],
    ]
    hands = read_hands("hands", position.get("hands", [[]] * PLAYERS), CARDS, PLAYERS)
    deck = read_cards("deck", position.get("deck", []), CARDS)
    pile = read_cards("discards", position.get("discards", []), CARDS)
    placed = list(chain(*hands, deck, pile))
    refuse_repeats(CARDS, placed)
    rest = [card for card in shuffled if card not in placed]
    for seat in range(PLAYERS):
        if has(state.out, seat) and hands[seat]:
            raise InputError(f"player_{seat} has no agents, so is out and can hold no cards.")
        if "hands" not in position and not has(state.out, seat):
            hands[seat], rest = rest[:1], rest[1:]
        state.hands[seat] = set_of(hands[seat])
    if "discards" not in position:
        pile, rest = rest[:DEALT_FACE_UP], rest[DEALT_FACE_UP:]
    _fill(state.deck, (deck + rest)[::-1])
    _fill(state.pile, pile[::-1])
    state.deck_size, state.pile_size, state.public = len(deck + rest), len(pile), set_of(pile)


def _set_turn(state: State, position: Options) -> None:
    starter = position.get("starter", position.get("active", int(state.starter)))
    state.starter = read_seat("starter" if "starter" in position else "active", starter, PLAYERS)
    first_in = int(first_from(still_in(state), state.starter))
    state.active = state.player = read_seat("active", position.get("active", first_in), PLAYERS)
    if has(state.out, state.active):
        raise InputError(f"player_{state.active} has no agents, so cannot be active.")
    state.cycles = whole_number("round", position.get("round", 1), 1, int(state.max_cycles)) - 1


def _set_phase(states: np.ndarray, position: Options) -> None:
    state: State = states[0]
    phase = one_of("phase", position.get("phase", "recruit"), _FIRST_STAGES)
    state.stage = _FIRST_STAGES[phase]
    dice = {key: read_list(key, position.get(key, [])) for key in _PHASE_OF_DICE}
    for key, home in _PHASE_OF_DICE.items():
        if dice[key] and phase != home:
            raise InputError(f"'{key}' belongs to the {home} phase. Set 'phase' to '{home}'.")
    if phase == "combat":
        _check_fight(state)
    elif phase == "transport" and position.keys() & {"rolls", "manipulations"}:
        _set_rolls(state, dice["rolls"], dice["manipulations"])
    elif contested(state):
        raise InputError(
            f"{SQUARES[lowest(contested(state))]} is shared, which it can be only in combat, or "
            "in transport with 'rolls' given."
        )
    _go_to_decision(states)
    if state.status != RUNNING:
        raise InputError("The game would end before anybody had a decision to make.")
    if dice["sixes"]:
        _set_sixes(state, dice["sixes"])


def _set_rolls(state: State, rolls: list[Any], manipulations: list[Any]) -> None:
    faction = state.factions[state.active]
    if manipulations and faction != MEROVINGIAN:
        raise InputError("Only the Merovingian has 'manipulations'.")
    chooses = faction == ARCHITECT and not state.architect_plans_ahead
    for key, lengths, counts, most in (
        ("rolls", rolls, state.rolls, 3),
        ("manipulations", manipulations, state.manipulations, 2),
    ):
        if len(lengths) > most:
            raise InputError(f"A position may have at most {most} {key}, not {len(lengths)}.")
        for length in lengths:
            is_open = chooses and length is None
            counts[ANY_LENGTH if is_open else whole_number("A roll", length, 1, LONGEST_ROLL)] += 1
    state.stage = SOURCE
    if not (state.hands[state.active] or sources(state)):
        raise InputError("With no usable roll and no card, the transport phase is already over.")


def _set_sixes(state: State, counts: list[Any]) -> None:
    for seat, sixes in enumerate(read_list("sixes", counts, PLAYERS)):
        if has(state.sides, seat) or sixes is not None:
            dice = 2 * int(state.agents[seat, state.battlefield])
            state.sixes[seat] = whole_number(f"sixes[{seat}]", sixes, 0, dice)


def _check_fight(state: State) -> None:
    squares = contested(state)
    sides = owners_on(state, lowest(squares)) if squares else 0
    if not any(state.hands[seat] for seat in members(sides)):
        raise InputError(
            "A position in combat needs a shared square, and a card in the hand of a side on the "
            "first one. Otherwise nobody is asked: stage the move before it."
        )


@kernel
def _go_to_decision(states: np.ndarray) -> None:
    go_to_decision(states[0])
