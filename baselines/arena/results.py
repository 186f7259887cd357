"""What a match found: its running sums, the figures made from them, and their JSON and CSV."""

import json
import math
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PlainValidator

from matrio_env._version import VERSION
from matrio_env.baselines.arena.intervals import TAIL, Interval, Moments
from matrio_env.core.errors import InputError, brief, located, real_number
from matrio_env.core.files import PathLike, write_whole
from matrio_env.formats.documents import Format, Integer, as_json, validated
from matrio_env.formats.escaping import as_csv, printable
from matrio_env.games import find_game

__all__ = ["MatchResult"]

MATCH = Format("match result", 2)
# Policies that tie on nearly every deal are not expected to differ in more games of the others.
_MOST_GAMES_TURNED = 3
_SETUP = ("game", "env", "policy", "against", "options", "settings", "seed")
_FIGURES = (
    *("games", "deals", "win_rate", "ci95", "fair_share", "mean_reward", "reward_ci95"),
    *("mean_score", "score_ci95", "by_seat", "knockouts", "truncations", "forfeits"),
    *("opponent_forfeits", "decisions_per_game", "ms_per_decision", "variance_saved", "comparison"),
    *("retries", "regret"),
)

# What a file may hold. Within these bounds, every figure is finite.
_Count = Annotated[Integer, Field(ge=0, le=10**18)]
_Amount = Annotated[float, Field(strict=True, ge=0, le=1e18)]


@dataclass
class _SavedMoments:
    count: _Count
    total: Annotated[float, Field(strict=True, ge=-1e18, le=1e18)]
    squares: _Amount


def _read_moments(saved: object) -> Moments:
    return Moments(**vars(validated(_SavedMoments, saved)))


_Moments = Annotated[Moments, PlainValidator(_read_moments)]


@dataclass(frozen=True)
class Tally:
    """The running sums of a match. They are all that it keeps, however many games it plays."""

    # Over deals: the policy's mean across its seats.
    wins: _Moments
    rewards: _Moments
    scores: _Moments
    # The same for the policy that it is compared with, and for its lead over that one.
    compared_wins: _Moments
    leads: _Moments
    by_seat: list[_Moments]
    knockouts: _Count
    truncations: _Count
    forfeits: _Count
    opponent_forfeits: _Count
    decisions: _Count
    opponent_decisions: _Count
    seconds: _Amount = field(compare=False)
    retries: _Count = 0
    regrets: _Moments = field(default_factory=Moments)

    @classmethod
    def empty(cls) -> "Tally":
        return cls(Moments(), Moments(), Moments(), Moments(), Moments(), [], 0, 0, 0, 0, 0, 0, 0.0)

    @property
    def deals(self) -> int:
        return self.wins.count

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

    def is_possible(self, players: int) -> bool:
        deals, shares = self.deals, [self.wins, self.compared_wins, *self.by_seat]
        return (
            len(self.by_seat) == (players if deals else 0)
            and all(each.count == deals for each in (self.rewards, self.scores, *self.by_seat))
            and self.leads.count == self.compared_wins.count in (0, deals)
            and self.regrets.count in (0, deals)
            and abs(self.leads.total) <= self.leads.count
            and all(0 <= share.total <= share.count >= share.squares for share in shares)
        )


