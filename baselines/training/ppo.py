"""Masked self-play PPO, top to bottom: the loop, the rollout, the advantages and the update.

N decisions have M candidate moves in all, without padding: see `Decisions`. The softmax
runs over a decision's candidates, and an action's probability is the sum over those that begin
with it.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.loading import load_policy
from matrio_env.baselines.policies.models import evaluating
from matrio_env.baselines.policies.modules import seeded
from matrio_env.baselines.policies.turns import draw_from
from matrio_env.baselines.runner.lineup import Lineup
from matrio_env.baselines.runner.runner import CALLER, DONE, Runner
from matrio_env.baselines.runner.transitions import SeatStream, link
from matrio_env.baselines.scorer import logsumexp
from matrio_env.baselines.training import vine
from matrio_env.baselines.training.config import TrainConfig
from matrio_env.baselines.training.distributed import Ranks
from matrio_env.baselines.training.logs import Logs
from matrio_env.baselines.training.model import Model
from matrio_env.baselines.training.run import Run
from matrio_env.core.errors import InputError
from matrio_env.core.verbs import potential
from matrio_env.encoders import Encoding
from matrio_env.encoders.decisions import Decisions
from matrio_env.envs.batch import GameBatch

_MAX_GRAD_NORM = 1.0
_LOGGED = ("policy_loss", "value_loss", "entropy", "clip_share", "approx_kl")


def learn(run: Run, lineup: Lineup, ranks: Ranks, logs: Logs) -> None:
    """Collect a rollout and update on it, until the run's budget is spent."""
    config = run.config
    rng = np.random.default_rng([config.seed, run.iterations, ranks.rank])
    collector = Collector(run.encoding, run.model, config, lineup, rng)
    teacher = load_policy("heuristic", run.game.id) if config.imitation_steps else None
    began = time.monotonic() - run.seconds
    # For a user's dropout.
    with seeded(int(rng.integers(2**63)), run.model.device):
        ranks.from_first(logs.start)
        while run.budget_spent < 1:
            imitates = run.steps < config.imitation_steps
            rollout = collector.collect(teacher if imitates else None)
            losses = update(run, rollout, rng, ranks, imitates=imitates)

            steps, seconds, *losses_by_rank = ranks.gathered(
                len(rollout.actions), time.monotonic() - began, *losses.values()
            )
            run.finish_iteration(int(sum(steps)), seconds[0], imitated=imitates)
            means = dict(zip(losses, np.mean(losses_by_rank, axis=1).tolist(), strict=True))
            ranks.from_first(partial(logs.after_iteration, means))


# The rollout


@dataclass(frozen=True)
class Rollout:
    """The learner's decisions, in order of time."""

    decisions: Decisions
    actions: np.ndarray
    log_probs: np.ndarray
    memories: np.ndarray  # before each decision
    episodes: np.ndarray  # a number for each seat of each game
    completed: np.ndarray  # indices of the decisions whose transition ended in this rollout
    advantages: np.ndarray  # one for each of `completed`
    returns: np.ndarray  # likewise
    action_values: np.ndarray  # (N, actions), NaN where the vine was not taken; or (N, 0)


Visited = list[tuple[np.ndarray, np.ndarray, np.ndarray]]
"""Rows of the batch, the `SeatStream`'s visits to them and their values, in order of time."""


