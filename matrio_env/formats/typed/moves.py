"""Whole moves in words: listing those that are legal, and reading one.

A move is all the picks that a player makes before anything else happens, such as a card and its
tray. These functions take an array of one state, and leave it as it is.
"""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from matrio_env.core import engine
from matrio_env.core.actions import plain
from matrio_env.core.errors import IllegalActionError, InputError, brief
from matrio_env.core.game import Game, View
from matrio_env.formats.narration import continues_move
from matrio_env.formats.typed.picks import TypedLine, UnknownPickError
from matrio_env.formats.typed.spelling import words_of
from matrio_env.games.variant import legal_actions

Picks = tuple[int, ...]


class _Draft:
    """A move that is being made, on a copy of the game."""

    def __init__(
        self, game: Game, states: np.ndarray, picks: Picks = (), words: tuple[str, ...] = ()
    ) -> None:
        self._game, self.states, self.picks, self._words = game, states, picks, words
        self.legal = legal_actions(states[0])

    @cached_property
    def view(self) -> View:
        return self._game.view(self.states[0], int(self.states[0]["player"]))

    @property
    def is_whole(self) -> bool:
        return bool(self.picks) and not continues_move(self._game, self.legal, lambda: self.view)

    @property
    def closing(self) -> int | None:
        """The pick that ends the move if no more is said."""
        return (
            self._game.actions.find(self._game.telling.closing(self.view)) if self.picks else None
        )

    @property
    def name(self) -> str:
        return self._game.telling.move_name(self._words)

    def after(self, action: int) -> "_Draft":
        states = np.frombuffer(bytearray(self.states.tobytes()), self.states.dtype)
        engine.advance_one(states, action)
        said = self._game.telling.wording(self.view, self._game.actions[action])
        words = self._words if action == self.closing else (*self._words, said)
        return _Draft(self._game, states, (*self.picks, action), words)

    def completions(self) -> Iterator["_Draft"]:
        if self.is_whole:
            yield self
            return
        for action in self.legal if self.closing is None else [self.closing]:
            yield from self.after(action).completions()


def legal_moves(game: Game, states: np.ndarray) -> dict[str, Picks]:
    """By name. It leaves out optional picks, and other orders of the same picks."""
    moves: dict[frozenset[int], _Draft] = {}
    for move in _Draft(game, states).completions():
        moves.setdefault(frozenset(move.picks), move)
    return {move.name: move.picks for move in moves.values()}


def forced_move(game: Game, states: np.ndarray) -> Picks:
    """The picks of the only legal move, or none if there is a choice."""
    draft = _Draft(game, states)
    while len(draft.legal) == 1 and not draft.is_whole:
        draft = draft.after(draft.legal[0])
    return draft.picks if draft.is_whole else ()


def first_move(game: Game, states: np.ndarray, picks: np.ndarray) -> tuple[str, int]:
    """The name of the move that these legal picks begin with, and how many it takes."""
    draft = _Draft(game, states)
    while len(draft.picks) < len(picks) and not draft.is_whole:
        draft = draft.after(picks[len(draft.picks)])
    return draft.name, len(draft.picks)


def read_move(game: Game, states: np.ndarray, text: str) -> Picks:
    """The one legal move that `text` names, or an error that says what is wrong with it."""
    listed = {_spelled(name): picks for name, picks in legal_moves(game, states).items()}
    if picks := listed.get(_spelled(text)):
        return picks
    draft, line = _Draft(game, states), TypedLine(text)
    while not draft.is_whole:
        rest = brief(" ".join(line.words))
        try:
            action = line.next_pick(game, draft.view, draft.legal)
        except UnknownPickError:
            question = game.telling.prompt(draft.view)
            raise InputError(f"{rest} is not part of a legal move. {question}") from None
        if action is None and (action := draft.closing) is None:
            raise InputError(f"The move is not finished. {game.telling.prompt(draft.view)}")
        if action not in draft.legal:
            said = game.telling.wording(draft.view, game.actions[action])
            reason = game.why_illegal(draft.states[0], action)
            raise IllegalActionError(f"{said} is not allowed: {reason}.")
        draft = draft.after(action)
    if line.words:
        extra = brief(" ".join(line.words))
        raise InputError(f"The move {draft.name} is complete, but {extra} follows. Give one move.")
    return draft.picks


def _spelled(move: str) -> str:
    """The same for every spelling of a move. Two numbers in a row are never one."""
    return plain(re.sub(r"(?<=\d) (?=\d)", "/", " ".join(words_of(move))))