def _numbers(tally: Tally) -> list[float]:
    """All but the time."""
    parts = [*vars(tally).values(), *tally.by_seat]
    sums = [value for part in parts if isinstance(part, Moments) for value in vars(part).values()]
    return sums + [part for part in parts if isinstance(part, int)]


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
class Regret:
    """The expected reward that the policy's moves gave up in a game, by their exact values."""

    mean: float
    ci95: Interval | None
    reward: float
    """A best response's reward less that: `mean_reward`, with most of the luck taken out."""
    worth_in_games: float | None
    """How many games `mean_reward` needs to be as precise as this is after one."""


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
    seed: Integer
    sums: Tally

    @property
    def effective_trials(self) -> float:
        """How many independent wins or losses would say as much as these games."""
        return self.sums.wins.effective_trials

    @property
    def deals(self) -> int:
        return self.sums.deals

    @property
    def games(self) -> int:
        return self.deals * len(self.sums.by_seat)

    @property
    def win_rate(self) -> float:
        """Ties and truncated games are shared."""
        return self.sums.wins.mean

    @property
    def ci95(self) -> Interval:
        return self.sums.wins.share_interval()

    def ci95_among(self, matches: int) -> Interval:
        """An interval that holds even if this match was picked from so many for its result."""
        return self.sums.wins.share_interval(TAIL / matches)

    @property
    def fair_share(self) -> float:
        return 1 / find_game(self.game).players

    @property
    def mean_reward(self) -> float:
        return self.sums.rewards.mean

    @property
    def reward_ci95(self) -> Interval | None:
        if self.deals < 2:
            return None
        if self.options.get("reward") == "score":
            return self.sums.rewards.score_interval(1.0)
        return self.sums.rewards.bounded_interval(-1 / (find_game(self.game).players - 1), 1)

    @property
    def mean_score(self) -> float:
        return self.sums.scores.mean

    @property
    def score_ci95(self) -> Interval | None:
        unit = find_game(self.game).score_unit
        return self.sums.scores.score_interval(unit) if self.deals > 1 else None

    @property
    def by_seat(self) -> list[Share]:
        return [Share.of(wins) for wins in self.sums.by_seat]

    @property
    def knockouts(self) -> int:
        return self.sums.knockouts

    @property
    def truncations(self) -> int:
        return self.sums.truncations

    @property
    def forfeits(self) -> int:
        return self.sums.forfeits

    @property
    def opponent_forfeits(self) -> int:
        return self.sums.opponent_forfeits

    @property
    def retries(self) -> int:
        """How often a language model was asked again after a bad reply."""
        return self.sums.retries

    @property
    def regret(self) -> Regret | None:
        if not (regrets := self.sums.regrets).count:
            return None
        low, high = regrets.score_interval(1.0)
        interval = (max(low, 0.0), high) if self.deals > 1 else None
        worth = self.sums.rewards.variance / regrets.variance if regrets.variance > 1e-12 else None
        return Regret(regrets.mean, interval, self.settings["best_reward"] - regrets.mean, worth)

    @property
    def decisions_per_game(self) -> float:
        """Picks by all players."""
        return (self.sums.decisions + self.sums.opponent_decisions) / max(self.games, 1)

    @property
    def ms_per_decision(self) -> float:
        """The policy's time for one pick. It alone differs between runs."""
        return 1000 * self.sums.seconds / max(self.sums.decisions, 1)

    @property
    def variance_saved(self) -> float | None:
        """The share of variance saved against as many games with fresh deals and random seats."""
        single = sum(self.sums.by_seat, Moments()).variance
        if self.deals < 2 or not single:
            return None
        return 1 - len(self.sums.by_seat) * self.sums.wins.variance / single

    @property
    def comparison(self) -> Comparison | None:
        if not self.sums.leads.count:
            return None
        other, leads = Share.of(self.sums.compared_wins), self.sums.leads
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
        return MATCH.stamped(plain | {"sums": asdict(self.sums)})

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "MatchResult":
        return _checked(validated(cls, saved))

    def to_row(self) -> dict[str, Any]:
        """One flat line, for a table."""
        row: dict[str, Any] = {"format_version": MATCH.version, "package_version": VERSION}
        saved = self.to_dict()
        figures = {name: saved[name] for name in (*_SETUP, *_FIGURES)}
        figures |= {f"seat_{n}": seat["win_rate"] for n, seat in enumerate(figures.pop("by_seat"))}
        figures |= {f"compare_{k}": v for k, v in (figures.pop("comparison") or {}).items()}
        figures |= {f"regret_{k}": v for k, v in (figures.pop("regret") or {}).items()}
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


def as_saved(settings: dict[str, Any]) -> dict[str, Any]:
    """`settings` as they will be read back from a file."""
    try:
        saved: dict[str, Any] = json.loads(as_json(settings))
    except (ValueError, TypeError) as error:
        raise InputError(f"The settings {brief(settings)} do not fit in JSON: {error}") from None
    return saved


def _checked(result: MatchResult) -> MatchResult:
    """What the types of a loaded result's fields cannot check."""
    as_saved({"options": result.options, "settings": result.settings})
    if not result.sums.is_possible(find_game(result.game).players):
        raise InputError("Its sums contradict each other.")
    if result.sums.leads.count and not isinstance(result.settings.get("compare_name"), str):
        raise InputError("In 'settings': 'compare_name' is missing, or is not a name.")
    if result.sums.regrets.count:
        real_number("In 'settings': 'best_reward'", result.settings.get("best_reward"), -1e18, 1e18)
    return result


CheckedMatch = Annotated[MatchResult, AfterValidator(_checked)]
"""A match result inside another file."""
