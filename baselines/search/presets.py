"""The settings that suit a search in each game."""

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
