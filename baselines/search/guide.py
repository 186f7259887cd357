"""Rollouts for a search that some policy guides, played side by side in batches."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from matrio_env.baselines.policies.asking import checked_opinion
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.scripted import described
from matrio_env.baselines.policies.turns import Turns
from matrio_env.baselines.runner.runner import CALLER, Runner
from matrio_env.baselines.search.beliefs import NOISE, weigh_worlds
from matrio_env.baselines.search.halving import SequentialHalving, Wanted
from matrio_env.baselines.search.rollouts import Plan, judge
from matrio_env.compiler.jit import kernel
from matrio_env.core import engine
from matrio_env.core.chance import SEED_STRIDE, seed_range
from matrio_env.envs.batch import GameBatch

_LEAVES_AT_ONCE = 2048
_LEAST_PROBABILITY = 1e-6
# A known opponent's play rules most worlds out, so several are weighed for each that is played.
_KNOWN_NOISE, _KNOWN_DRAWS = 0.005, 3


@dataclass(frozen=True)
class Guide:
    policy: Policy
    temperature: float
    rarest: float
    hindsight: int
    doubt: float
    mode: str
    blind_horizon: int  # for a policy without values
    stand_ins: list[Policy]  # who plays another seat in case of doubt: `opponent` or the heuristic
    opponent: Policy | None

    @property
    def settings(self) -> dict[str, Any]:
        own = "temperature", "rarest", "hindsight", "doubt", "mode"
        policies = {"guide": self.policy, "opponent": self.opponent}
        named = {name: described(policy) for name, policy in policies.items() if policy}
        return {name: getattr(self, name) for name in own} | named


class GuidedRollouts:
    """For some decisions. The guide's likeliest action, or the one that it draws, is the favourite.

    With Gumbel noise on the logits, the winner is a draw from the guide's probabilities times
    exp(reward / temperature), as in Danihelka and others (2022).
    """

    def __init__(self, plan: Plan, guide: Guide, turns: Turns) -> None:
        self._plan, self._guide = plan, guide
        self._opinion, self._mask = checked_opinion(guide.policy, turns), turns.action_mask
        self._roots = turns.imagine(1, seed=0)
        self._draws = _KNOWN_DRAWS if guide.opponent and guide.hindsight else 1
        self._states = self._roots.raw_states()
        if guide.policy.memory_size:
            key, rows = guide.policy.memory_key, np.arange(len(turns))
            self._roots.memories.write(key, rows, turns.player, turns.memory, acted=True)

    def halving(self, row: int, seed: np.uint64) -> SequentialHalving:
        guide, actions = self._guide, self._mask[row].nonzero()[0]
        probabilities = np.asarray(self._opinion.probabilities[row])[actions]
        logits = np.log(np.maximum(probabilities, _LEAST_PROBABILITY))
        if guide.mode == "sample":
            logits += np.random.default_rng(seed).gumbel(size=len(actions))
        order = (-logits).argsort(kind="stable")
        tried = order[(probabilities[order] >= guide.rarest) | (order == order[0])]
        handicaps = guide.temperature * (logits[order[0]] - logits[tried])
        return SequentialHalving(
            self._states[row], row, seed, actions[tried], handicaps, self._plan.caution
        )

    def simulate(self, wanted: Wanted) -> None:
        # A halving's pieces do not depend on the others, and so neither does its result.
        pieces: list[tuple[SequentialHalving, np.ndarray]] = []
        leaves = 0
        for halving, worlds in wanted:
            first = int(halving.seed) + halving.worlds * self._draws * SEED_STRIDE
            seeds = seed_range(first % 2**64, worlds * self._draws, SEED_STRIDE)
            seeds = seeds.reshape(worlds, self._draws)
            most = max(_LEAVES_AT_ONCE // len(halving.actions), 1)
            for start in range(0, worlds, most):
                pieces.append((halving, seeds[start : start + most]))
                leaves += len(pieces[-1][1]) * len(halving.actions)
                if leaves >= _LEAVES_AT_ONCE:
                    self._simulate(pieces)
                    pieces, leaves = [], 0
        if pieces:
            self._simulate(pieces)

    def _simulate(self, pieces: list[tuple[SequentialHalving, np.ndarray]]) -> None:
        """Each piece's seeds are (worlds to play, worlds to draw for each)."""
        guide, sizes = self._guide, [len(seeds) for _, seeds in pieces]
        rows = np.repeat([halving.row for halving, _ in pieces], sizes).repeat(self._draws)
        all_seeds = np.concatenate([seeds for _, seeds in pieces]).ravel()
        worlds, chosen = self._roots.resample_hidden(all_seeds, rows=rows), np.arange(len(rows))
        if guide.hindsight:
            model, noise = (
                (guide.opponent, _KNOWN_NOISE) if guide.opponent else (guide.policy, NOISE)
            )
            worlds, weights = weigh_worlds(worlds, model, guide.hindsight, noise)
            groups = np.split(chosen, np.cumsum(sizes[:-1], dtype=int) * self._draws)
            chosen = np.concatenate(
                [each[_by_weight(weights[each], len(each) // self._draws)] for each in groups]
            )
        arms = np.repeat([len(halving.actions) for halving, _ in pieces], sizes)
        actions = np.concatenate([np.tile(halving.actions, len(s)) for halving, s in pieces])
        # A world that is chosen twice is played differently each time.
        salts = np.concatenate([np.arange(size) for size in sizes]).repeat(arms)
        seating = np.concatenate([self._seating(*piece) for piece in pieces]).repeat(arms, axis=0)
        rewards, start = self._play(worlds.take(chosen.repeat(arms)), actions, salts, seating), 0
        for halving, seeds in pieces:
            stop = start + len(seeds) * len(halving.actions)
            halving.add(rewards[start:stop].reshape(len(seeds), -1, halving.players))
            start = stop

    def _seating(self, halving: SequentialHalving, seeds: np.ndarray) -> np.ndarray:
        """For each world and seat: `CALLER` for the guide, or 0 for the stand-in."""
        seating = np.full((len(seeds), halving.players), CALLER)
        if self._guide.doubt:
            seating[
                np.random.default_rng(seeds[0, 0]).random(seating.shape) < self._guide.doubt
            ] = 0
            seating[:, halving.seat] = CALLER
        return seating

    def _play(
        self, leaves: GameBatch, actions: np.ndarray, salts: np.ndarray, seating: np.ndarray
    ) -> np.ndarray:
        """Each seat's reward. A guide values only its own decisions, so a rollout ends at one."""
        guide, seats, rows = self._guide, leaves.player, np.arange(len(leaves))
        has_values = self._opinion.values is not None and guide.policy.values_are_wins
        horizon = self._plan.horizon if has_values else guide.blind_horizon
        runner = Runner(leaves, guide.stand_ins, skip_forced=not guide.policy.memory_size)
        runner.seating[:] = seating
        runner.begin(rows, salts, plays_on=False)
        while len(rows):
            runner.act(rows, actions)
            runner.play_policies()
            rows = rows[: leaves.apply(_keep_going, seats, runner.decisions, horizon, rows)]
            actions = runner.ask(guide.policy, rows) if len(rows) else actions
        rewards = np.empty((len(leaves), leaves.num_players))
        leaves.apply(_judge_all, rewards)
        rows = np.flatnonzero(~leaves.done & (leaves.player == seats))
        if has_values and len(rows):
            rewards[rows, seats[rows]] = runner.opinion(guide.policy, rows).values
        return rewards


def _by_weight(weights: np.ndarray, size: int) -> np.ndarray:
    """So many places, each about as often as its share."""
    totals = np.cumsum(weights if weights.any() else np.ones_like(weights))
    places: np.ndarray = totals.searchsorted((np.arange(size) + 0.5) * totals[-1] / size)
    return places


@kernel
def _keep_going(
    states: np.ndarray, seats: np.ndarray, picks: np.ndarray, horizon: int, rows: np.ndarray
) -> int:
    """Move the unfinished rollouts to the front of `rows`, and count them."""
    kept = 0
    for row in rows:
        state, made = states[row], 0
        for count in picks[row]:
            made += count
        is_due = made > horizon and state.player == seats[row]
        rows[kept] = row
        kept += not (is_due or engine.has_ended_for(state, seats[row]))
    return kept


@kernel
def _judge_all(states: np.ndarray, rewards: np.ndarray) -> None:
    for row in range(len(states)):
        judge(states[row], rewards[row])
