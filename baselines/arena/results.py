"""What a match found, and its JSON and CSV forms."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from matrio_env._version import VERSION
from matrio_env.baselines.arena.intervals import TAIL, Interval, Moments
from matrio_env.baselines.arena.tally import Tally
from matrio_env.core.errors import InputError, brief, located
from matrio_env.core.files import PathLike, write_whole
from matrio_env.formats.documents import Format, as_json, entry
from matrio_env.formats.escaping import as_csv, printable
from matrio_env.games import find_game

__all__ = ["MatchResult"]

MATCH = Format("match result", 2)
# Policies that tie on nearly every deal are not expected to differ in more games of the others.
_MOST_GAMES_TURNED = 3
_SETUP = {
    **dict.fromkeys(("game", "env", "policy", "against"), str),
    **dict.fromkeys(("options", "settings"), dict),
    "seed": int,
}
_FIGURES = (
    *("games", "deals", "win_rate", "ci95", "fair_share", "mean_reward", "reward_ci95"),
    *("mean_score", "score_ci95", "by_seat", "knockouts", "truncations", "forfeits"),
    *("opponent_forfeits", "decisions_per_game", "ms_per_decision", "variance_saved", "comparison"),
)


def as_saved(settings: dict[str, Any]) -> dict[str, Any]:
    """`settings` as they will be read back from a file."""
    try:
        saved: dict[str, Any] = json.loads(as_json(settings))
    except (ValueError, TypeError) as error:
        raise InputError(f"The settings {brief(settings)} do not fit in JSON: {error}") from None
    return saved


@dataclass(frozen=True)
class Share:
    win_rate: float
    ci95: Interval

    @classmethod
    def of(cls, wins: Moments) -> "Share":
        return cls(wins.mean, wins.share_interval())


@dataclass(frozen=True)
class Comparison:
    """Another policy's result on the same deals, and the evaluated one's paired lead over it."""

    policy: str
    win_rate: float
    ci95: Interval
    difference: float
    difference_ci95: Interval


@dataclass(frozen=True)
class MatchResult:
    """Intervals are at 95%, with the deal as the unit. Counts are of the policy's games."""

    game: str
    env: str
    policy: str
    against: str
    options: dict[str, Any]
    settings: dict[str, Any]
    """Those of `policy` and `against`; also `compare`, `deals` and `on_failure`."""
    seed: int
    _sums: Tally

    def plus(self, more: Tally) -> "MatchResult":
        return replace(self, _sums=self._sums + more)

    @property
    def sums(self) -> Tally:
        return self._sums

    @property
    def effective_trials(self) -> float:
        """How many independent wins or losses would say as much as these games."""
        return self._sums.wins.effective_trials

    @property
    def deals(self) -> int:
        return self._sums.wins.count

    @property
    def games(self) -> int:
        return self.deals * len(self._sums.by_seat)

    @property
    def win_rate(self) -> float:
        """Ties and truncated games are shared."""
        return self._sums.wins.mean

    @property
    def ci95(self) -> Interval:
        return self._sums.wins.share_interval()

    def ci95_among(self, matches: int) -> Interval:
        """An interval that holds even if this match was picked from so many for its result."""
        return self._sums.wins.share_interval(TAIL / matches)

    @property
    def fair_share(self) -> float:
        return 1 / find_game(self.game).players

    @property
    def mean_reward(self) -> float:
        return self._sums.rewards.mean

    @property
    def reward_ci95(self) -> Interval | None:
        if self.deals < 2:
            return None
        if self.options.get("reward") == "score":
            return self._sums.rewards.score_interval(1.0)
        return self._sums.rewards.bounded_interval(-1 / (find_game(self.game).players - 1), 1)

    @property
    def mean_score(self) -> float:
        return self._sums.scores.mean

    @property
    def score_ci95(self) -> Interval | None:
        unit = find_game(self.game).score_unit
        return self._sums.scores.score_interval(unit) if self.deals > 1 else None

    @property
    def by_seat(self) -> list[Share]:
        return [Share.of(wins) for wins in self._sums.by_seat]

    @property
    def knockouts(self) -> int:
        return self._sums.knockouts

    @property
    def truncations(self) -> int:
        return self._sums.truncations

    @property
    def forfeits(self) -> int:
        return self._sums.forfeits

    @property
    def opponent_forfeits(self) -> int:
        return self._sums.opponent_forfeits

    @property
    def decisions_per_game(self) -> float:
        """Picks by all players."""
        return (self._sums.decisions + self._sums.opponent_decisions) / max(self.games, 1)

    @property
    def ms_per_decision(self) -> float:
        """The policy's time for one pick. It alone differs between runs."""
        return 1000 * self._sums.seconds / max(self._sums.decisions, 1)

    @property
    def variance_saved(self) -> float | None:
        """The share of variance saved against as many games with fresh deals and random seats."""
        single = sum(self._sums.by_seat, Moments()).variance
        if self.deals < 2 or not single:
            return None
        return 1 - len(self._sums.by_seat) * self._sums.wins.variance / single

    @property
    def comparison(self) -> Comparison | None:
        if not self._sums.leads.count:
            return None
        other, leads = Share.of(self._sums.compared_wins), self._sums.leads
        name = str(self.settings.get("compare_name"))
        interval = leads.lead_interval(min(_MOST_GAMES_TURNED * self.fair_share, 1.0))
        return Comparison(name, other.win_rate, other.ci95, leads.mean, interval)

    def __repr__(self) -> str:
        low, high = self.ci95
        return (
            f"<{self.policy} wins {self.win_rate:.1%} ({low:.1%} to {high:.1%}) "
            f"of {self.games} games of {self.game} against {self.against}>"
        )

    def to_dict(self) -> dict[str, Any]:
        content = {name: getattr(self, name) for name in (*_SETUP, *_FIGURES)}
        plain: dict[str, Any] = json.loads(json.dumps(content, default=vars))
        return MATCH.stamped(plain | {"sums": self._sums.to_dict()})

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "MatchResult":
        setup = as_saved({name: entry(saved, name, kind) for name, kind in _SETUP.items()})
        players = find_game(setup["game"]).players
        sums = Tally.from_dict(entry(saved, "sums", dict), players)
        if sums.leads.count:
            entry(setup["settings"], "compare_name", str)
        return cls(**setup, _sums=sums)

    def to_row(self) -> dict[str, Any]:
        """One flat line, for a table."""
        row: dict[str, Any] = {"format_version": MATCH.version, "package_version": VERSION}
        saved = self.to_dict()
        figures = {name: saved[name] for name in (*_SETUP, *_FIGURES)}
        figures |= {f"seat_{n}": seat["win_rate"] for n, seat in enumerate(figures.pop("by_seat"))}
        figures |= {f"compare_{k}": v for k, v in (figures.pop("comparison") or {}).items()}
        for name, value in figures.items():
            if name.endswith("ci95"):
                row[f"{name}_low"], row[f"{name}_high"] = value or (None, None)
            elif isinstance(value, dict):
                row[name] = json.dumps(value)
            else:
                row[name] = printable(value) if isinstance(value, str) else value
        return row

    def save(self, path: PathLike) -> None:
        """As CSV if the name ends in .csv, and otherwise as JSON, which `load` reads."""
        if Path(path).suffix.lower() == ".csv":
            write_whole(path, as_csv([self.to_row()]))
        else:
            MATCH.save(path, self.to_dict())

    @classmethod
    def load(cls, path: PathLike) -> "MatchResult":
        saved = MATCH.load(path)
        with located(str(path)):
            return cls.from_dict(saved)
