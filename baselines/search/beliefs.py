"""Reading the others' play: how likely their moves would have been in an imagined world."""

import numpy as np

from matrio_env.baselines.policies.loading import PolicyLike, load_policy
from matrio_env.baselines.runner.runner import Runner
from matrio_env.compiler.jit import kernel
from matrio_env.compiler.record import empty_records
from matrio_env.core import engine
from matrio_env.core.errors import InputError, brief, real_number, whole_number
from matrio_env.core.game import Game
from matrio_env.core.state import count_legal, is_legal
from matrio_env.core.verbs import MOST_RETRACED, SECRET, retrace
from matrio_env.envs.batch import GameBatch

__all__ = ["weigh_worlds"]

NOISE = 0.1


def weigh_worlds(
    worlds: GameBatch, policy: PolicyLike, picks: int = MOST_RETRACED, noise: float = NOISE
) -> tuple[GameBatch, np.ndarray]:
    """New worlds, and in each the probability that `policy` would have played as the others did.

    Only the latest `picks` count, the mover's among them. The others' secret picks, such as a
    deck, are made afresh by the policy. A world in which their moves then cannot be made has a
    weight of 0, and stays as it was. Worlds whose earlier picks are not known are refused.
    The policy is mixed with so much uniform `noise` that one surprise cannot rule a world out.
    """
    if not isinstance(worlds, GameBatch):
        raise InputError(f"weigh_worlds needs a batch from turns.imagine, not {brief(worlds)}.")
    game = worlds.variant.game
    require_retracing(game)
    if worlds.done.any():
        raise InputError("weigh_worlds weighs for the mover, and one of these games is over.")
    if game.lacks_history and game.lacks_history(worlds.raw_states()).any():
        raise InputError("A game that began at a set position has no earlier moves to weigh.")
    model, latest = load_policy(policy, worlds.game), whole_number("picks", picks, 0, 10**9)
    noise = real_number("noise", noise, 0, 1)
    past, seats, size = worlds.take(None, autoreset=False), worlds.player, len(worlds)
    past.memories.clear()
    history, weights = np.empty((size, MOST_RETRACED), np.int64), np.ones(size)
    places, lengths = np.zeros((2, size), np.int64)
    past.apply(_rewind, empty_records(1, game.state.dtype), history, lengths)
    runner = Runner(past, [])
    runner.begin(np.arange(size))
    while True:
        past.apply(_catch_up, seats, history, lengths, latest, places, weights)
        rows = np.flatnonzero((places < lengths) & (weights > 0))
        if not len(rows):
            break
        actions = history[rows, places[rows]]
        is_secret = actions == SECRET
        if is_secret.any():
            actions[is_secret] = runner.ask(model, rows[is_secret])
        if len(seen := rows[~is_secret]):
            probabilities = np.asarray(runner.opinion(model, seen).probabilities)
            taken = probabilities[np.arange(len(seen)), actions[~is_secret]]
            weights[seen] *= (1 - noise) * taken + noise / past.action_masks()[seen].sum(axis=1)
        runner.act(rows, actions)
        places[rows] += 1
    replayed = worlds.take(None)
    replayed.apply(_adopt, past.raw_states(), weights)
    return replayed, weights


def require_retracing(game: Game) -> None:
    if not retrace.is_defined(game.state.dtype):
        raise InputError(f"{game.title} keeps no earlier moves, so its worlds cannot be weighed.")


@kernel
def _rewind(
    states: np.ndarray, scratch: np.ndarray, history: np.ndarray, lengths: np.ndarray
) -> None:
    for row in range(len(states)):
        scratch[0] = states[row]
        lengths[row] = retrace(scratch[0], states[row], history[row])
        engine.refresh_legal(states[row])


@kernel
def _catch_up(
    states: np.ndarray,
    seats: np.ndarray,
    history: np.ndarray,
    lengths: np.ndarray,
    latest: int,
    places: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Play on to the next pick that the policy must make or weigh."""
    for row in range(len(states)):
        state = states[row]
        while places[row] < lengths[row] and weights[row] > 0:
            action = history[row, places[row]]
            is_weighed = state.player != seats[row] and lengths[row] - places[row] <= latest
            if action != SECRET and not is_legal(state, action):
                weights[row] = 0
            elif action == SECRET or (is_weighed and count_legal(state) > 1):
                break
            else:
                engine.advance(state, action)
                places[row] += 1


@kernel
def _adopt(states: np.ndarray, replayed: np.ndarray, weights: np.ndarray) -> None:
    for row in range(len(states)):
        if weights[row] > 0:
            states[row] = replayed[row]
