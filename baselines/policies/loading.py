"""Turning a name, a file or a function into a policy."""

import copy
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from matrio_env.baselines.network.policy import SHIPPED, NetworkPolicy, pretrained_file
from matrio_env.baselines.network.weights import Weights
from matrio_env.baselines.policies import chat, sb3
from matrio_env.baselines.policies.asking import refusing_exit
from matrio_env.baselines.policies.base import Policy, check_game
from matrio_env.baselines.policies.functions import FunctionPolicy
from matrio_env.baselines.policies.imports import imported, is_attribute
from matrio_env.baselines.policies.mixtures import Mixture
from matrio_env.baselines.policies.modules import ModulePolicy
from matrio_env.baselines.policies.scripted import SCRIPTS, Scripted
from matrio_env.baselines.policies.table import TablePolicy, check_table
from matrio_env.core.errors import InputError, brief, located, unknown
from matrio_env.core.options import read_assignment
from matrio_env.games import find_game

__all__ = ["PolicyLike", "load_policy"]

PolicyLike = str | os.PathLike[str] | Policy | Callable[..., Any] | Mapping[Any, float]
Maker = Callable[..., Policy]
"""Called with a game, a seed and settings."""
BUILT_IN: dict[str, Callable[[str], Maker]] = {}
"""Each named policy's maker, given the game. The search adds its own, since it loads its guide."""
_LAST_SETTING = re.compile(r"(.+),(\s*\w+\s*=[^,]*)", re.DOTALL)
_WEIGHTED = re.compile(r"[^,=]+=[-+.\de\s]+(,|$)")
_LONGEST_SPEC = 4096


def _scripted(script: str, game: str) -> Maker:
    return partial(Scripted, script)


def _shipped(name: str, game: str) -> Maker:
    return partial(NetworkPolicy, Weights.load(pretrained_file(game, name), find_game(game)))


BUILT_IN |= {script: partial(_scripted, script) for script in SCRIPTS}
BUILT_IN |= {name: partial(_shipped, name) for name in SHIPPED}


def load_policy(policy: PolicyLike, game: str, seed: int | None = None, **settings: Any) -> Policy:
    """A built-in name, a weights file, `module:attr`, `sb3:FILE`, `chat:MODEL` or a Python object.

    Settings may also follow a text, after commas: `search,simulations=200,name=quick`. A path
    object is always a file, whatever its name. A dict of weights, or a text such as
    `expert=3,random=1`, is a mixture.
    """
    if isinstance(policy, Mapping):
        pool = [(load_policy(member, game, seed), weight) for member, weight in policy.items()]
        return _built(partial(Mixture, pool), game, seed, settings, None)
    if isinstance(policy, os.PathLike):
        path = os.fsdecode(policy)
        # Results must not give it a built-in policy's name.
        path = os.path.join(os.curdir, path) if path in BUILT_IN else path  # noqa: PTH118
        with _reading(path):
            return _built(_maker_in(path, game), game, seed, settings, path)
    if not isinstance(policy, str):
        return _built(_maker_of(policy), game, seed, settings, None)
    if len(policy) > _LONGEST_SPEC:
        raise InputError(f"A policy's name may have {_LONGEST_SPEC} characters at most.")
    if weights := mixture_in(policy):
        return load_policy(weights, game, seed, **{"name": policy} | settings)
    source, written = split_spec(policy)
    settings = written | settings
    with _reading(source):
        return _built(_maker_named(source, game), game, seed, settings, policy)


@contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read the policy {brief(source)}: {error.strerror}.") from error


def split_spec(spec: str) -> tuple[str, dict[str, Any]]:
    """What a text names, and the settings that follow it."""
    source, settings = spec, dict[str, Any]()
    while not os.path.isfile(source) and (parts := _LAST_SETTING.fullmatch(source)):  # noqa: PTH113
        key, value = read_assignment(parts[2])
        # A name such as 1.50 or true is not a number or a flag.
        value = parts[2].partition("=")[2].strip() if key == "name" else value
        source, settings = parts[1], {key: value} | settings
    return source, settings


