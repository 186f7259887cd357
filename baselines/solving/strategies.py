"""A policy's whole strategy, from asking it about every information state in large batches."""

import numpy as np

from matrio_env.baselines.policies.base import Policy, is_pure
from matrio_env.baselines.policies.mixtures import Mixture
from matrio_env.baselines.policies.opinions import ROWS_REPEATED, are_alike
from matrio_env.baselines.solving.sequence_form import plan_of
from matrio_env.baselines.solving.tree import NONE, Progress, Tree
from matrio_env.compiler.jit import kernel
from matrio_env.core.errors import InputError
from matrio_env.core.state import count_legal, nth_legal
from matrio_env.envs.batch import GameBatch
from matrio_env.games.variant import Variant

_ROWS_AT_ONCE = 2048
_GAMES_TRIED = 8
_GAMES_REPLAYED, _REPLAYS = 64, 16
_ROUNDING = 1e-4


def try_out(policy: Policy, variant: Variant) -> None:
    """Refuse, from a few games, a policy that has no exact strategy to give."""
    if isinstance(policy, Mixture):
        for member in policy.members:
            try_out(member, variant)
        return
    batch = GameBatch(variant.name, _GAMES_TRIED, 0, autoreset=False, **variant.options)
    batch.reset()
    while not batch.done.all():
        batch = batch.take(~batch.done)
        acting, rows, seats = batch.take(None), np.arange(len(batch)), batch.player
        _probabilities(policy, batch, ROWS_REPEATED)
        actions = batch.random_actions()
        if policy.memory_size:
            policy.act_batch(acting)
            for each in (batch, acting):
                each.memories.commit()
            weighed, chosen = (
                b.memories.read(policy.memory_key, rows, seats) for b in (batch, acting)
            )
            if not np.allclose(weighed, chosen, atol=_ROUNDING):
                raise InputError(
                    f"The policy {policy.name!r} remembers one thing in weigh and another in "
                    "choose, so its probabilities do not describe its play. "
                    "Write the same memory in both."
                )
        batch.step(actions)
    if not is_pure(policy):
        # A coin or a past that is kept outside `turns.memory` shows only from game to game.
        first = _along_games(policy, variant)
        if not all(are_alike(_along_games(policy, variant), first) for _ in range(_REPLAYS)):
            raise _is_random(policy)


def _along_games(policy: Policy, variant: Variant) -> np.ndarray:
    """The policy's probabilities in some random games, which are the same at each call."""
    batch = GameBatch(variant.name, _GAMES_REPLAYED, 0, autoreset=False, **variant.options)
    batch.reset()
    said = []
    while not batch.done.all():
        said.append(policy.repeated_opinion(batch, 0).probabilities)
        batch.step(batch.random_actions())
    return np.concatenate(said)


def strategy_of(policy: Policy, tree: Tree, progress: Progress, rows_repeated: int) -> np.ndarray:
    """Information states that the policy's own play never leads to are not asked about."""
    if isinstance(policy, Mixture):
        # Plans mix linearly (Kuhn's theorem), and `plan_of` scales each state's weights itself.
        mixed = np.zeros(tree.sequences)
        for member, share in zip(policy.members, policy.shares, strict=True):
            mixed += share * plan_of(tree, strategy_of(member, tree, progress, rows_repeated))
        return mixed
    nodes, strategy = tree.nodes, np.ones(tree.sequences)
    by_parent = np.argsort(nodes["parent"], kind="stable")
    bounds = 1 + np.append(0, np.cumsum(np.bincount(nodes["parent"][1:], minlength=len(nodes))))
    done = 0

    def visit(batch: GameBatch, here: np.ndarray) -> None:
        nonlocal done
        _ask(policy, batch, tree, nodes.take(here), strategy, rows_repeated)
        done += len(here)
        progress("Asking the policy", done, len(nodes))
        counts = bounds[here + 1] - bounds[here]
        rows = np.repeat(np.arange(len(here)), counts)
        below = by_parent[np.arange(len(rows)) + (bounds[here] - np.cumsum(counts) + counts)[rows]]
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            children = batch.take(rows[part])
            children.step(nodes["action"][below[part]])
            visit(children, below[part])

    root = GameBatch(tree.variant.name, 1, 0, autoreset=False, **tree.variant.options)
    root.reset()
    policy.encoding_for(tree.variant)
    visit(root, np.zeros(1, np.int64))
    return strategy


def _ask(
    policy: Policy,
    batch: GameBatch,
    tree: Tree,
    nodes: np.ndarray,
    strategy: np.ndarray,
    rows_repeated: int,
) -> None:
    states, has_state = tree.states.take(nodes["state"]), nodes["state"] != NONE
    is_unreached = has_state & (strategy[states["parent"]] == 0)
    _rule_out(states[is_unreached], strategy)
    # A policy with memory must see every decision on the way, and others only the new ones.
    rows = np.flatnonzero(~is_unreached & (policy.memory_size > 0 or nodes["is_new"]))
    if len(rows):
        asked = batch if len(rows) == len(batch) else batch.take(rows)
        firsts = np.where(nodes["is_new"], states["first"], NONE)[rows]
        fault = asked.apply(_enter, firsts, _probabilities(policy, asked, rows_repeated), strategy)
        if fault >= 0:
            raise InputError(
                f"The policy {policy.name!r} gave probabilities that do not add up to 1 over the "
                f"legal actions, in this position:\n{_shown(asked, fault)}"
            )
        if policy.memory_size and asked is not batch:
            batch.put(rows, asked)


def _probabilities(policy: Policy, batch: GameBatch, rows_repeated: int) -> np.ndarray:
    opinion = policy.repeated_opinion(batch, rows_repeated)
    if not opinion.exact:
        raise _is_random(policy)
    return opinion.probabilities


def _is_random(policy: Policy) -> InputError:
    return InputError(
        f"The policy {policy.name!r} cannot give its probabilities, only samples: what it says "
        "or remembers in one position is random, or changes from call to call. So it has no exact "
        "exploitability. Return the probabilities, or write weigh(), without drawing anything, "
        "with dropout off, and with any state in turns.memory."
    )


def _shown(batch: GameBatch, row: int) -> str:
    return batch.variant.game.as_text(batch.view(row, int(batch.player[row])))


@kernel
def _rule_out(states: np.ndarray, strategy: np.ndarray) -> None:
    for index in range(len(states)):
        first = states[index]["first"]
        strategy[first : first + states[index]["count"]].fill(0)


@kernel
def _enter(
    positions: np.ndarray, firsts: np.ndarray, probabilities: np.ndarray, strategy: np.ndarray
) -> int:
    """Returns the first row whose probabilities are unsound, or -1."""
    for row in range(len(positions)):
        total = 0.0
        for index in range(count_legal(positions[row])):
            probability = probabilities[row, nth_legal(positions[row], index)]
            if firsts[row] != NONE:
                strategy[firsts[row] + index] = probability
            total += probability if probability >= 0 else np.inf
        if not abs(total - 1) <= _ROUNDING:
            return row
    return -1
