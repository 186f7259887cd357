"""The running sums of a match. They are all that it keeps, however many games it plays."""

import math
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from matrio_env.baselines.arena.intervals import Moments
from matrio_env.core.errors import InputError, real_number
from matrio_env.formats.documents import entry


@dataclass
class Tally:
    # Over deals: the policy's mean across its seats.
    wins: Moments = field(default_factory=Moments)
    rewards: Moments = field(default_factory=Moments)
    scores: Moments = field(default_factory=Moments)
    # The same for the policy that it is compared with, and for its lead over that one.
    compared_wins: Moments = field(default_factory=Moments)
    leads: Moments = field(default_factory=Moments)
    by_seat: list[Moments] = field(default_factory=list)
    knockouts: int = 0
    truncations: int = 0
    forfeits: int = 0
    opponent_forfeits: int = 0
    decisions: int = 0
    opponent_decisions: int = 0
    seconds: float = field(default=0.0, compare=False)

    def __add__(self, other: "Tally") -> "Tally":
        sums = {name: value + getattr(other, name) for name, value in vars(self).items()}
        pairs = zip(self.by_seat, other.by_seat, strict=False)
        sums["by_seat"] = [a + b for a, b in pairs] or sums["by_seat"]
        return Tally(**sums)

    def agrees_with(self, other: "Tally") -> bool:
        """Equal, but for the rounding of sums that were taken in another order."""
        ours, theirs = _numbers(self), _numbers(other)
        return len(ours) == len(theirs) and all(
            math.isclose(a, b, rel_tol=1e-11, abs_tol=1e-7)
            for a, b in zip(ours, theirs, strict=True)
        )

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, saved: dict[str, Any], players: int) -> "Tally":
        values: dict[str, Any] = {}
        for each in fields(cls):
            if each.type is Moments:
                values[each.name] = _moments(entry(saved, each.name, dict))
            elif each.type is int or each.type is float:
                values[each.name] = entry(saved, each.name, each.type)
                real_number(each.name, values[each.name], 0, 1e18)
        tally = cls(**values, by_seat=[_moments(seat) for seat in entry(saved, "by_seat", list)])
        if not tally._is_possible(players):
            raise InputError("Its sums contradict each other.")
        return tally

    def _is_possible(self, players: int) -> bool:
        deals, shares = self.wins.count, [self.wins, self.compared_wins, *self.by_seat]
        return (
            len(self.by_seat) == (players if deals else 0)
            and all(each.count == deals for each in (self.rewards, self.scores, *self.by_seat))
            and self.leads.count == self.compared_wins.count in (0, deals)
            and abs(self.leads.total) <= self.leads.count
            and all(0 <= share.total <= share.count >= share.squares for share in shares)
        )


def _numbers(tally: Tally) -> list[float]:
    sums = [part for part in (*vars(tally).values(), *tally.by_seat) if isinstance(part, Moments)]
    counts = [getattr(tally, each.name) for each in fields(tally) if each.type is int]
    return [value for part in sums for value in vars(part).values()] + counts


def _moments(saved: object) -> Moments:
    moments = Moments(
        entry(saved, "count", int), entry(saved, "total", float), entry(saved, "squares", float)
    )
    for name, low in (("count", 0), ("total", -1e18), ("squares", 0)):
        real_number(name, getattr(moments, name), low, 1e18)
    return moments
