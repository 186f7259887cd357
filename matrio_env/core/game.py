"""What a game declares to the Python side of the package."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from matrio_env.compiler.bits import members
from matrio_env.core.actions import Actions
from matrio_env.core.features import Features
from matrio_env.core.layout import Layout
from matrio_env.core.options import Option
from matrio_env.core.scene import Scene
from matrio_env.core.state import RUNNING, STATUS_NAMES, GameState
from matrio_env.core.telling import Telling
from matrio_env.core.telling import View as View

Options = Mapping[str, Any]


def nothing_unseen(state: Any) -> list[float]:
    return []


@dataclass(frozen=True, kw_only=True, eq=False)
class Game:
    """A game's declarations. Its rules are the `verbs` that it defines for its `state`."""

    name: str
    title: str
    summary: str
    version: int = 0
    players: int
    state: type[GameState]
    actions: Actions
    observation: Layout
    describe: Callable[[Any, int | None], View]
    """(state, seat) -> the game's own keys of what that seat knows. None sees everything."""
    as_text: Callable[[View], str]
    why_illegal: Callable[[Any, int], str]
    """(state, action) -> the rule that the action breaks, from what the mover knows."""

    options: tuple[Option, ...] = ()
    configure: Callable[[Any, Options], None] = lambda state, options: None
    """Copies checked options into the state's lasting fields."""
    score_unit: float = 1.0
    """The points that `reward="score"` pays 1 for."""
    knockout_cost: Callable[[Options], float] = lambda options: 1.0
    """What `reward="score"` charges a player who is knocked out or forfeits."""
    has_deals: bool = True
    """False if the players start every game with the same cards."""
    has_chance: bool = True
    """False if no game ever draws on its generator."""
    always_has_winner: bool = False
    """True if every game is finished with a winner, and none is truncated."""
    max_picks: Callable[[Options], int] | None = None
    """The most picks that a game can take. None if there is no limit, or none is known."""
    position_keys: tuple[str, ...] = ()
    stage: Callable[[np.ndarray, Options], None] = lambda states, position: None
    """Turns the freshly dealt game in `states[0]` into a position, or raises InputError."""
    writes_compact: bool = False
    """Whether the blocks declare their scales, and `observe` writes only through `packing`."""
    history: Callable[[Options], Layout] | None = None
    lacks_history: Callable[[np.ndarray], np.ndarray] | None = None
    """For an array of states: which were staged after moves that `recall` cannot give."""
    hidden: Layout | None = None
    """The blocks that the verb `reveal` writes."""
    moves: Features | None = None
    """What the encoder `moves` is made of: only facts that follow from the rules."""
    features: Features | None = None
    """What the encoders `features`, `actions` and `candidates` are made of."""
    details: Features | None = None
    """What `detailed` is made of. Without them, it is `candidates`."""
    unseen: str | Callable[[Any], list[float]] = nothing_unseen
    """What no player observes, from 0 to 1: a block of `hidden`, or a function of the state."""
    draw: Callable[[View], Scene] | None = None
    narrate: Callable[[View, str, View], str] | None = None
    """(view, action name, next view) -> what that viewer saw happen, or "" for nothing."""
    how_to_play: tuple[str, ...] = ()
    telling: Telling = field(default_factory=Telling)
    whole_move: tuple[str, str] | None = None
    """The two action blocks that together make one move, such as a card and its place."""

    @property
    def id(self) -> str:
        return f"{self.name}_v{self.version}"

    def view(self, state: GameState, seat: int | None) -> View:
        # A field is found ten times as fast by key as by attribute.
        fields: Any = state
        return {
            "game": self.name,
            "seat": seat,
            "status": STATUS_NAMES[fields["status"]],
            "to_move": int(fields["player"]) if fields["status"] == RUNNING else None,
            **{key: list(members(fields[key])) for key in ("out", "forfeited", "winners")},
            **self.describe(state, seat),
        }


def status_line(view: View) -> str:
    """Whose turn it is, or how the game ended."""
    if view["status"] == "running":
        return f"player_{view['to_move']} to move"
    if view["status"] == "truncated":
        return "stopped at the round limit"
    winners = " and ".join(f"player_{seat}" for seat in view["winners"])
    forfeits = "".join(f"player_{seat} forfeits; " for seat in view["forfeited"])
    return f"{forfeits}{winners} {'wins' if len(view['winners']) == 1 else 'share the win'}"