class Collector:
    """Plays the learner against the lineup. The games go on from one rollout to the next."""

    def __init__(
        self,
        encoding: Encoding,
        model: Model,
        config: TrainConfig,
        lineup: Lineup,
        rng: np.random.Generator,
    ) -> None:
        variant = encoding.variant
        self._model, self._config, self._lineup, self._rng = model, config, lineup, rng
        self._game, self._memory_key = variant.game, ("learner", model.memory_size)
        self._batch = GameBatch(
            variant.name,
            config.envs,
            threads=config.threads,
            encoder=encoding,
            autoreset=False,
            **variant.options,
        )
        self._runner = Runner(self._batch, lineup.policies, skip_forced=True)
        shaping = config.shaping * potential.is_defined(self._game.state.dtype)
        self._stream = SeatStream(self._runner, shaping, config.discount)
        self._game_numbers = np.arange(config.envs)

    def collect(self, teacher: Policy | None = None) -> Rollout:
        """Play on until there is a batch of decisions. A `teacher` takes the learner's place."""
        config, batch, runner, players = self._config, self._batch, self._runner, self._game.players
        observed, taken, visited, size = [], [], Visited(), 0
        while size < config.batch_size:
            self._deal((runner.waiting_for == DONE).nonzero()[0])
            runner.let_policies_move()
            visited += self._end_episodes(np.arange(config.envs))
            rows = (runner.waiting_for == CALLER).nonzero()[0]
            if not len(rows):
                continue

            visits = self._stream.visits.take(rows)
            decisions, memory, probs, values = self._decide(batch, rows, visits["seat"])
            if teacher:
                actions = runner.ask(teacher, rows)
            else:
                actions = draw_from(probs, self._rng.random(len(rows)))
            log_probs = np.log(probs[np.arange(len(rows)), actions] + 1e-30)
            action_values, expected = self._try_every_action(rows, probs)

            observed.append(decisions)
            episodes = self._game_numbers[rows] * players + visits["seat"]
            taken.append((actions, log_probs, memory, episodes, action_values, expected))
            visited.append((rows, visits, values))
            size += len(rows)

            runner.act(rows, actions)
            visited += self._end_episodes(rows[runner.waiting_for[rows] == DONE])

        all_rows, all_visits, all_values = zip(*visited, strict=True)
        visits, values = _joined_records(all_visits), np.concatenate(all_values)
        seats = np.concatenate(all_rows) * players + visits["seat"]
        actions, log_probs, memories, episodes, action_values, expected = map(
            np.concatenate, zip(*taken, strict=True)
        )
        estimates = gae(seats, visits, values, config.discount, config.gae_lambda, expected)
        decisions = Decisions.joined(observed)
        return Rollout(decisions, actions, log_probs, memories, episodes, *estimates, action_values)

    def _decide(
        self, batch: GameBatch, rows: np.ndarray, seats: np.ndarray
    ) -> tuple[Decisions, np.ndarray, np.ndarray, np.ndarray]:
        """What the learner sees and remembers, and its probabilities and values."""
        decisions = batch.decisions(None, rows)
        memory = batch.memories.read(self._memory_key, rows, seats)
        scores, values, next_memory = self._forward(decisions, memory)
        if memory.size:
            batch.memories.write(self._memory_key, rows, seats, next_memory, acted=True)
        return decisions, memory, decisions.probabilities(scores, len(self._game.actions)), values

    def _try_every_action(self, rows: np.ndarray, probs: np.ndarray) -> tuple[np.ndarray, ...]:
        """The vine's action values, and their mean under `probs`. NaN where it is not taken."""
        if not self._config.vine:
            return np.empty((len(rows), 0), np.float32), np.full(len(rows), np.nan)
        values = np.full(probs.shape, np.nan, np.float32)
        if (is_last := vine.last_decisions(self._runner, rows)).any():
            values[is_last] = vine.action_values(
                self._runner,
                rows[is_last],
                lambda batch, live: self._decide(batch, live, batch.player[live])[2:],
                self._config.discount,
                self._rng,
            )
        return values, (probs * values).sum(axis=1)

    def _forward(self, decisions: Decisions, memory: np.ndarray) -> list[np.ndarray]:
        with evaluating(self._model):
            tensors = self._model(decisions, self._model.tensor(memory))
        outputs = [each.numpy(force=True) for each in tensors]
        if not all(np.isfinite(each).all() for each in outputs):
            raise InputError("The network's outputs are not finite. Try a lower 'learning_rate'.")
        return outputs

    def _deal(self, rows: np.ndarray) -> None:
        if not len(rows):
            return
        rng, envs = self._rng, self._config.envs
        # Each env gives equally many decisions, so a fixed opponent for each env splits the
        # decisions, rather than the games, by the pool's weights.
        is_fixed = self._config.opponents_by == "decisions"
        draws = (rows + 0.5) / envs if is_fixed else rng.random(len(rows))
        learners = rng.integers(self._game.players, size=len(rows))
        self._lineup.seat_alike(self._runner.seating, rows, learners, draws)
        self._stream.deal(rows, rng.integers(2**64, size=len(rows), dtype=np.uint64))
        self._game_numbers[rows] += envs

    def _end_episodes(self, rows: np.ndarray) -> Visited:
        """The last visit to each seat whose episode has ended. A truncated one bootstraps.

        The stream then holds its visit to each game's mover.
        """
        visited = Visited()
        while len(rows):
            self._stream.visit(rows)
            rows = rows[self._stream.visits["leaving"][rows]]
            visits, values = self._stream.visits.take(rows), np.zeros(len(rows))
            if (truncated := ~visits["terminated"]).any():
                games, seats = rows[truncated], visits["seat"][truncated]
                memory = self._batch.memories.read(self._memory_key, games, seats)
                values[truncated] = self._forward(self._batch.decisions(seats, games), memory)[1]
            visited.append((rows, visits, values))
        return visited


