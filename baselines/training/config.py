"""The settings of a training run, and each game's defaults."""

import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from matrio_env.baselines.network.layers import OWN_ENCODERS
from matrio_env.core.errors import InputError, brief, unknown
from matrio_env.core.files import PathLike, read_text
from matrio_env.core.threads import MAX_THREADS
from matrio_env.encoders import ENCODERS

_MAX_BYTES = 2**16
Share = Annotated[float, Field(ge=0, le=1)]


class TrainConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    minutes: float = Field(10, gt=0, description="Stop after this long.")
    steps: int = Field(
        0,
        ge=0,
        description="If above 0, stop after so many decisions instead, which is reproducible.",
    )
    seed: int = Field(0, ge=0, lt=2**63, description="Fixes the deals and the first weights.")
    device: str = Field("cpu", description="Where torch runs.")
    threads: int = Field(1, ge=1, le=MAX_THREADS, description="Cores to share the work between.")
    options: dict[str, Any] = Field({}, description="The game's options.")
    start_from: str = Field(
        "", description="Weights to go on from: a file, `pretrained` or `expert`."
    )

    encoder: str = Field("actions", description="What the network is shown.")
    network: str = Field("", description="Your own torch module, as `module:Class`.")
    network_options: dict[str, JsonValue] = Field({}, description="Keywords for that class.")
    sequence_length: int = Field(
        16, ge=1, le=1024, description="How many decisions a gradient flows back through memory."
    )

    opponents: dict[str, Annotated[float, Field(ge=0, le=10**6)]] = Field(
        {"heuristic": 0.7, "self": 0.2, "past": 0.1},
        description="The weight of each opponent: any policy, `self` or `past`.",
    )
    opponents_by: Literal["games", "decisions"] = Field(
        "games", description="Whether a weight is a share of the `games`, or of the `decisions`."
    )
    past_selves: int = Field(4, ge=1, le=64, description="How many snapshots `past` keeps.")
    snapshot_every: int = Field(100, ge=1, description="Iterations between snapshots.")
    imitation_steps: int = Field(0, ge=0, description="First copy the heuristic for so many steps.")
    shaping: float = Field(0.0, ge=0, le=10, description="The weight of potential-based shaping.")

    trunk: int = Field(128, ge=2, le=4096, description="The width of our network's trunk.")
    scorer: int = Field(64, ge=2, le=4096, description="The width of its scorer of moves.")
    envs: int = Field(256, ge=1, le=2**16, description="Games played at once.")
    batch_size: int = Field(8192, ge=16, le=2**22, description="Decisions per iteration.")
    minibatch_size: int = Field(512, ge=16, le=2**22, description="Decisions per update.")
    epochs: int = Field(1, ge=1, le=100, description="Passes over each batch.")
    optimizer: Literal["adam", "soap"] = Field("adam", description="`adam` or `soap`.")
    momentum: bool = Field(True, description="Whether the optimiser has momentum.")
    learning_rate: float = Field(3e-3, gt=0, le=1, description="The rate at the start.")
    learning_rate_kept: Share = Field(0.0, description="The share of it that is left at the end.")
    entropy_start: Share = Field(0.01, description="The entropy bonus at the start.")
    entropy_end: Share = Field(0.0, description="The entropy bonus at the end.")
    averaging: int = Field(
        1, ge=1, le=10**6, description="Over how many iterations the saved weights are averaged."
    )
    kl_weight: float = Field(0.0, ge=0, le=100, description="The KL penalty towards that average.")
    clip: Share = Field(0.2, description="PPO's clipping range.")
    discount: Share = Field(1.0, description="The discount for each of a player's decisions.")
    gae_lambda: Share = Field(0.8, description="GAE's lambda.")
    vine: bool = Field(False, description="Try every action at a player's last decision.")
    value_weight: float = Field(1.0, ge=0, le=100, description="The weight of the value loss.")

    checkpoint_seconds: float = Field(30, ge=0, description="Time between checkpoints.")
    eval_every: int = Field(0, ge=0, description="Decisions between rows of the log.")
    eval_against: list[str] = Field([], description="Rivals to log against; else `heuristic`.")
    eval_games: int = Field(400, ge=4, le=10**6, description="Games against each, for each row.")
    log_exact: bool = Field(True, description="Log exact exploitability, in a game that allows it.")

    @model_validator(mode="after")
    def _check_together(self) -> "TrainConfig":
        if not sum(self.opponents.values()):
            raise ValueError("'opponents' needs a weight above 0")
        if self.batch_size < 8 * self.envs:
            raise ValueError("'batch_size' must be at least 8 times 'envs'")
        if self.kl_weight and self.averaging == 1:
            raise ValueError(
                "'kl_weight' pulls towards an average, so it needs 'averaging' above 1"
            )
        if self.vine and self.shaping:
            raise ValueError("'vine' compares plain rewards, so it needs 'shaping' to be 0")
        if self.network_options and not self.network:
            raise ValueError("'network_options' needs a 'network'")
        if self.encoder in ENCODERS and not (self.network or self.encoder in OWN_ENCODERS):
            raise ValueError(f"the 'encoder' {self.encoder} needs a 'network' of your own")
        return self


