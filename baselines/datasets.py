"""Games as a Parquet file, with a row for each decision. It needs the `dataset` extra.

Workers send back only picks and probabilities. The games are then played again here, a few at a
time, for their observations, so that memory holds only one row group.
"""

import io
import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from matrio_env.baselines.arena.chunks import Chunk, ChunkRunner, Failure, deal_seeds
from matrio_env.baselines.arena.match import MAX_GAMES, Progress, opponents_described
from matrio_env.baselines.arena.results import as_saved
from matrio_env.baselines.arena.worker_pool import worker_pool
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.loading import PolicyLike, load_policy
from matrio_env.baselines.policies.scripted import described
from matrio_env.baselines.policies.turns import Turns
from matrio_env.baselines.runner.lineup import Lineup, Opponents
from matrio_env.baselines.runner.replays import Replays
from matrio_env.core.chance import MAX_SEED
from matrio_env.core.errors import InputError, import_extra, true_or_false, whole_number
from matrio_env.core.files import PathLike, check_writable, replacing
from matrio_env.core.game import Options
from matrio_env.core.state import TRUNCATED
from matrio_env.encoders import Encoder, Encoding, Observation, encoding_of
from matrio_env.envs import kernels
from matrio_env.envs.indices import action_array
from matrio_env.formats.documents import Format
from matrio_env.formats.prompts import prompt_of
from matrio_env.formats.typed.moves import first_move
from matrio_env.games.variant import Variant

__all__ = ["collect"]

DATASET = Format("dataset", 1)
_VALUES_IN_A_GROUP = 2**22
_NULLABLE = ("probability", "prompt", "move")
# Writing takes most of the time, and twice as much with Parquet's defaults.
_WRITING = {
    "compression": "lz4",
    "use_dictionary": False,
    "data_page_size": 2**17,
    "write_batch_size": 2**15,
    "write_statistics": ["game"],
}


@dataclass(frozen=True)
class _Games:
    """Whole games, each with its picks and their probabilities under the policy."""

    numbers: np.ndarray
    seeds: np.ndarray
    picks: list[np.ndarray]
    probabilities: list[np.ndarray]

    def groups(self, picks: int) -> Iterator["_Games"]:
        """Runs of games with about so many picks."""
        labels = np.cumsum(list(map(len, self.picks))) // picks
        for run in np.split(np.arange(len(labels)), np.flatnonzero(np.diff(labels)) + 1):
            if len(run):
                own = slice(run[0], run[-1] + 1)
                yield _Games(*(column[own] for column in vars(self).values()))


def collect(
    game: str,
    policy: PolicyLike,
    out: PathLike,
    against: Opponents | None = None,
    *,
    games: int = 1000,
    seed: int = 0,
    encoder: str | Encoder = "flat",
    text: bool = False,
    options: Options | None = None,
    jobs: int = 1,
    ray: str | None = None,
    progress: Progress | None = None,
) -> Path:
    """Write the decisions of `policy` in so many games, each with a deal of its own.

    It plays every seat, or with `against` one seat in turn. `text` adds prompts and moves in words.
    If the run is stopped, the file holds the games that were finished.
    """
    parquet, variant = import_extra("pyarrow.parquet", "dataset"), Variant(game, options or {})
    games, seed = (
        whole_number("games", games, 1, MAX_GAMES),
        whole_number("seed", seed, 0, MAX_SEED),
    )
    encoding, text = encoding_of(encoder, variant), true_or_false("text", text)
    check_writable(out)
    loaded, players = load_policy(policy, game, 0), variant.game.players
    lineup = Lineup(loaded if against is None else against, variant, range(players), 0)
    rivals, their_settings = opponents_described(lineup)
    about = {
        "env": variant.game.id,
        "options": variant.options,
        "encoder": encoder if isinstance(encoder, str) else type(encoder).__name__,
        "policy": {"name": loaded.name, **described(loaded)},
        "against": None if against is None else {"name": rivals, **their_settings},
        "seed": seed,
    }
    metadata = {"matrio-env": json.dumps(DATASET.stamped(as_saved(about)))}

    # The size of a chunk depends on the policies alone, so workers cannot change a row.
    size = min(each.deals_at_once for each in (loaded, *lineup.policies)) * players
    chunks = (
        Chunk(
            variant,
            [loaded],
            lineup,
            first,
            deal_seeds(seed, first, min(size, games - first)),
            keeps_picks=True,
        )
        for first in range(0, games, size)
    )
    play = _play_alone if against is None else _play_against
    group, writer, stop = _VALUES_IN_A_GROUP // spaces.flatdim(encoding.space) + 1, None, None
    with worker_pool(jobs, ray) as workers, replacing(out) as file:
        try:
            with closing(workers.map(play, chunks, frees_gil=False)) as results:
                for played, failure in results:
                    for some in played.groups(group):
                        table = _table(encoding, some, every_seat=against is None, text=text)
                        writer = writer or parquet.ParquetWriter(
                            file, table.schema.with_metadata(metadata), **_WRITING
                        )
                        writer.write_table(table, row_group_size=max(len(table), 1))
                        if progress:
                            progress(int(some.numbers[-1]) + 1, games)
                    if failure:
                        raise InputError(f"The policy {failure.policy!r} {failure.reason}")
        except BaseException as error:
            # With no game to keep, a file that was there stays as it was.
            if writer is None or isinstance(error, OSError):
                raise
            stop = error
        finally:
            if writer:
                writer.close()
    if stop:
        raise stop
    return Path(out)


