"""Game records: a seed, a position and the names of the actions, which replay exactly."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from matrio_env.compiler.bits import members
from matrio_env.core.chance import MAX_SEED
from matrio_env.core.errors import InputError, brief, keywords_of, located, one_of, whole_number
from matrio_env.core.files import PathLike, read_text
from matrio_env.core.state import STATUS_NAMES
from matrio_env.core.verbs import score
from matrio_env.envs.aec import GameEnv
from matrio_env.formats.documents import (
    Format,
    Integer,
    as_json,
    looks_rounded,
    rounded,
    validated,
)
from matrio_env.formats.typed.transcripts import read_typed_game
from matrio_env.games.variant import Variant

__all__ = ["GameRecord", "load_record", "save_record"]

RECORD = Format("game record", 2)
# A language model's prompts and replies can take megabytes.
_WITH_CHATS = replace(RECORD, max_bytes=2**28)
_OTHER_SEEDS_TRIED = 256


@dataclass(frozen=True)
class Chat:
    """What a language model was asked for one move, and what it said."""

    step: Integer
    """The place in `actions` of the move's first pick."""
    picks: Integer
    """How many picks the move took. It is 0 if every reply was refused."""
    prompt: str
    replies: list[str]
    refusals: list[str]
    """The reason why each reply was refused, if it was."""


@dataclass(frozen=True)
class GameRecord:
    game: str
    options: dict[str, Any]
    seed: Integer
    position: dict[str, Any]
    actions: list[str]
    result: dict[str, Any]
    """How things stand after the last action. A replay must agree with it."""
    players: list[str] = field(default_factory=list)
    chats: list[Chat] = field(default_factory=list, repr=False)

    @classmethod
    def of(cls, env: Any, players: list[str] | None = None) -> "GameRecord":
        """The game so far in an AEC env or a single-seat env, wrapped or not."""
        inner = getattr(env, "unwrapped", None)
        if isinstance(inner, GameEnv):
            if inner.position is None:
                raise InputError(
                    "A game from resample_hidden or from a batch has no deal, so it has no record."
                )
            state = inner.raw_states()[0]
            record = cls.from_state(inner.variant, state, inner.position, inner.actions_taken)
        elif hasattr(inner, "game_record"):
            record = inner.game_record()  # type: ignore[union-attr]
        else:
            raise InputError(f"A record needs an AEC or single-seat env, not {brief(env)}.")
        return record if players is None else replace(record, players=_names(players, record))

    @classmethod
    def from_state(
        cls, variant: Variant, state: Any, position: Mapping[str, Any], played: Iterable[int]
    ) -> "GameRecord":
        actions = [variant.game.actions[action] for action in played]
        staged = {key: position[key] for key in variant.game.position_keys if key in position}
        # As they will be read back, and sharing nothing with the env.
        options, staged = json.loads(as_json([variant.options, staged]))
        return cls(variant.name, options, int(state.seed), staged, actions, _result_of(state))

    def to_dict(self) -> dict[str, Any]:
        content = {key: value for key, value in asdict(self).items() if value or key != "chats"}
        return RECORD.stamped({"env": Variant(self.game, {}).game.id, **content})

    def save(self, path: PathLike) -> None:
        (_WITH_CHATS if self.chats else RECORD).save(path, self.to_dict())

    def steps(self, **settings: Any) -> Iterator[GameEnv]:
        """One env, yielded at the start and after each action. `settings` are `make`'s own."""
        for name in settings:
            one_of("replay setting", name, keywords_of(GameEnv))
        options = Variant(self.game, self.options).options
        env = GameEnv(self.game, **settings, **options)
        env.reset(self.seed, self.position)
        yield env
        for number, name in enumerate(self.actions, 1):
            with located(f"Action number {number}"):
                if not env.legal_actions():
                    raise InputError("The game is already over.")
                _let_out_players_leave(env)
                env.step(env.parse_action(name))
            yield env
        if self.result.get("forfeited") and env.legal_actions():
            _let_out_players_leave(env)
            env.forfeit()
            yield env
        if (result := _result_of(env.raw_states()[0])) != self.result:
            raise InputError(f"Its actions lead to {result}, not to the result that it states.")

    def replay(self, **settings: Any) -> GameEnv:
        """An env in the record's last position."""
        *_, env = self.steps(**settings)
        return env


@dataclass(frozen=True, kw_only=True)
class _SavedRecord(GameRecord):
    env: str
    players: list[str] = field()  # with no default, so a file must have it


def _let_out_players_leave(env: GameEnv) -> None:
    while env.terminations[env.agent_selection]:
        env.step(None)


def _result_of(state: Any) -> dict[str, Any]:
    return {
        "status": STATUS_NAMES[state.status],
        "winners": list(members(state.winners)),
        "forfeited": list(members(state.forfeited)),
        "scores": [int(score(state, seat)) for seat in range(state.players)],
    }


def _names(players: list[str], record: GameRecord) -> list[str]:
    seats = Variant(record.game, {}).game.players
    are_names = isinstance(players, list | tuple) and all(isinstance(n, str) for n in players)
    if not are_names or len(players) not in (0, seats):
        raise InputError(f"'players' must be {seats} names, not {brief(players)}.")
    return list(players)


def save_record(env: Any, path: PathLike, players: list[str] | None = None) -> None:
    GameRecord.of(env, players).save(path)


def load_record(path: PathLike) -> GameRecord:
    """A saved record, or a MatriO game as a person would type it. Every move is checked."""
    text = read_text(path, _WITH_CHATS.max_bytes)
    if len(text) > RECORD.max_bytes and '"chats"' not in text:
        raise InputError(f"{path} is larger than the {RECORD.max_bytes:,} bytes of any game.")
    if not text.strip():
        raise InputError(f"{path} is empty.")
    if not text.lstrip().startswith("{") and '"format_version"' not in text:
        return GameRecord.of(read_typed_game(text, str(path)))
    document = RECORD.parse(text, str(path))
    with located(str(path)):
        record = validated(_SavedRecord, document)
        current = Variant(record.game, {}).game.id
        if record.env != current:
            raise InputError(f"It is a game of {brief(record.env)}, and this is {current}.")
        # A file that is still just as it was saved has passed through no other tool.
        if looks_rounded(document["seed"]) and text != as_json(document):
            _require_moves_to_confirm_the_seed(record)
        whole_number("seed", record.seed, 0, MAX_SEED)
        # Taken afresh, so that its names are spelled as the game spells them.
        return replace(GameRecord.of(record.replay(), record.players), chats=record.chats)


def _require_moves_to_confirm_the_seed(record: GameRecord) -> None:
    """A few moves may be legal in many deals, so it is not enough that they replay."""
    try:
        end = record.replay().view()
    except InputError as error:
        raise InputError(f"{rounded('seed', record.seed)} With this seed: {error}") from None
    for seed in range(_OTHER_SEEDS_TRIED):
        other = end
        with suppress(InputError):
            other = replace(record, seed=seed).replay().view()
        if other != end:
            raise rounded("seed", record.seed)
