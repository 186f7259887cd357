"""Where a game is learned better with other settings than the defaults."""

from collections.abc import Mapping
from typing import Any

# Plain self-play circles round an equilibrium. This pull, with steps this small, spirals in.
_CONVERGING = {
    "opponents": {"self": 1},
    "trunk": 64,
    "envs": 1024,
    "minibatch_size": 2048,
    "learning_rate": 1.5e-3,
    "learning_rate_kept": 0.1,
    "entropy_start": 0.045,
    "entropy_end": 0.03,
    "averaging": 130,
    "kl_weight": 0.2,
    "gae_lambda": 1.0,
}
_WIDER = {
    # The games run in step, and a batch must hold whole ones: 8 choices each in tiny, and 12 here.
    "batch_size": 12 * 1024,
    "learning_rate": 3e-3,
    # A sharper policy has more patterns for a best response to find than self-play can mend.
    "entropy_start": 0.16,
    "entropy_end": 0.13,
}

PRESETS: dict[str, dict[str, Any]] = {
    "letter_grid_tiny_v0": _CONVERGING,
    "letter_grid_small_v0": _CONVERGING | _WIDER,
    "conquest_v0": {
        # A game against itself can last fifty times as long as one against the heuristic.
        "opponents_by": "decisions",
        "imitation_steps": 300_000,
        "shaping": 1.0,
        "gae_lambda": 0.93,
        "learning_rate": 1.5e-3,
        "entropy_start": 0.005,
    },
}

# Steps this long suit our own network on these encoders, from scratch, and may suit no other.
_LONG_STEPS = {"optimizer": "soap", "batch_size": 16384}
_TUNED: dict[str, dict[str, Any]] = {
    "matrio_v0": _LONG_STEPS
    | {
        "encoder": "detailed",
        "opponents": {"heuristic": 0.7, "self": 0.3},
        "trunk": 64,
        "minibatch_size": 2048,
        "learning_rate": 1e-2,
        "entropy_start": 0.03,
        "entropy_end": 0.005,
    },
    "conquest_v0": _LONG_STEPS | {"minibatch_size": 4096, "learning_rate": 4e-3, "gae_lambda": 0.8},
}


def preset_for(game: str, given: Mapping[str, Any]) -> dict[str, Any]:
    is_stock = not (given.get("network") or given.get("start_from"))
    is_stock &= given.get("encoder", "actions") in ("actions", "detailed")
    return PRESETS.get(game, {}) | (_TUNED.get(game, {}) if is_stock else {})
