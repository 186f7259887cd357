"""What the networks are shown of each game: a summary, and a row for each candidate move."""

from matrio_env.baselines.features import conquest, letter_grid, matrio
from matrio_env.baselines.features.verbs import Features, list_candidates, summarise
from matrio_env.core.game import Game

__all__ = ["Features", "features_of", "list_candidates", "summarise"]

_DECLARED = {
    "matrio": matrio.FEATURES,
    "letter_grid": letter_grid.FEATURES,
    "conquest": conquest.FEATURES,
}


def features_of(game: Game) -> Features:
    actions = len(game.actions)
    plain = Features("flat", game.observation.size, actions, actions)
    return _DECLARED.get(game.name, plain)
