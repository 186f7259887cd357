"""OpenSpiel: importing this registers every game, and policies cross over in both directions."""

from matrio_env.core.errors import needing_extra

with needing_extra("openspiel"):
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
