"""Torch modules as users would write them, sound and otherwise."""

import torch
from torch import nn


class Mlp(nn.Module):
    def __init__(self, observation_space, action_space, width=32):
        super().__init__()
        self.body = nn.Sequential(nn.Flatten(), nn.LazyLinear(width), nn.Tanh())
        # These names are those of a checkpoint's own tensors.
        self.step, self.past0 = nn.Linear(width, action_space.n), nn.Linear(width, 1)

    def forward(self, observation):
        hidden = self.body(observation)
        return self.step(hidden), self.past0(hidden)


class Noisy(Mlp):
    def __init__(self, observation_space, action_space):
        super().__init__(observation_space, action_space)
        self.body.extend([nn.BatchNorm1d(32), nn.Dropout(0.2)])
        self.unused = nn.Linear(2, 2)


class Gru(nn.Module):
    memory_size = 12

    def __init__(self, observation_space, action_space):
        super().__init__()
        self.cell = nn.GRUCell(observation_space.shape[0], self.memory_size)
        self.head = nn.Linear(self.memory_size, action_space.n + 1)

    def forward(self, observation, memory):
        memory = self.cell(observation, memory)
        outputs = self.head(memory)
        return outputs[:, :-1], outputs[:, -1], memory


class NoValue(Mlp):
    def forward(self, observation):
        return super().forward(observation)[0]


class Swapped(Mlp):
    def forward(self, observation):
        return super().forward(observation)[::-1]


class NotFinite(Mlp):
    def forward(self, observation):
        logits, values = super().forward(observation)
        return logits, values * torch.nan


class Forgetful(Gru):
    def forward(self, observation, memory):
        return super().forward(observation, memory)[:2]


class Undeclared(Gru):
    def __init__(self, observation_space, action_space):
        super().__init__(observation_space, action_space)
        self.memory_size = 0
