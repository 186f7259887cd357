"""MatriO's declaration."""

from matrio_env.core.game import Game, Options
from matrio_env.core.options import flag
from matrio_env.games.matrio import (
    encoding,
    invariants,  # noqa: F401  (it defines a verb)
    knowledge,  # noqa: F401
    staging,
)
from matrio_env.games.matrio.features import candidates, details, moves
from matrio_env.games.matrio.pieces import ACTIONS, CARD_COUNT, PLAYERS
from matrio_env.games.matrio.rules import State
from matrio_env.games.matrio.text import drawing, narration, notation


def _configure(state: State, options: Options) -> None:
    state.lead_two_of_clubs = options["lead_two_of_clubs"]


GAME = Game(
    name="matrio",
    title="MatriO",
    summary="Matrix multiplication with cards",
    players=PLAYERS,
    state=State,
    actions=ACTIONS,
    writes_compact=True,
    observation=encoding.OBSERVATION,
    history=lambda options: encoding.HISTORY,
    lacks_history=encoding.lacks_history,
    hidden=encoding.HIDDEN,
    moves=moves.MOVES,
    features=candidates.FEATURES,
    details=details.DETAILS,
    describe=notation.describe,
    as_text=notation.as_text,
    draw=drawing.draw,
    narrate=narration.narrate,
    how_to_play=narration.HOW_TO_PLAY,
    telling=narration.TELLING,
    why_illegal=notation.why_illegal,
    options=(flag("lead_two_of_clubs", "The starter must lead the 2 of clubs."),),
    configure=_configure,
    score_unit=100,
    knockout_cost=lambda options: 3.0,
    always_has_winner=True,
    max_picks=lambda options: 2 * CARD_COUNT,
    position_keys=staging.POSITION_KEYS,
    stage=staging.stage,
    whole_move=("card", "tray"),
)
