"""The settings that suit a search in each game."""

from typing import Any

# What suits `search` in each game: within about 50 ms a move on one core.
SEARCH_SETTINGS: dict[str, dict[str, float]] = {
    "matrio_v0": {"simulations": 1000},
    "letter_grid_v0": {"simulations": 10000},
    "conquest_v0": {"simulations": 800, "horizon": 45, "caution": 0.6},
}
# What suits a guide in each game. With `expert`, that is `master`.
GUIDED_SETTINGS: dict[str, dict[str, float | str]] = {
    "matrio_v0": {"horizon": 12, "temperature": 0.006, "rarest": 0, "doubt": 0.5},
    "letter_grid_v0": {"horizon": 12, "temperature": 0.05, "hindsight": 18, "mode": "sample"},
    "conquest_v0": {"simulations": 128, "horizon": 32, "temperature": 0.004, "rarest": 0.03},
}
# What suits a search that knows its opponent, as in `exploit`. It has no need to bluff at random.
RESPONDING: dict[str, Any] = {
    "horizon": 12,
    "temperature": 0.002,
    "rarest": 0,
    "hindsight": 128,
    "mode": "argmax",
}
RESPONDING_SETTINGS: dict[str, dict[str, Any]] = {
    "matrio_v0": {"hindsight": 0},
    # A rollout here is a win or a loss, so a weaker prior would leave the choice to noise.
    "letter_grid_v0": {"temperature": 0.05, "rarest": 0.01},
    # Here a search gains more if it expects to go on at random than as the heuristic does.
    "letter_grid_tiny_v0": {"guide": "random"},
    "letter_grid_small_v0": {"guide": "random"},
    "conquest_v0": {"horizon": 32, "temperature": 0.004, "rarest": 0.03},
}