def read_pool(text: str) -> dict[str, Any] | None:
    """The weights in `heuristic=3,random=1`. None for one policy, even one with settings."""
    first = text.partition(",")[0]
    # A sweep's folders have names such as lr=0.1.
    model = first.removeprefix("sb3:")
    is_pool = "=" in first and not any(map(os.path.isfile, (text, model, f"{model}.zip")))
    return dict(map(read_assignment, text.split(","))) if is_pool else None


def mixture_in(text: str) -> dict[str, Any]:
    """`read_pool`, unless the text is more likely a path, such as lr=0.1,seed=2.safetensors."""
    is_path = any(part.endswith((".safetensors", ".zip")) for part in text.split(","))
    if is_path or not _WEIGHTED.match(text) or os.path.isfile(split_spec(text)[0]):  # noqa: PTH113
        return {}
    return read_pool(text) or {}


def files_of(*specs: str | None) -> Iterator[str]:
    """The paths that loading these policies might read. Nothing is imported to find out."""
    for spec in filter(None, specs):
        yield from files_of(*mixture_in(spec[:_LONGEST_SPEC]))
        source, settings = split_spec(spec[:_LONGEST_SPEC])
        model, module = source.removeprefix("sb3:"), source.partition(":")[0].replace(".", os.sep)
        yield from (model, f"{model}.zip", *(f"{Path(root, module)}.py" for root in sys.path))
        yield from (str(value) for key, value in settings.items() if key != "name")
        yield from files_of(*specs_within(settings))


def specs_within(settings: Mapping[str, Any]) -> list[str]:
    """The policies that a search's settings name."""
    return [str(settings[key]) for key in ("guide", "opponent") if key in settings]


def _maker_named(source: str, game: str) -> Maker:
    if source in BUILT_IN:
        return BUILT_IN[source](game)
    if source.startswith("sb3:"):
        return partial(sb3.load, source.removeprefix("sb3:"))
    if source.startswith("chat:"):
        return partial(chat.served, source.removeprefix("chat:"))
    if source.endswith(".zip"):
        return _maker_in(source, game)
    if is_attribute(source):
        found = imported(source)
        with located(source):
            return _maker_of(found)
    if source.endswith(".safetensors") or os.sep in source or os.path.isfile(source):  # noqa: PTH113
        return _maker_in(source, game)
    hint = unknown("policy", source, BUILT_IN)
    raise InputError(f"{hint} Or give a weights file, module:attr, sb3:FILE or chat:MODEL.")


def _maker_in(file: str, game: str) -> Maker:
    if file.endswith(".zip"):
        return partial(sb3.load, file)
    weights = Weights.load(file, find_game(game), or_table=True)
    if weights.is_table:
        check_table(weights, file)
        return partial(TablePolicy, weights)
    return partial(ModulePolicy if weights.network else NetworkPolicy, weights)


def _maker_of(policy: object) -> Maker:
    if isinstance(policy, Policy):
        return lambda game, seed: policy
    if isinstance(policy, type) and issubclass(policy, Policy):
        return policy
    if callable(policy):
        return partial(FunctionPolicy, policy)
    kinds = "a name, a file, a function, a Policy or a dict of weights"
    raise InputError(f"A policy is {kinds}, not {brief(policy)}.")


def _built(make: Maker, game: str, seed: int | None, settings: Any, spec: str | None) -> Policy:
    settings = dict(settings)
    name = settings.pop("name", spec)
    if name == "":
        raise InputError("A policy's name cannot be empty.")
    signature = inspect.signature(make)
    if not any(each.kind is each.VAR_KEYWORD for each in signature.parameters.values()):
        accepted = sorted({"name", *signature.parameters} - {"game", "seed"})
        for key in settings:
            if key not in accepted:
                raise unknown("policy setting", key, accepted)
    elif clashing := settings.keys() & {"game", "seed"}:
        raise InputError(f"{clashing.pop()!r} is not a policy setting.")
    try:
        signature.bind(game, seed, **settings)
    except TypeError as error:
        raise InputError(
            f"{spec or brief(make)} cannot be made from a game, a seed and its settings: {error}."
        ) from None
    with refusing_exit(spec or brief(make)):
        policy = make(game, seed, **settings)
    check_game(policy, game)
    if name is not None and name != policy.name:
        # It may be the caller's own object, entered under several names.
        policy = copy.copy(policy)
        policy.name = str(name)
    return policy
