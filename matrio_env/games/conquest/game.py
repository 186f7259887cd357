"""Matrix Conquest's declaration."""

from matrio_env.core.game import Game, Options
from matrio_env.core.options import Option, flag, number
from matrio_env.games.conquest import (
    encoding,
    invariants,  # noqa: F401  (it defines a verb)
    knowledge,  # noqa: F401
    staging,
)
from matrio_env.games.conquest.features import candidates, details, moves
from matrio_env.games.conquest.pieces import ACTIONS, FACTIONS, PLAYERS, TOKENS
from matrio_env.games.conquest.state import AT_RANDOM, UNPICKED, State
from matrio_env.games.conquest.text import drawing, guidance, narration, notation, refusals

_UNSET = {"pick": UNPICKED, "random": AT_RANDOM}
MAX_CYCLES = 100_000


def _checked_factions(value: object) -> str | list[str]:
    if isinstance(value, str) and value in _UNSET:
        return value
    return [FACTIONS[faction] for faction in staging.read_factions(value)]


def _configure(state: State, options: Options) -> None:
    state.max_cycles = options["max_cycles"]
    state.architect_plans_ahead = options["architect_plans_ahead"]
    factions = options["factions"]
    for seat in range(PLAYERS):
        is_unset = isinstance(factions, str)
        state.faction_option[seat] = (
            _UNSET[factions] if is_unset else FACTIONS.parse(factions[seat])
        )


GAME = Game(
    name="conquest",
    title="Matrix Conquest",
    summary="Four factions, dice and cards on a chessboard",
    players=PLAYERS,
    state=State,
    actions=ACTIONS,
    writes_compact=True,
    observation=encoding.OBSERVATION,
    describe=notation.describe,
    as_text=notation.as_text,
    draw=drawing.draw,
    narrate=narration.narrate,
    how_to_play=guidance.HOW_TO_PLAY,
    telling=narration.TELLING,
    why_illegal=refusals.why_illegal,
    options=(
        Option(
            "factions",
            list(FACTIONS.names),
            "pick, random, or all four by seat",
            "Who plays which faction.",
            _checked_factions,
        ),
        flag("architect_plans_ahead", "The Architect names his two base rolls a turn ahead."),
        number("max_cycles", 100, 1, MAX_CYCLES, "The rounds after which the game is truncated."),
    ),
    configure=_configure,
    # A survivor trails the mean by less than one unit, so being out never pays.
    score_unit=TOKENS,
    # A tied fight is rolled again, and its players are asked again, any number of times.
    max_picks=None,
    position_keys=staging.POSITION_KEYS,
    stage=staging.stage,
    hidden=encoding.HIDDEN,
    moves=moves.MOVES,
    features=candidates.FEATURES,
    details=details.DETAILS,
    unseen="deck",
)
