"""Rewrite the games' tables and those of the training settings, from their declarations.

A table lies between `<!-- generated: NAME -->` and `<!-- end -->`, with NAME from TABLES.
Run, with the `train` extra: python docs/generate_tables.py
"""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from matrio_env.core.game import Game
from matrio_env.core.layout import Block, Layout
from matrio_env.encoders import encoding_of
from matrio_env.encoders.moves import features_of
from matrio_env.games import find_game, game_names
from matrio_env.games.variant import Variant

_OUR_GAMES = ("matrio", "letter_grid", "conquest", "letter_grid_tiny", "letter_grid_small")
_MARKED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines
    )


def _span(first: int, stop: int) -> str:
    return str(first) if stop == first + 1 else f"{first} to {stop - 1}"


def _options(game: Game) -> str:
    rows = (
        [f"`{option.name}`", f"`{json.dumps(option.default)}`", option.values, option.meaning]
        for option in game.options
    )
    return _table(["Option", "Default", "Values", "Meaning"], rows)


def _actions(game: Game) -> str:
    rows = []
    for block in game.actions.blocks:
        numbers, names = game.actions.ranges[block.name], [f"`{name}`" for name in block.names]
        examples = ", ".join(names if len(names) <= 6 else [*names[:3], "...", names[-1]])
        rows.append(
            [f"`{block.name}`", _span(numbers.start, numbers.stop), examples, block.meaning]
        )
    table = _table(["Block", "Actions", "Names", "Meaning"], rows)
    return f"The action space is `Discrete({len(game.actions)})`.\n\n{table}"


def _in_compact(block: Block) -> str:
    steps = 1 / block.scale
    scale = (
        f"1/{steps:.0f}" if steps > 1 and abs(steps - round(steps)) < 1e-9 else f"{block.scale:g}"
    )
    limit = f", clipped at ±{127 * block.scale:.4g}" * block.clipped
    return scale + ", rounded" * block.rounded + limit


def _blocks(layout: Layout, offset: int = 0, *, compact: bool = False) -> str:
    rows = (
        [
            f"`{block.name}`",
            _span(offset + where.start, offset + where.stop),
            "×".join(map(str, block.shape)),
            f"{block.low:.4g} to {block.high:.4g}",
            *[_in_compact(block)] * compact,
            block.meaning,
        ]
        for block, where in zip(layout.blocks, layout.slices.values(), strict=True)
    )
    return _table(["Block", "Indices", "Shape", "Bounds", *["Scale"] * compact, "Meaning"], rows)


def _observation(game: Game) -> str:
    layout = game.observation
    return (
        f"The `flat` encoder gives {layout.size} float32 values.\n"
        "[`compact`](encoders.md#compact) gives them as int8 multiples of their scales.\n\n"
        + _blocks(layout, compact=True)
    )


def _history(game: Game) -> str:
    if game.history is None:
        return f"{game.title} has no `history` encoder.\n"
    layout = game.history({option.name: option.default for option in game.options})
    return (
        f"With the default options, the `history` encoder adds {layout.size} values to those.\n\n"
        + _blocks(layout, game.observation.size)
    )


def _hidden(game: Game) -> str:
    return _blocks(game.hidden) if game.hidden else f"{game.title} has no hidden blocks.\n"


def _columns(title: str, layout: Layout) -> str:
    rows = (
        [f"`{block.name}`", _span(where.start, where.stop), block.meaning]
        for block, where in zip(layout.blocks, layout.slices.values(), strict=True)
    )
    return _table([title, "Indices", "Meaning"], rows)


def _moves(game: Game) -> str:
    layout = encoding_of("moves", Variant(game.name, {})).layout
    return (
        f"`moves` has room for {features_of(game, game.moves).most_candidates} rows.\n\n"
        f"{_columns('Summary', layout)}\n{_columns('Row', layout.row)}"
    )


def _settings(_: Game) -> str:
    from matrio_env.baselines.training import TrainConfig

    rows = (
        [f"`{name}`", f"`{json.dumps(field.default)}`", str(field.description)]
        for name, field in TrainConfig.model_fields.items()
    )
    return _table(["Setting", "Default", "Meaning"], rows)


def _presets(_: Game) -> str:
    from matrio_env.baselines.training.config import TrainConfig, preset_for

    presets = {name: preset_for(find_game(name).id, {}) for name in _OUR_GAMES}
    rows = (
        [f"`{name}`", *(_plainly(preset.get(name, field.default)) for preset in presets.values())]
        for name, field in TrainConfig.model_fields.items()
        if any(preset.get(name, field.default) != field.default for preset in presets.values())
    )
    return _table(["Setting", *(f"`{name}`" for name in presets)], rows)


def _plainly(value: object) -> str:
    return re.sub('[{}"]', "", json.dumps(value))


TABLES = {
    "options": _options,
    "actions": _actions,
    "observation": _observation,
    "history": _history,
    "hidden": _hidden,
    "moves": _moves,
    "settings": _settings,
    "presets": _presets,
}


def pages() -> dict[str, Path]:
    """The page of each registered game that has one."""
    paths = {name: Path(__file__).with_name(f"{name}.md") for name in game_names()}
    return {name: path for name, path in paths.items() if path.is_file()}


def regenerated(text: str, game: str) -> str:
    return _MARKED.sub(lambda found: found[1] + TABLES[found[2]](find_game(game)) + found[3], text)


if __name__ == "__main__":
    for name, page in [*pages().items(), ("matrio", Path(__file__).with_name("settings.md"))]:
        page.write_text(regenerated(page.read_text(encoding="utf-8"), name), encoding="utf-8")
