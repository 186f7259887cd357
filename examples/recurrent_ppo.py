"""Recurrent self-play PPO with a centralised critic, for any game. Needs torch.

python examples/recurrent_ppo.py --weights gru.safetensors
matrio evaluate letter_grid examples.recurrent_ppo:GRUPolicy,weights=gru.safetensors
"""

import argparse
from dataclasses import dataclass, fields

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.distributions import Categorical

from matrio_env.baselines import Opinion, Turns, WeighingPolicy, evaluate
from matrio_env.wrappers import AllSeats

Rollout = dict[str, Tensor]  # each (steps, envs, ...)


@dataclass
class Config:
    game: str = "letter_grid"
    weights: str = "gru.safetensors"
    seed: int = 0
    total_steps: int = 1_000_000
    num_envs: int = 256
    num_steps: int = 32  # of each env in a rollout, all seats together
    num_minibatches: int = 4
    update_epochs: int = 1  # fresh games cost less than a second pass
    width: int = 64
    learning_rate: float = 5e-3
    gamma: float = 1.0
    gae_lambda: float = 0.9
    clip_coef: float = 0.2
    ent_coef: float = 0.01
    vf_coef: float = 0.5
    belief_coef: float = 0.1  # 0 for a game that declares no hidden blocks
    max_grad_norm: float = 0.5
    eval_games: int = 2000


class Actor(nn.Module):
    """All that is needed to play. It sees only what its seat sees."""

    def __init__(self, inputs: int, actions: int, width: int) -> None:
        super().__init__()
        self.scale = nn.Buffer(torch.ones(inputs))
        self.encoder = nn.Linear(inputs, width)
        self.gru = nn.GRUCell(width, width)
        self.head = nn.Linear(2 * width, actions)

    def forward(
        self, obs: Tensor, mask: Tensor, seat: Tensor, first: Tensor, memory: Tensor
    ) -> tuple[Categorical, Tensor, Tensor]:
        """Unroll (steps, envs, ...) from `memory`, which is (envs, seats, width)."""
        encoded = self.encoder(obs * self.scale).relu()
        envs, outputs = torch.arange(len(memory)), []
        for x, mover, is_first in zip(encoded, seat, first, strict=True):
            # Only the mover's state is read and replaced, so gradients follow its own sequence.
            outputs.append(self.gru(x, memory[envs, mover] * ~is_first[:, None]))
            memory = memory.index_put((envs, mover), outputs[-1])
        states = torch.stack(outputs)
        logits = self.head(torch.cat([encoded, states], dim=-1)).masked_fill(~mask, -1e9)
        return Categorical(logits=logits, validate_args=False), states, memory


class GRUPolicy(WeighingPolicy):
    """A saved actor. The arena keeps its memory apart for each game and seat."""

    def __init__(
        self, game: str, seed: int | None = None, *, weights: str, mode: str = "sample"
    ) -> None:
        super().__init__(game, seed, mode=mode)
        tensors = load_file(weights)
        self.memory_size, inputs = tensors["encoder.weight"].shape
        self.actor = Actor(inputs, len(tensors["head.bias"]), self.memory_size)
        self.actor.load_state_dict(tensors)

    @torch.no_grad()
    def distribution(self, turns: Turns) -> Opinion:
        # One step, at tables of one seat. A new game's memory is zero already.
        obs, mask = torch.tensor(turns.observation)[None], torch.tensor(turns.action_mask)[None]
        seat = torch.zeros(1, len(turns), dtype=torch.long)
        memory = torch.tensor(turns.memory)[:, None]
        dist, _, memory = self.actor(obs, mask.bool(), seat, seat.bool(), memory)
        turns.memory = memory[:, 0].numpy()
        return Opinion(dist.probs[0].numpy())


def seat_gae(rollout: Rollout, players: int, gamma: float, lam: float) -> tuple[Tensor, Tensor]:
    """Advantages along each seat's own visits, and which visits have one.

    A visit reports the reward for that seat's previous action. A seat's last visit in the rollout
    has no outcome yet, so it only bootstraps the one before.
    """
    steps, num_envs = rollout["seat"].shape
    advantages, valid = torch.zeros(steps, num_envs), torch.zeros(steps, num_envs, dtype=torch.bool)
    next_return = torch.zeros(num_envs, players)
    has_next = torch.zeros(num_envs, players, dtype=torch.bool)
    for t in reversed(range(steps)):
        who, value = (torch.arange(num_envs), rollout["seat"][t]), rollout["value"][t]
        terminated = rollout["terminated"][t]
        valid[t] = has_next[who] & ~terminated & ~rollout["truncated"][t]
        advantages[t] = (next_return[who] - value) * valid[t]
        # A truncated seat keeps its value, since its game would have gone on.
        ahead = (value + lam * advantages[t]) * ~terminated
        next_return[who], has_next[who] = rollout["reward"][t] + gamma * ahead, True
    return advantages, valid


