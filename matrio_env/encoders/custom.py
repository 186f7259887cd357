"""A user's own encoder: the blocks that it asks for, and a check of what it makes of them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from gymnasium import spaces

from matrio_env.core.errors import InputError, brief
from matrio_env.core.layout import Block, Layout
from matrio_env.encoders.base import Encoder, Encoding
from matrio_env.encoders.blocks import Flat, History
from matrio_env.encoders.decisions import Observation
from matrio_env.encoders.moves import Moves, features_of
from matrio_env.games.variant import Variant


class Custom(Encoding):
    def __init__(self, variant: Variant, encoder: Encoder) -> None:
        self._encoder = encoder
        self._blocks = History(variant) if encoder.wants_history else Flat(variant)
        self._moves = Moves(variant) if encoder.wants_moves else None
        more = _blocks_of_moves(variant) if self._moves else []
        layout = Layout(*self._blocks.layout.blocks, *more)
        space = encoder.space(layout)
        if not isinstance(space, spaces.Space):
            raise InputError(
                f"{type(encoder).__name__}.space must return a Gymnasium space, such as "
                f"a Box, not {brief(space)}."
            )
        super().__init__(variant, layout, space)

    def of(self, states: np.ndarray, seats: np.ndarray, rows: np.ndarray) -> Observation:
        blocks = self._blocks.layout.split(self._blocks.of(states, seats, rows))
        if self._moves and (row := self._moves.layout.row):
            seen = self._moves.of(states, seats, rows)
            summary, columns = self._moves.layout.split(seen["summary"]), row.split(seen["moves"])
            del columns["legal"]
            blocks |= {f"summary_{name}": block for name, block in summary.items()}
            blocks |= {f"move_{name}": block for name, block in columns.items()}
            blocks["first_action"] = seen["first_action"]
        return self._checked(self._encoder.encode(blocks), self.space, len(rows))

    def _checked(self, encoded: Observation, space: spaces.Space[Any], rows: int) -> Observation:
        culprit = f"{type(self._encoder).__name__}.encode"
        if isinstance(space, spaces.Dict):
            if not isinstance(encoded, Mapping) or set(encoded) != set(space.spaces):
                raise InputError(
                    f"{culprit} must return a dict with the keys {list(space.spaces)}."
                )
            return {key: self._checked(encoded[key], part, rows) for key, part in space.items()}
        wanted = (rows, *(space.shape or ()))
        if np.shape(encoded) != wanted:
            raise InputError(f"{culprit} returned shape {np.shape(encoded)}, not {wanted}.")
        return np.asarray(encoded, space.dtype)


def _blocks_of_moves(variant: Variant) -> list[Block]:
    game = variant.game
    features = features_of(game, game.moves)
    most, actions = features.most_candidates, len(game.actions)
    return [
        *(replace(each, name=f"summary_{each.name}") for each in features.summary.blocks),
        *(
            replace(each, name=f"move_{each.name}", shape=(most, *each.shape))
            for each in features.candidate.blocks
        ),
        Block("first_action", (most,), "The action that begins each move.", -1, actions - 1),
    ]
