"""What the trainer's tests share."""

import csv

from matrio_env.baselines.network.weights import Weights
from matrio_env.games import find_game

TINY = {"envs": 32, "batch_size": 1024, "minibatch_size": 256, "trunk": 8, "scorer": 16}
TINY |= {"eval_games": 8, "snapshot_every": 2, "past_selves": 2}


def saved(folder, name="checkpoint", game="letter_grid"):
    return Weights.load(folder / f"{name}.safetensors", find_game(game))


def flags(values):
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


def log_of(folder):
    return list(csv.DictReader((folder / "log.csv").read_text().splitlines()))


def are_alike(one, other):
    return one.tensors.keys() == other.tensors.keys() and all(
        (tensor == other.tensors[name]).all() for name, tensor in one.tensors.items()
    )
