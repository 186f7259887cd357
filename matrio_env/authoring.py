"""All that a game's author imports. See `docs/architecture.md`, and `tests/new_game/tricks.py`."""

from numpy import ndarray as Array

from matrio_env.compiler.bits import BitSet, count, has, lowest, members, nth, only, set_of
from matrio_env.compiler.jit import jit, kernel
from matrio_env.compiler.record import Ints, field, laid_out, table
from matrio_env.compiler.vectors import flags, lanes, write
from matrio_env.core import engine, options, positions, scene, verbs
from matrio_env.core.actions import ActionBlock, Actions, Names
from matrio_env.core.chance import Generator, any_member, below, some_members, uniform
from matrio_env.core.errors import InputError
from matrio_env.core.features import Features, feature
from matrio_env.core.game import Game, Options, View, status_line
from matrio_env.core.layout import Block, Layout
from matrio_env.core.state import (
    FINISHED,
    NOBODY,
    RUNNING,
    TRUNCATED,
    GameState,
    action_set,
    allow,
    count_legal,
    finish,
    is_legal,
    nth_legal,
    random_action,
    still_in,
)
from matrio_env.core.telling import Telling
from matrio_env.drawing import art
from matrio_env.games import register_game

__all__ = [
    "FINISHED", "NOBODY", "RUNNING", "TRUNCATED", "ActionBlock", "Actions", "Array", "BitSet",
    "Block", "Features", "Game", "GameState", "Generator", "InputError", "Ints", "Layout", "Names",
    "Options", "Telling", "View", "action_set", "allow", "any_member", "art", "below", "count",
    "count_legal", "engine", "feature", "field", "finish", "flags", "has", "is_legal", "jit",
    "kernel", "laid_out", "lanes", "lowest", "members", "nth", "nth_legal", "only", "options",
    "positions", "random_action", "register_game", "scene", "set_of", "some_members",
    "status_line", "still_in", "table", "uniform", "verbs", "write",
]  # fmt: skip
