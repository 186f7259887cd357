"""Train a small network, then beat it with a search that is built on it. Needs torch.

python examples/own_search.py --game letter_grid
"""

import argparse
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

import matrio_env
from matrio_env.baselines import MatchResult, Policy, Turns, evaluate


@dataclass
class Config:
    game: str = "letter_grid"
    seed: int = 0
    total_steps: int = 1_000_000
    num_envs: int = 128
    num_steps: int = 16
    width: int = 64
    learning_rate: float = 3e-3
    gae_lambda: float = 0.9
    ent_coef: float = 0.01
    vf_coef: float = 0.5
    candidates: int = 6  # the network's likeliest actions, which the search tries
    worlds: int = 12  # guesses at what is hidden, in each of which every candidate is tried
    depth: int = 32  # steps of a rollout, after which the value head scores it
    eval_games: int = 400


class Network(nn.Module):
    """A policy, and a value for every seat, since with four players one value is not enough."""

    def __init__(self, batch: matrio_env.GameBatch, width: int) -> None:
        super().__init__()
        inputs, actions, players = batch.layout.size, int(batch.action_space.n), batch.num_players
        # Observations mix flags with counts of 100 or more.
        self.scale = torch.tensor(batch.layout.high).clamp(min=1).rsqrt()
        self.torso = nn.Sequential(
            nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.policy_head, self.value_head = nn.Linear(width, actions), nn.Linear(width, players)

    def forward(self, turns: Turns | matrio_env.BatchStep) -> tuple[Tensor, Tensor]:
        """Logits (N, actions), and the reward that each seat has yet to get (N, players)."""
        features = self.torso(torch.as_tensor(turns.observation) * self.scale)
        is_illegal = torch.as_tensor(turns.action_mask == 0)
        logits = self.policy_head(features).masked_fill(is_illegal, -1e9)
        # The head counts seats from the mover, as observations do. Rewards count from seat 0.
        values = self.value_head(features)
        players = values.shape[1]
        offsets = (torch.arange(players) - torch.as_tensor(turns.player)[:, None]) % players
        return logits, values.gather(1, offsets)


def train(cfg: Config) -> Network:
    """Advantage actor-critic in self-play."""
    torch.manual_seed(cfg.seed)
    batch = matrio_env.make_batch(cfg.game, cfg.num_envs, seed=cfg.seed)
    step = batch.reset()
    network = Network(batch, cfg.width)
    optimizer = torch.optim.Adam(network.parameters(), cfg.learning_rate)

    for _ in range(cfg.total_steps // (cfg.num_envs * cfg.num_steps)):
        rollout = []
        for _ in range(cfg.num_steps):
            logits, values = network(step)
            dist, mover = Categorical(logits=logits, validate_args=False), step.player
            action = dist.sample()
            step = batch.step(action.numpy())
            rollout.append((mover, dist.log_prob(action), dist.entropy(), values, step))

        next_values = network(step)[1].detach()
        advantages, losses = torch.zeros_like(next_values), []
        for mover, log_prob, entropy, values, outcome in reversed(rollout):
            goes_on = torch.as_tensor(~(outcome.terminated | outcome.truncated))[:, None]
            ahead = goes_on * (next_values + cfg.gae_lambda * advantages)
            returns, next_values = torch.as_tensor(outcome.rewards) + ahead, values.detach()
            advantages = returns - next_values
            pg_loss = -log_prob * advantages[np.arange(len(mover)), mover]
            v_loss = (values - returns).square().mean(dim=1)
            losses.append(pg_loss - cfg.ent_coef * entropy + cfg.vf_coef * v_loss)
        optimizer.zero_grad()
        torch.stack(losses).mean().backward()
        optimizer.step()
    return network


class NetworkPolicy(Policy):
    """The network's likeliest action. Sampling would hand the search an easier opponent."""

    def __init__(self, game: str, network: Network) -> None:
        super().__init__(game, name="network")
        self.network = network

    @torch.no_grad()
    def choose(self, turns: Turns) -> np.ndarray:
        return self.network(turns)[0].numpy().argmax(axis=1)


class RolloutSearch(Policy):
    """Tries each candidate in the same imagined worlds, and lets the network play on from there.

    In a rollout each seat acts on its own observation, so none profits from seeing the world.
    """

    deals_at_once = 32  # each decision becomes candidates × worlds games

    def __init__(
        self, game: str, network: Network, candidates: int, worlds: int, depth: int
    ) -> None:
        super().__init__(game, name="search")
        self.network, self.candidates, self.worlds, self.depth = network, candidates, worlds, depth

    @property
    def settings(self) -> dict[str, Any]:
        return {"candidates": self.candidates, "worlds": self.worlds, "depth": self.depth}

    @torch.no_grad()
    def choose(self, turns: Turns) -> np.ndarray:
        logits = self.network(turns)[0].numpy()
        candidates = np.argsort(-logits, axis=1, kind="stable")[:, : self.candidates]
        rows, ranks = np.take_along_axis(turns.action_mask, candidates, axis=1).nonzero()

        # Candidates share their worlds, so the luck of the deal cancels when they are compared.
        worlds = turns.imagine(self.worlds)
        games = worlds.take((rows[:, None] * self.worlds + np.arange(self.worlds)).ravel())
        returns = self.roll_out(games, candidates[rows, ranks].repeat(self.worlds))
        returns = returns.reshape(len(rows), self.worlds, -1).mean(axis=1)

        q_values = np.full(candidates.shape, -np.inf)
        q_values[rows, ranks] = returns[np.arange(len(rows)), turns.player[rows]]
        # A tie goes to the network's favourite, which comes first.
        return candidates[np.arange(len(turns)), q_values.argmax(axis=1)]

    def roll_out(self, games: matrio_env.GameBatch, actions: np.ndarray) -> np.ndarray:
        """(games, players): each seat's return after `actions`, with the network in every seat."""
        logits, values = self.network(games.step(actions))
        for _ in range(self.depth - 1):
            if games.done.all():
                break
            # A finished game waits, and ignores its action.
            logits, values = self.network(games.step(logits.numpy().argmax(axis=1)))
        return games.returns() + values.numpy() * ~games.done[:, None]


def run(cfg: Config) -> MatchResult:
    """Train a network, and return the search's result against it."""
    network = train(cfg)
    alone = NetworkPolicy(cfg.game, network)
    search = RolloutSearch(cfg.game, network, cfg.candidates, cfg.worlds, cfg.depth)
    print(evaluate(cfg.game, alone, against="random", games=cfg.eval_games, seed=cfg.seed + 1))
    return evaluate(cfg.game, search, against=alone, games=cfg.eval_games, seed=cfg.seed + 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in vars(Config()).items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(default), default=default)
    torch.set_num_threads(1)
    print(run(Config(**vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