def train(cfg: Config) -> Actor:
    torch.manual_seed(cfg.seed)
    envs = AllSeats(cfg.game, cfg.num_envs, seed=cfg.seed)
    visits = envs.deal()

    def hidden() -> np.ndarray:
        blocks = [b.reshape(len(b), -1) for b in envs.hidden().values()] if cfg.belief_coef else []
        return np.hstack(blocks or [np.zeros((cfg.num_envs, 1), np.float32)])

    actor = Actor(envs.layout.size, envs.num_actions, cfg.width)
    # Observations mix flags with counts of 100 or more.
    actor.scale[:] = torch.tensor(envs.layout.high.clip(1) ** -0.5)
    state_scale = envs.state_space.high.clip(1) ** -0.5
    critic = nn.Sequential(
        nn.Linear(envs.state_space.shape[0], cfg.width), nn.ReLU(), nn.Linear(cfg.width, 1)
    )
    belief = nn.Linear(cfg.width, hidden().shape[1])
    parameters = [*actor.parameters(), *critic.parameters(), *belief.parameters()]
    optimizer = torch.optim.Adam(parameters, cfg.learning_rate, eps=1e-5)
    memory = torch.zeros(cfg.num_envs, envs.num_players, cfg.width)
    iterations = max(1, cfg.total_steps // (cfg.num_envs * cfg.num_steps))

    for iteration in range(iterations):
        optimizer.param_groups[0]["lr"] = cfg.learning_rate * (1 - iteration / iterations)
        initial_memory, steps = memory, []
        for _ in range(cfg.num_steps):
            arrays = {field.name: getattr(visits, field.name) for field in fields(visits)}
            arrays |= {"state": envs.state() * state_scale, "hidden": hidden()}
            step = {name: torch.from_numpy(array)[None] for name, array in arrays.items()}
            with torch.no_grad():
                inputs = step["observation"], step["action_mask"], step["seat"], step["first"]
                dist, _, memory = actor(*inputs, memory)
                step["action"], step["value"] = dist.sample(), critic(step["state"])[..., 0]
                step["log_prob"] = dist.log_prob(step["action"])
            steps.append(step)
            visits = envs.step(step["action"][0].numpy())
            if envs.over.any():
                visits = envs.deal(envs.over)

        rollout = {name: torch.cat([step[name] for step in steps]) for name in steps[0]}
        advantages, valid = seat_gae(rollout, envs.num_players, cfg.gamma, cfg.gae_lambda)
        returns = advantages + rollout["value"]
        advantages = (advantages - advantages[valid].mean()) / (advantages[valid].std() + 1e-8)

        for _ in range(cfg.update_epochs):
            # Minibatches are whole envs, so that every sequence is replayed in order.
            for rows in torch.randperm(cfg.num_envs).chunk(cfg.num_minibatches):
                mb, keep = {name: x[:, rows] for name, x in rollout.items()}, valid[:, rows]
                inputs = mb["observation"], mb["action_mask"], mb["seat"], mb["first"]
                dist, states, _ = actor(*inputs, initial_memory[rows])
                log_ratio = (dist.log_prob(mb["action"]) - mb["log_prob"])[keep]
                ratio, mb_advantages = log_ratio.exp(), advantages[:, rows][keep]
                clipped = ratio.clamp(1 - cfg.clip_coef, 1 + cfg.clip_coef)
                pg_loss = -torch.min(ratio * mb_advantages, clipped * mb_advantages).mean()
                v_loss = (critic(mb["state"])[..., 0] - returns[:, rows])[keep].square().mean()
                belief_loss = (belief(states) - mb["hidden"])[keep].square().mean()
                entropy = dist.entropy()[keep].mean()
                loss = pg_loss - cfg.ent_coef * entropy + cfg.vf_coef * v_loss
                optimizer.zero_grad()
                (loss + cfg.belief_coef * belief_loss).backward()
                nn.utils.clip_grad_norm_(parameters, cfg.max_grad_norm)
                optimizer.step()

        if iteration % 20 == 0 or iteration == iterations - 1:
            approx_kl = (ratio - 1 - log_ratio).mean()
            print(
                f"step {(iteration + 1) * cfg.num_envs * cfg.num_steps:,}: v_loss {v_loss:.3f}, "
                f"belief_loss {belief_loss:.3f}, entropy {entropy:.2f}, approx_kl {approx_kl:.4f}"
            )
    return actor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in vars(Config()).items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(default), default=default)
    cfg = Config(**vars(parser.parse_args()))
    torch.set_num_threads(1)
    save_file(train(cfg).state_dict(), cfg.weights)
    policy = GRUPolicy(cfg.game, weights=cfg.weights)
    print(evaluate(cfg.game, policy, against="random", games=cfg.eval_games, seed=cfg.seed + 1))


if __name__ == "__main__":
    main()
