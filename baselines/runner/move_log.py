"""The moves of many games, with only the latest of each in memory."""

import io
from typing import IO

import numpy as np

_ROOM = 1024


class MoveLog:
    """Compiled code fills `latest` and `counts`. Without a `store`, there is no room at all."""

    def __init__(self, games: int, store: IO[bytes] | None) -> None:
        self.latest = np.zeros((games, 0 if store is None else _ROOM), np.int16)
        self.counts = np.zeros(games, np.int64)
        self._store = io.BytesIO() if store is None else store
        self._offsets: dict[int, list[int]] = {}

    def restart(self, rows: np.ndarray) -> None:
        if self.latest.size:
            self.counts[rows] = 0
            dropped = [self._offsets.pop(row) for row in self._offsets.keys() & rows.tolist()]
            if dropped and not self._offsets:
                self._store.truncate(0)

    def make_room(self, row: int) -> None:
        if self.counts[row] == _ROOM:
            self._offsets.setdefault(row, []).append(self._store.seek(0, io.SEEK_END))
            self._store.write(self.latest[row].tobytes())
            self.counts[row] = 0

    def moves_of(self, row: int) -> list[int]:
        moves: list[int] = []
        for offset in self._offsets.get(row, ()):
            self._store.seek(offset)
            moves += np.frombuffer(self._store.read(self.latest[row].nbytes), np.int16).tolist()
        return [*moves, *self.latest[row, : self.counts[row]].tolist()]
