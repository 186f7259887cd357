"""Everything on the table in a game of Matrix Conquest, and the stages of a turn."""

import numpy as np

from matrio_env.compiler.bits import BitSet
from matrio_env.compiler.record import Ints, field, table
from matrio_env.core.state import GameState, action_set
from matrio_env.games.conquest.pieces import (
    ACTIONS,
    CARD_COUNT,
    LONGEST_ROLL,
    PLAYERS,
    SQUARE_COUNT,
)

PHASES = ("setup", "recruit", "transport", "combat", "mission", "end")
SETUP_PHASE, RECRUIT_PHASE, TRANSPORT_PHASE, COMBAT_PHASE, MISSION_PHASE, END_PHASE = range(6)

_DECISIONS = {
    "faction": SETUP_PHASE,
    **dict.fromkeys(("recruit", "replicate", "reinforce"), RECRUIT_PHASE),
    **dict.fromkeys(("source", "owner", "destination", "count", "drop"), TRANSPORT_PHASE),
    **dict.fromkeys(("fight", "escape"), COMBAT_PHASE),
    **dict.fromkeys(("mission", "keep", "overthrow", "discard", "plan"), MISSION_PHASE),
    "insight": END_PHASE,
}
# Play passes through these without stopping, unless the game ends there.
_INTERLUDES = {
    "roll": TRANSPORT_PHASE,
    "next_fight": COMBAT_PHASE,
    "losses": COMBAT_PHASE,
    "next_turn": END_PHASE,
}
STAGES = (*_DECISIONS, *_INTERLUDES)
DECISION_COUNT = len(_DECISIONS)
PHASE_OF = table([*_DECISIONS.values(), *_INTERLUDES.values()])
FACTION, RECRUIT, REPLICATE, REINFORCE, SOURCE, OWNER, DESTINATION, COUNT, DROP = range(9)
FIGHT, ESCAPE, MISSION, KEEP, OVERTHROW, DISCARD, PLAN, INSIGHT = range(9, DECISION_COUNT)
ROLL, NEXT_FIGHT, LOSSES, NEXT_TURN = range(DECISION_COUNT, len(STAGES))

UNPICKED, AT_RANDOM = -1, -2
ANY_LENGTH = 0
"""The place in `rolls` of those whose length the Architect has yet to choose."""
OFFERED = PLAYERS
"""The place in `hands` of the cards that Zion has drawn and not yet chosen between."""


class State(GameState):
    max_cycles: int = field(np.int32, lasting=True)
    architect_plans_ahead: bool = field(np.bool_, lasting=True)
    faction_option: Ints = field(np.int8, PLAYERS, lasting=True)  # or UNPICKED, or AT_RANDOM

    legal: Ints = action_set(len(ACTIONS))
    factions: Ints = field(np.int8, PLAYERS)
    starter: int = field(np.int8)
    active: int = field(np.int8)  # whose turn it is; `player` is who decides
    cycles: int = field(np.int32)
    stage: int = field(np.int8)

    agents: Ints = field(np.int8, PLAYERS, SQUARE_COUNT)
    occupied: Ints = field(np.int64, PLAYERS)
    totals: Ints = field(np.int8, PLAYERS)

    # Unspent rolls, counted by length.
    rolls: Ints = field(np.int8, LONGEST_ROLL + 1)
    manipulations: Ints = field(np.int8, LONGEST_ROLL + 1)
    plans: Ints = field(np.int8, 2)  # 0 until named
    # The move being made, or else the last one.
    source: int = field(np.int8)
    owner: int = field(np.int8)
    destination: int = field(np.int8)
    arriving: int = field(np.int8)

    fought: BitSet = field(np.int64)  # since the last transport phase began
    battlefield: int = field(np.int8)
    sides: BitSet = field(np.int8)
    losers: BitSet = field(np.int8)
    sixes: Ints = field(np.int16, PLAYERS)
    passes: int = field(np.int8)
    escaping: int = field(np.int8)

    has_drawn: bool = field(np.bool_)
    used_pair: bool = field(np.bool_)
    used_trio: bool = field(np.bool_)
    draws_due: int = field(np.int8)
    # A set being picked stays in the hand, known to its holder alone, until it is whole.
    set_size: int = field(np.int8)
    set_picked: int = field(np.int8)
    set_cards: Ints = field(np.int8, 3)

    hands: Ints = field(np.int64, PLAYERS + 1)
    deck: Ints = field(np.int8, CARD_COUNT)  # bottom first, as is the pile
    deck_size: int = field(np.int8)
    pile: Ints = field(np.int8, CARD_COUNT)
    pile_size: int = field(np.int8)

    public: BitSet = field(np.int64)  # the cards whose place everyone knows
    spied: Ints = field(np.int64, PLAYERS)  # those whose place a seat knows by Insight or Prophecy
    held_over: BitSet = field(np.int64)  # in a hand at the last reshuffle, and not shown since
    # What everyone can tell about `spied`: how deep Zion knows the deck, and, by watcher and
    # holder, how many cards of a hand are known at the least.
    peeked: int = field(np.int8)
    glimpsed: Ints = field(np.int8, PLAYERS, PLAYERS)
    looked_at: int = field(np.int8)
    # A card held over since an earlier reshuffle has a higher rank than one since a later.
    seniority: Ints = field(np.int8, CARD_COUNT)