class _Collector(ChunkRunner):
    """Asks the policy for probabilities too, even if it is a script."""

    def __init__(self, chunk: Chunk, *, every_seat: bool) -> None:
        seats = (chunk.first + np.arange(len(chunk.seeds))) % chunk.variant.game.players
        super().__init__(chunk, chunk.contenders[0], seats[:, None], io.BytesIO())
        self.always_asked = {0, 1} if every_seat else {0}
        self._weighed: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def choose(self, policy: Policy, turns: Turns, rows: np.ndarray) -> np.ndarray:
        if policy is not self.policies[0]:
            return super().choose(policy, turns, rows)
        chosen, weights = policy.choose_and_weigh(turns)
        actions = action_array(chosen, len(rows))
        # An action that is out of range is refused once it has been returned.
        probabilities = weights[np.arange(len(rows)), actions % weights.shape[1]]
        self._weighed.append((rows, self.decisions[rows].sum(axis=1), probabilities))
        return actions

    def finished(self) -> tuple[_Games, Failure | None]:
        chunk = self._chunk
        self.play_chunk()
        kept = self.failure.deal if self.failure else len(chunk.seeds)
        lengths = self.decisions.sum(axis=1) + 1
        firsts, weights = lengths.cumsum() - lengths, np.full(lengths.sum(), np.nan, np.float32)
        for rows, steps, probabilities in self._weighed:
            weights[firsts[rows] + steps] = probabilities
        own = [each[:-1] for each in np.split(weights, firsts[1:])[:kept]]
        picks = [self.picks(row) for row in range(kept)]
        return _Games(chunk.first + np.arange(kept), chunk.seeds[:kept], picks, own), self.failure


def _play_alone(chunk: Chunk) -> tuple[_Games, Failure | None]:
    return _Collector(chunk, every_seat=True).finished()


def _play_against(chunk: Chunk) -> tuple[_Games, Failure | None]:
    return _Collector(chunk, every_seat=False).finished()


def _table(encoding: Encoding, games: _Games, *, every_seat: bool, text: bool) -> Any:
    arrow, variant = import_extra("pyarrow", "dataset"), encoding.variant
    replays, players = Replays.of(variant, games.seeds, games.picks), variant.game.players
    movers = replays.before["player"].astype(np.int64)
    rows = np.flatnonzero(every_seat | (movers == games.numbers[replays.games] % players))
    owners, seats = replays.games[rows], movers[rows]
    masks = np.empty((len(movers), len(variant.game.actions)), np.int8)
    kernels.write_masks(replays.before, masks)

    # A seat is paid once, when it is out or the game stops, and so after its last decision.
    is_last = np.zeros(len(rows), np.bool_)
    is_last[len(rows) - 1 - np.unique((owners * players + seats)[::-1], return_index=True)[1]] = (
        True
    )
    returns, ends = replays.payoffs[owners, seats], replays.ends
    is_cut = (ends["status"][owners] == TRUNCATED) & (ends["out"][owners] >> seats & 1 == 0)
    probabilities = np.concatenate(games.probabilities)[rows]
    columns = {
        "game": games.numbers[owners],
        "step": replays.steps[rows].astype(np.int32),
        "seat": seats.astype(np.int8),
        "observation": _nested(arrow, encoding.of(replays.before, seats, rows)),
        "action_mask": _nested(arrow, masks[rows].view(np.bool_)),
        "action": replays.actions[rows].astype(np.int32),
        "probability": arrow.array(probabilities, mask=np.isnan(probabilities)),
        "reward": np.where(is_last, returns, np.float32(0)),
        "return": returns,
        "terminated": is_last & ~is_cut,
        "truncated": is_last & is_cut,
    }
    if text:
        words = _in_words(variant, replays, rows)
        for index, name in enumerate(("prompt", "move")):
            columns[name] = arrow.array([each and each[index] for each in words], arrow.string())
    table = arrow.table(columns)
    # A column that is never null is written faster.
    schema = arrow.schema(each.with_nullable(each.name in _NULLABLE) for each in table.schema)
    return arrow.table(table.columns, schema=schema)


def _nested(arrow: Any, observations: Observation) -> Any:
    """A struct for a dict, and a list of fixed size for each axis of an array."""
    if isinstance(observations, dict):
        parts = [_nested(arrow, part) for part in observations.values()]
        return arrow.StructArray.from_arrays(parts, list(observations))
    values = arrow.array(observations.ravel())
    for length in observations.shape[:0:-1]:
        kind = arrow.list_(arrow.field("element", values.type, nullable=False), length)
        values = arrow.FixedSizeListArray.from_arrays(values, type=kind)
    return values


def _in_words(variant: Variant, replays: Replays, rows: np.ndarray) -> list[tuple[str, str] | None]:
    """The prompt and the whole move, at each move's first pick."""
    words: list[tuple[str, str] | None] = []
    next_move = 0
    for row in rows:
        words.append(None)
        if row >= next_move:
            states = replays.before[row : row + 1]
            name, picks = first_move(variant.game, states, replays.actions[row:])
            words[-1], next_move = (prompt_of(variant, states), name), row + picks
    return words
