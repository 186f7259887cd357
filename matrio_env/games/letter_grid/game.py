"""Letter Grid's declaration."""

from dataclasses import replace
from functools import partial

from matrio_env.core.game import Game, Options
from matrio_env.core.options import choice, number
from matrio_env.core.state import NOBODY
from matrio_env.games.letter_grid import (
    encoding,
    invariants,  # noqa: F401  (it defines a verb)
    staging,
)
from matrio_env.games.letter_grid.features import candidates, details, moves, small
from matrio_env.games.letter_grid.pieces import (
    ACTIONS,
    CHALLENGED,
    CHALLENGER,
    DECK_SIZE,
    MAX_INVENTORY,
    MAX_ROUNDS,
    PLAYERS,
    SQUARE_COUNT,
)
from matrio_env.games.letter_grid.rules import State
from matrio_env.games.letter_grid.text import drawing, narration, notation

_FIRST_ROLES = {"random": NOBODY, "challenger": CHALLENGER, "challenged": CHALLENGED}


def _configure(state: State, options: Options) -> None:
    state.inventory_size = options["inventory_size"]
    state.rounds = options["rounds"]
    state.first_role = _FIRST_ROLES[options["first"]]


GAME = Game(
    name="letter_grid",
    title="Letter Grid",
    summary="Bluffing with secret row and column labels",
    players=PLAYERS,
    state=State,
    actions=ACTIONS,
    writes_compact=True,
    observation=encoding.OBSERVATION,
    history=encoding.history,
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
    options=(
        number("inventory_size", 10, DECK_SIZE, MAX_INVENTORY, "Random cards for each player."),
        number("rounds", 1, 1, MAX_ROUNDS, "Rounds in the match."),
        choice("first", list(_FIRST_ROLES), "Who places first in each round."),
    ),
    configure=_configure,
    # As much as losing a 9 in every round, so that a forfeit never pays.
    knockout_cost=lambda options: 9.0 * options["rounds"],
    always_has_winner=True,
    # In each round: the decks, the labels, and a card and a square for each placement.
    max_picks=lambda options: options["rounds"] * (PLAYERS * (DECK_SIZE + 1) + 2 * SQUARE_COUNT),
    position_keys=staging.POSITION_KEYS,
    stage=staging.stage,
    whole_move=("card", "square"),
)


def _small_game(size: str, cards: int) -> Game:
    def configure(state: State, options: Options) -> None:
        state.open_cards, state.rounds, state.first_role = cards, 1, CHALLENGER

    title = f"{size.title()} Letter Grid"
    return replace(
        GAME,
        name=f"letter_grid_{size}",
        title=title,
        summary=f"Letter Grid's bluff with {cards} open cards each and no chance, to solve exactly",
        features=small.FEATURES,
        details=None,
        as_text=notation.small_as_text,
        draw=partial(drawing.draw_small, title),
        how_to_play=narration.HOW_TO_PLAY_SMALL,
        telling=narration.TELLING_SMALL,
        options=(),
        configure=configure,
        # As much as losing by 26, the most that a deck can score, so a forfeit never pays.
        knockout_cost=lambda options: 13.0,
        has_deals=False,
        has_chance=False,
        max_picks=lambda options: PLAYERS * (1 + 2 * cards),
        position_keys=staging.ROUND_KEYS,
        stage=staging.stage_round,
    )


TINY, SMALL = _small_game("tiny", 2), _small_game("small", 3)
