"""Whole moves as actions: their numbers, names and masks."""

from typing import Any

import numpy as np

from matrio_env.compiler.jit import kernel
from matrio_env.core import engine
from matrio_env.core.actions import Names
from matrio_env.core.errors import IllegalActionError, InputError
from matrio_env.core.state import is_legal
from matrio_env.games.variant import Variant, legal_actions, refusal

NO_PICK = -1


class Moves:
    """Every pair of a first and a second pick, then the picks that may stand alone."""

    def __init__(self, variant: Variant) -> None:
        game, self._variant = variant.game, variant
        if game.whole_move is None:
            raise InputError(f"{game.title} has no whole moves: its moves are not pairs of picks.")
        self._firsts, self._seconds = (game.actions.ranges[block] for block in game.whole_move)
        pairs = [(first, second) for first in self._firsts for second in self._seconds]
        # In a game with other phases, a first pick can stand alone too, as a card does in a deck.
        has_other_phases = len(game.actions.blocks) > len(game.whole_move)
        alone = [n for n in range(len(game.actions)) if has_other_phases and n not in self._seconds]
        self.picks = np.array(pairs + [(pick, NO_PICK) for pick in alone])
        self._alone_at = np.full(len(game.actions), NO_PICK)
        self._alone_at[alone] = len(pairs) + np.arange(len(alone))
        names = [f"{game.actions[first]} {game.actions[second]}" for first, second in pairs]
        self.names = Names("move", names + [game.actions[pick] for pick in alone])

    def __len__(self) -> int:
        return len(self.picks)

    def masks(self, states: np.ndarray) -> np.ndarray:
        masks = np.zeros((len(states), len(self)), np.int8)
        blocks = (self._firsts.start, self._firsts.stop, self._seconds.start, self._seconds.stop)
        _write_masks(states, np.empty(1, states.dtype), blocks, self._alone_at, masks)
        return masks

    def is_half_made(self, state: Any) -> bool:
        return any(action in self._seconds for action in legal_actions(state))

    def require_whole(self, state: Any) -> None:
        if self.is_half_made(state):
            raise InputError("With whole moves, a position cannot start in the middle of a move.")

    def refusal(self, states: np.ndarray, action: object, where: str = "") -> IllegalActionError:
        """The error for a move that the mover may not make. `states` is a copy of one game."""
        legal = self.masks(states)[0].nonzero()[0].tolist()
        mover = f"player_{states[0].player}{where}"
        return refusal(self.names, action, mover, lambda move: self._reason(states, move), legal)

    def _reason(self, scratch: np.ndarray, move: int) -> str:
        game = self._variant.game
        first, second = self.picks[move].tolist()
        if first not in legal_actions(scratch[0]):
            return game.why_illegal(scratch[0], first)
        engine.advance_one(scratch, first)
        if second == NO_PICK:
            return f"{game.actions[first]} needs a place"
        if not self.is_half_made(scratch[0]):
            return f"{game.actions[first]} is picked without a place now"
        return game.why_illegal(scratch[0], second)


@kernel
def _write_masks(
    states: np.ndarray,
    scratch: np.ndarray,
    blocks: tuple[int, int, int, int],
    alone_at: np.ndarray,
    masks: np.ndarray,
) -> None:
    """Tries each legal first pick on a copy, to see which second picks follow it."""
    first_start, first_stop, second_start, second_stop = blocks
    for index in range(len(states)):
        state = states[index]
        for pick in range(len(alone_at)):
            if not is_legal(state, pick):
                continue
            stands_alone = True
            if first_start <= pick < first_stop:
                scratch[0] = state
                engine.advance(scratch[0], pick)
                offset = (pick - first_start) * (second_stop - second_start) - second_start
                for second in range(second_start, second_stop):
                    if is_legal(scratch[0], second):
                        masks[index, offset + second], stands_alone = 1, False
            if stands_alone and alone_at[pick] != NO_PICK:
                masks[index, alone_at[pick]] = 1
