"""What the networks are shown of each game: a summary, and a row for each candidate move."""

from matrio_env.baselines.features import conquest, letter_grid, letter_grid_small, matrio
from matrio_env.baselines.features.verbs import Features, list_candidates, summarise
from matrio_env.core.game import Game

__all__ = ["TRAINING_SETTINGS", "Features", "features_of", "list_candidates", "summarise"]

_DECLARED = {
    "matrio_v0": matrio.FEATURES,
    "letter_grid_v0": letter_grid.FEATURES,
    "letter_grid_tiny_v0": letter_grid_small.FEATURES,
    "letter_grid_small_v0": letter_grid_small.FEATURES,
    "conquest_v0": conquest.FEATURES,
}

# Where a game needs other defaults to be learned from scratch.
TRAINING_SETTINGS: dict[str, dict[str, float]] = {
    "conquest_v0": {
        "imitation_steps": 300_000,
        "shaping": 1.0,
        "gae_lambda": 0.93,
        "learning_rate": 1.5e-3,
        "entropy_start": 0.005,
    },
}


def features_of(game: Game) -> Features:
    actions = len(game.actions)
    plain = Features("flat", game.observation.size, actions, actions)
    return _DECLARED.get(game.id, plain)
