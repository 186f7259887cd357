"""Telling whether a name still stands for the policy that a run began with."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from matrio_env.baselines.policies.asking import ask
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.imports import is_attribute
from matrio_env.baselines.policies.loading import (
    BUILT_IN,
    files_of,
    mixture_in,
    specs_within,
    split_spec,
)
from matrio_env.core.chance import new_generators, seed_range
from matrio_env.core.errors import InputError
from matrio_env.envs.batch import GameBatch
from matrio_env.formats.documents import digest
from matrio_env.games.variant import Variant

Fingerprint = dict[str, Any]
"""Digests of a policy's `files`, its `weights`, and its `actions` in fixed positions."""

_GAMES, _POSITIONS = 16, 32


def names_code(spec: str) -> bool:
    """Whether loading this policy would import a module. Nothing is imported to find out."""
    if members := mixture_in(spec):
        return any(map(names_code, members))
    source, settings = split_spec(spec)
    if "network" in settings or (not source.startswith("sb3:") and is_attribute(source)):
        return True
    return any(map(names_code, specs_within(settings)))


def fingerprint(policy: Policy, variant: Variant, spec: str | None = None) -> Fingerprint:
    """Files are known by their contents, and code by how it plays. An object has no `spec`."""
    if spec is not None and not names_code(spec):
        paths = set(files_of(spec)) - set(BUILT_IN)
        return of_files(path for path in paths if not path.endswith(".py"))
    source = spec or policy.settings.get("function") or type(policy).__module__
    return {"weights": policy.settings.get("weights")} | of_play(policy, variant, source)


def of_play(policy: Policy, variant: Variant, source: str) -> Fingerprint:
    actions = _actions(policy, variant)
    if _actions(policy, variant) == actions:
        return {"actions": actions}
    # It draws numbers of its own, so only its source can tell. Ours changes with each release.
    return of_files(() if source.startswith("matrio_env.") else files_of(source))


def of_files(paths: Iterable[str]) -> Fingerprint:
    files = map(Path, filter(os.path.isfile, paths))
    return {"files": digest(sorted({hashlib.sha256(f.read_bytes()).digest() for f in files}))}


def _actions(policy: Policy, variant: Variant) -> str:
    games = min(_GAMES, policy.deals_at_once)
    batch = GameBatch(variant.name, games, list(range(games)), **variant.options)
    generators = new_generators(seed_range(0, games * batch.num_players)).reshape(games, -1)
    batch.reset()
    actions = []
    for gap in range(1, _POSITIONS + 1):
        try:
            actions.append(ask(policy, batch, np.arange(games), generators).tolist())
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"The policy {policy.name!r} raised {type(error).__name__}: {error}"
            ) from error
        # The gaps grow, so that the positions reach far into a long game.
        for _ in range(gap):
            batch.step(batch.random_actions())
    return digest(actions)
