"""Clone `expert` from a dataset of its games, and score the clone. Needs torch and pyarrow.

python examples/clone_expert.py --games 1000
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import torch
from torch import Tensor

import matrio_env
from matrio_env.baselines import MatchResult, collect, evaluate, load_policy
from matrio_env.baselines.scorer import ActionScorer


def tensor_of(column: Any, *shape: int) -> Tensor:
    """Parquet holds an array as a list of fixed size for each axis."""
    for _ in shape:
        column = column.flatten()
    return torch.tensor(column.to_numpy(zero_copy_only=False)).view(-1, *shape)


def run(game: str, games: int, epochs: int, eval_games: int) -> MatchResult:
    batch = matrio_env.make_batch(game, 1, encoder="moves")
    space, actions = batch.observation_space, int(batch.action_space.n)
    torch.manual_seed(0)
    network = ActionScorer(space)
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)

    def logits_of(observation: Any, mask: Any) -> Tensor:
        return network(observation)[0].masked_fill(~torch.as_tensor(mask).bool(), -1e9)

    with tempfile.TemporaryDirectory() as folder:
        file = collect(game, "expert", Path(folder, "expert.parquet"), games=games, encoder="moves")
        for _ in range(epochs):
            for rows in pq.ParquetFile(file).iter_batches(256):
                seen = rows["observation"]
                observation = {key: tensor_of(seen.field(key), *space[key].shape) for key in space}
                logits = logits_of(observation, tensor_of(rows["action_mask"], actions))
                loss = torch.nn.functional.cross_entropy(logits, tensor_of(rows["action"]).long())
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()

    @torch.no_grad()
    def clone(observation: Any, mask: Any) -> Tensor:
        return logits_of(observation, mask).argmax(dim=1)

    policy = load_policy(clone, game, encoder="moves", batched=True)
    return evaluate(game, policy, "heuristic", games=eval_games)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--game", default="letter_grid")
    parser.add_argument("--games", type=int, default=1000, help="in the dataset")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--eval-games", type=int, default=2000)
    print(run(**vars(parser.parse_args())))