def _joined_records(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """As `np.concatenate`, which would compare the fields of every two arrays of records."""
    return np.frombuffer(b"".join(each.tobytes() for each in arrays), arrays[0].dtype)


# The advantages


def gae(
    seats: np.ndarray,
    visits: np.ndarray,
    values: np.ndarray,
    gamma: float,
    gae_lambda: float,
    expected: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The decisions whose transition is complete, with their advantages and returns.

    Generalised advantage estimation runs along each seat's own transitions. `visits` are a
    `SeatStream`'s, in order of time. Decisions are numbered among themselves. Where a decision's
    `expected` return is not NaN, it takes the place of the sampled one.
    """
    links = link(seats, visits["first"], visits["leaving"])
    starts, ends = links.starts, links.ends
    deltas = visits["reward"][ends] + gamma * values[ends] - values[starts]
    known = np.full(len(values), np.nan)
    known[~visits["leaving"]] = np.nan if expected is None else expected
    is_sampled = np.isnan(known[starts])
    deltas = np.where(is_sampled, deltas, known[starts] - values[starts])
    advantages = _discounted_sums(deltas, links.goes_on & is_sampled, gamma * gae_lambda)
    in_order = np.argsort(starts)
    kept = in_order[~visits["leaving"][starts[in_order]]]
    decisions = np.cumsum(~visits["leaving"])[starts[kept]] - 1
    return decisions, advantages[kept], (advantages + values[starts])[kept]


def _discounted_sums(deltas: np.ndarray, goes_on: np.ndarray, decay: float) -> np.ndarray:
    sums = deltas.tolist()
    for index in np.flatnonzero(goes_on)[::-1].tolist():
        sums[index] += decay * sums[index + 1]
    return np.array(sums)


# The update


def update(
    run: Run, rollout: Rollout, rng: np.random.Generator, ranks: Ranks, *, imitates: bool
) -> dict[str, float]:
    """A few epochs of clipped policy gradient on one rollout. Returns this rank's mean losses."""
    config, model, spent = run.config, run.model, run.budget_spent
    ent_coef = config.entropy_start + (config.entropy_end - config.entropy_start) * spent
    learning_rate = config.learning_rate * (1 - (1 - config.learning_rate_kept) * spent)
    run.optimizer.param_groups[0]["lr"] = learning_rate

    raw = rollout.advantages
    scale = float(raw.std()) + 1e-8
    normalised = (raw - raw.mean()) / scale
    columns = rollout.log_probs[rollout.completed], rollout.returns, normalised
    targets = model.tensor(np.stack(columns, axis=1, dtype=np.float32))
    parameters, logged = list(model.parameters()), []
    for timesteps in _minibatches(rollout, config, ranks, rng):
        chosen = np.concatenate(timesteps)
        rows, size = rollout.completed[chosen], len(chosen)
        decisions, memory = rollout.decisions.take(rows), model.tensor(rollout.memories[rows])
        old_log_prob, returns, advantages = targets[model.tensor(chosen)].unbind(1)
        owners = model.tensor(decisions.owners)  # (M,): each candidate's decision
        taken = np.flatnonzero(decisions.actions == rollout.actions[rows][decisions.owners])

        scores, values = _unrolled(model, decisions, memory, list(map(len, timesteps)))
        log_probs = _log_softmax(scores, owners, size)
        probs = log_probs.exp()
        log_prob = _action_log_prob(log_probs, owners, model.tensor(taken), size)

        log_ratio = log_prob - old_log_prob
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - config.clip, 1 + config.clip)
        surrogate = torch.minimum(ratio * advantages, clipped * advantages)
        policy_losses = -(log_prob if imitates else surrogate)
        # (M,): the entropy bonus and the pull towards the average, before the mean under `probs`.
        penalties = ent_coef * log_probs
        if config.kl_weight and not imitates:
            with evaluating(run.average):
                reference = _log_softmax(run.average(decisions, memory)[0], owners, size)
            penalties = penalties + config.kl_weight * (log_probs - reference)
        losses = policy_losses.index_add(0, owners, probs * penalties)
        if config.vine and not imitates:
            tried = model.tensor(rollout.action_values[rows[decisions.owners], decisions.actions])
            gains = tried.nan_to_num() / scale - penalties
            by_candidate = vine.all_action_loss(log_probs, gains, owners, size)
            by_vine = losses.new_zeros(size).index_add(0, owners, by_candidate)
            losses = losses.where(tried[model.tensor(decisions.starts)].isnan(), by_vine)
        value_loss = torch.nn.functional.mse_loss(values, returns)
        loss = losses.mean() + config.value_weight * value_loss

        run.optimizer.zero_grad()
        torch.autograd.backward(loss)
        for parameter in parameters:
            if parameter.grad is not None and parameter.grad.is_sparse:
                parameter.grad = parameter.grad.to_dense()
        ranks.average_gradients(parameters)
        if not torch.nn.utils.clip_grad_norm_(parameters, _MAX_GRAD_NORM).isfinite():
            raise InputError("The network's gradients are not finite. Try a lower 'learning_rate'.")
        run.optimizer.step()

        with torch.no_grad():
            policy_loss, entropy = policy_losses.mean(), probs.dot(log_probs) / -size
            clip_fraction = (ratio != clipped).float().mean()
            approx_kl = (ratio - 1 - log_ratio).mean()
            logged.append(torch.stack([policy_loss, value_loss, entropy, clip_fraction, approx_kl]))
    ranks.average_weights(parameters)
    means = dict(zip(_LOGGED, torch.stack(logged).mean(dim=0).tolist(), strict=True))
    # A return is its advantage plus the value that was predicted.
    return means | {"explained_variance": float(1 - raw.var() / (rollout.returns.var() + 1e-12))}


def _minibatches(
    rollout: Rollout, config: TrainConfig, ranks: Ranks, rng: np.random.Generator
) -> Iterator[list[np.ndarray]]:
    """Places in `rollout.completed`, step by step in time. Without memory, there is one step.

    With it, a minibatch is whole sequences, the longest first, so that each step carries on the
    first rows of the step before.
    """
    longest = config.sequence_length if rollout.memories.size else 1
    order, starts, lengths = _sequences(rollout.episodes[rollout.completed], longest)
    count = min(len(order) // config.minibatch_size, len(starts))
    # Every rank must make the same number of updates.
    count = max(int(min(ranks.gathered(count)[0])), 1)
    for _ in range(config.epochs):
        for chosen in np.array_split(rng.permutation(len(starts)), count):
            chosen = chosen[np.argsort(-lengths[chosen], kind="stable")]
            steps = range(lengths[chosen[0]])
            yield [order[starts[chosen[lengths[chosen] > step]] + step] for step in steps]


def _sequences(episodes: np.ndarray, longest: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An order that puts each episode together, and each sequence's start and length in it."""
    places = np.arange(len(episodes))
    if longest == 1:
        return places, places, np.ones_like(places)
    order = np.argsort(episodes, kind="stable")
    depths = places - np.searchsorted(episodes[order], episodes[order])
    starts = np.flatnonzero(depths % longest == 0)
    return order, starts, np.diff(starts, append=len(order))


def _unrolled(
    model: Model, decisions: Decisions, memory: Tensor, sizes: list[int]
) -> tuple[Tensor, Tensor]:
    """Scores and values. The memory is carried through the steps, which have these `sizes`."""
    if len(sizes) == 1:
        scores, values, _ = model(decisions, memory)
        return scores, values
    outputs = []
    for rows in np.split(np.arange(len(decisions)), np.cumsum(sizes[:-1])):
        *output, memory = model(decisions.take(rows), memory[: len(rows)])
        outputs.append(output)
    scores, values = map(torch.cat, zip(*outputs, strict=True))
    return scores, values


def _log_softmax(scores: Tensor, owners: Tensor, size: int) -> Tensor:
    """(M,), within each of `size` decisions."""
    return scores - logsumexp(scores, owners, size).index_select(0, owners)


def _action_log_prob(log_probs: Tensor, owners: Tensor, taken: Tensor, size: int) -> Tensor:
    """(N,) of each decision's action, from the candidates that begin with it, which are `taken`."""
    log_probs = log_probs.index_select(0, taken)
    return log_probs if len(taken) == size else logsumexp(log_probs, owners[taken], size)