# Plain self-play circles round an equilibrium. With this pull and no momentum, it spirals in.
_CONVERGING = {
    "opponents": {"self": 1},
    "trunk": 64,
    "batch_size": 8 * 256,
    "minibatch_size": 4096,
    "momentum": False,
    "learning_rate": 1.5e-3,
    "learning_rate_kept": 0.3,
    "entropy_start": 0.09,
    "entropy_end": 0.045,
    "averaging": 600,
    "kl_weight": 0.4,
    "gae_lambda": 0.5,
    "vine": True,
}
_WIDER = {
    # The games run in step, and a batch must hold whole ones: 8 choices each in tiny, and 12 here.
    "batch_size": 12 * 256,
    # A sharper policy has more patterns for a best response to find than self-play can mend.
    "entropy_start": 0.25,
    "entropy_end": 0.2,
}

PRESETS: dict[str, dict[str, Any]] = {
    "letter_grid_tiny_v0": _CONVERGING,
    "letter_grid_small_v0": _CONVERGING | _WIDER,
    "conquest_v0": {
        # A game against itself can last fifty times as long as one against the heuristic.
        "opponents_by": "decisions",
        "imitation_steps": 300_000,
        "shaping": 1.0,
        "gae_lambda": 0.93,
        "learning_rate": 1.5e-3,
        "entropy_start": 0.005,
    },
}

# Steps this long suit our own network on these encoders, from scratch, and may suit no other.
_LONG_STEPS = {"optimizer": "soap", "batch_size": 16384}
_TUNED: dict[str, dict[str, Any]] = {
    "matrio_v0": _LONG_STEPS
    | {
        "opponents": {"heuristic": 0.7, "self": 0.3},
        "trunk": 64,
        "minibatch_size": 2048,
        "learning_rate": 1e-2,
        "entropy_start": 0.03,
        "entropy_end": 0.005,
    },
    "conquest_v0": _LONG_STEPS | {"minibatch_size": 4096, "learning_rate": 4e-3, "gae_lambda": 0.8},
    "letter_grid_tiny_v0": {"optimizer": "soap", "learning_rate": 1e-2},
    "letter_grid_small_v0": {"optimizer": "soap", "learning_rate": 1e-2},
}
# Every legal move has a row, so a narrow scorer sees far more games in the same time.
_NARROW = _LONG_STEPS | {"trunk": 64, "scorer": 32, "minibatch_size": 1024}
_TUNED_FOR_MOVES: dict[str, dict[str, Any]] = {
    "matrio_v0": _NARROW
    # The opening decides who gets the cells, long before the value can tell.
    | {"batch_size": 12288, "gae_lambda": 0.93, "entropy_start": 0.01, "entropy_end": 0.0},
    "letter_grid_v0": _NARROW
    | {"batch_size": 8192, "learning_rate": 8e-3, "entropy_start": 0.03, "entropy_end": 0.005},
    "conquest_v0": _NARROW | {"minibatch_size": 2048, "entropy_start": 0.02},
}


def preset_for(game: str, given: Mapping[str, Any]) -> dict[str, Any]:
    is_stock = not (given.get("network") or given.get("start_from"))
    encoder = given.get("encoder", "moves" if is_stock and game in _TUNED_FOR_MOVES else "actions")
    is_stock &= encoder in ("actions", "detailed", "moves")
    preset = PRESETS.get(game, {}) | (_TUNED.get(game, {}) if is_stock else {})
    if encoder != "moves":
        return preset
    preset |= _TUNED_FOR_MOVES.get(game, {}) if is_stock else {}
    # `moves` is for learning from scratch, so it copies no script.
    return preset | {"encoder": encoder, "imitation_steps": 0}


def check_names(settings: Mapping[str, Any]) -> None:
    for key in settings:
        if key not in TrainConfig.model_fields:
            raise unknown("training setting", key, TrainConfig.model_fields)


def checked_config(settings: Mapping[str, Any]) -> TrainConfig:
    """A config from plain values, or an error that names the key."""
    check_names(settings)
    try:
        return TrainConfig.model_validate(dict(settings))
    except ValidationError as error:
        fault = error.errors()[0]
        if not fault["loc"]:
            raise InputError(f"In the training settings, {fault['ctx']['error']}.") from None
        key, reason = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Input ")
        raise InputError(f"The setting {key!r} {reason}, not {brief(fault['input'])}.") from None


def as_name(source: Any) -> Any:
    """A path as a text that can only mean that file, and never a name such as `expert`."""
    if not isinstance(source, os.PathLike):
        return source
    text = os.fsdecode(source)
    is_plain = text.endswith(".safetensors") and ":" not in text
    return text if is_plain else os.path.join(os.curdir, text)  # noqa: PTH118


def as_flags(settings: Mapping[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        yield "--" + name.replace("_", "-")
        yield value if isinstance(value, str) else json.dumps(value)


def read_settings(path: PathLike) -> dict[str, Any]:
    """The settings in a TOML file."""
    text = read_text(path, _MAX_BYTES)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
