"""OpenSpiel: importing this registers every game, and policies cross over in both directions."""

# The library is imported late, once `import_extra` has named what is missing.
# ruff: noqa: E402

from matrio_env.core.errors import import_extra

import_extra("pyspiel", "openspiel")

from matrio_env.wrappers.openspiel.games import SpielGame, load_game, register_games
from matrio_env.wrappers.openspiel.policies import as_openspiel_policy, as_policy
from matrio_env.wrappers.openspiel.states import SpielState

__all__ = [
    "SpielGame",
    "SpielState",
    "as_openspiel_policy",
    "as_policy",
    "load_game",
    "register_games",
]

register_games()
