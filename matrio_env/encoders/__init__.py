"""Encoders: the forms in which an observation can be handed over, by name."""

import functools
from collections.abc import Callable
from typing import TypeVar, cast

from matrio_env.core.errors import InputError, brief, one_of
from matrio_env.encoders import blocks, moves
from matrio_env.encoders.base import Encoder, Encoding
from matrio_env.encoders.custom import Custom
from matrio_env.encoders.decisions import Observation, select
from matrio_env.games.variant import Variant

__all__ = ["ENCODERS", "Encoder", "Encoding", "Observation", "encoding_of", "select", "shared"]

Kind = TypeVar("Kind", bound=Encoding)

ENCODERS: dict[str, Callable[[Variant], Encoding]] = {
    "flat": blocks.Flat,
    "compact": blocks.Compact,
    "dict": blocks.Named,
    "planes": blocks.Planes,
    "history": blocks.History,
    "moves": moves.Moves,
    "features": moves.Brief,
    "actions": moves.actions,
    "candidates": moves.candidates,
    "detailed": moves.detailed,
}


def encoding_of(encoder: str | Encoder | Encoding, variant: Variant) -> Encoding:
    if isinstance(encoder, str):
        return shared(ENCODERS[one_of("encoder", encoder, ENCODERS)], variant)
    if isinstance(encoder, Encoder):
        return Custom(variant, encoder)
    if not isinstance(encoder, Encoding):
        raise InputError(
            f"encoder must be one of {', '.join(ENCODERS)} or an instance of "
            f"matrio_env.Encoder, not {brief(encoder)}."
        )
    if encoder.variant != variant:
        raise InputError(f"That encoding is for {encoder.variant}, not {variant}.")
    return encoder


def shared(kind: Callable[[Variant], Kind], variant: Variant) -> Kind:
    """The one encoding of that kind for the variant."""
    return cast(Kind, _made(kind, variant))


@functools.lru_cache(256)
def _made(kind: Callable[[Variant], Encoding], variant: Variant) -> Encoding:
    return kind(variant)
