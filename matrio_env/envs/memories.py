"""What policies remember. It is kept with the games, so that it is copied and dealt with them."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

__all__ = ["Memories"]

Key = tuple[str, int]
"""Whose memory, and its size."""

_NOBODY = -1


@dataclass
class _Store:
    kept: np.ndarray  # (games, players, size)
    draft: np.ndarray  # (games, size): what the mover will remember, once the game has moved on
    drafter: np.ndarray  # (games,): that seat, or _NOBODY
    has_acted: np.ndarray  # (games,): whether the draft came with an action, not just an opinion

    @classmethod
    def empty(cls, games: int, players: int, size: int) -> "_Store":
        kept, draft = (
            np.zeros((games, *shape), np.float32) for shape in ((players, size), (size,))
        )
        return cls(kept, draft, np.full(games, _NOBODY), np.zeros(games, np.bool_))

    def parts(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)]


class Memories:
    """A vector for each policy, game and seat, which is zero at the start of the game.

    What is written at a decision takes effect when the game moves on. So a policy may be asked
    twice about one decision, and remembers it once.
    """

    def __init__(self, games: int, players: int) -> None:
        self._shape = games, players
        self._stores: dict[Key, _Store] = {}

    def __bool__(self) -> bool:
        return bool(self._stores)

    def read(self, key: Key, rows: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """(rows, size), as it was when these decisions came up."""
        if key not in self._stores:
            return np.zeros((len(rows), key[1]), np.float32)
        memory: np.ndarray = self._stores[key].kept[rows, seats]
        return memory

    def write(
        self, key: Key, rows: np.ndarray, seats: np.ndarray, memory: np.ndarray, *, acted: bool
    ) -> None:
        """What came with an action outlasts what comes with a later opinion."""
        store = self._store(key)
        is_open = acted | ~store.has_acted[rows]
        rows = rows[is_open]
        store.draft[rows], store.drafter[rows] = memory[is_open], seats[is_open]
        store.has_acted[rows] = acted

    def commit(self, rows: Any = slice(None)) -> None:
        """These games have moved on."""
        for store in self._stores.values():
            games = np.arange(len(store.drafter))[rows]
            games = games[store.drafter[games] != _NOBODY]
            store.kept[games, store.drafter[games]] = store.draft[games]
            store.drafter[games], store.has_acted[games] = _NOBODY, False

    def clear(self, rows: Any = None) -> None:
        """These games, or all, have been dealt afresh."""
        if rows is None:
            self._stores.clear()
        for store in self._stores.values():
            store.kept[rows], store.drafter[rows], store.has_acted[rows] = 0, _NOBODY, False

    def keep_only(self, seats: np.ndarray) -> None:
        """Forget what all but one seat of each game know."""
        for store in self._stores.values():
            store.kept[np.arange(self._shape[1]) != seats[:, None]] = 0
            others = store.drafter != seats
            store.draft[others], store.drafter[others], store.has_acted[others] = 0, _NOBODY, False

    def forget(self, key: Key) -> None:
        self._stores.pop(key, None)

    def take(self, rows: np.ndarray) -> "Memories":
        taken = Memories(len(rows), self._shape[1])
        for key, store in self._stores.items():
            taken._stores[key] = _Store(*(part[rows] for part in store.parts()))
        return taken

    def put(self, rows: np.ndarray, others: Self) -> None:
        self.clear(rows)
        for key, store in others._stores.items():
            for part, given in zip(self._store(key).parts(), store.parts(), strict=True):
                part[rows] = given

    def _store(self, key: Key) -> _Store:
        if key not in self._stores:
            self._stores[key] = _Store.empty(*self._shape, key[1])
        return self._stores[key]
