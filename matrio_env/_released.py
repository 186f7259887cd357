"""Import paths of earlier releases whose modules have since moved or been split."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_FEATURES = ["core.features", "core.verbs", "feature_encoders"]
# Each old module, and those that now hold its names.
_MOVED = {
    **{f"core.{name}": [f"compiler.{name}"] for name in ("bits", "jit", "record", "vectors")},
    "core.documents": ["formats.documents", "formats.escaping"],
    "core.files": ["formats.files"],
    **{f"core.{name}": [f"drawing.{name}"] for name in ("art", "outlines")},
    "pictures": ["drawing.pictures", "drawing.pixels", "drawing.svg"],
    "rendering": ["drawing.rendering"],
    **{
        f"baselines.{name}": [f"baselines.policies.{name}"]
        for name in ("loading", "network", "sb3", "scripted", "search", "weights")
    },
    "core.cache": ["formats.documents"],
    "records": ["formats.records"],
    "typed": ["formats.transcripts"],
    "baselines.callables": ["baselines.policies.functions"],
    "baselines.decisions": ["decisions"],
    **{f"baselines.features{inner}": _FEATURES for inner in ("", ".verbs")},
    "baselines.heuristics.verbs": ["core.verbs"],
    "baselines.policy": ["baselines.policies.base", "baselines.policies.turns"],
    "viewing.sitting": ["viewing.human_game"],
    "wrappers.opponents": ["baselines.lineup"],
    "wrappers.scoring": ["baselines.policies.models"],
}
_RENAMED = {"Sitting": "HumanGame"}


class _Forwarder(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        package, _, inner = fullname.partition(".")
        if package != __package__ or inner not in _MOVED:
            return None
        return ModuleSpec(fullname, self, is_package=any(m.startswith(f"{inner}.") for m in _MOVED))

    def exec_module(self, module: ModuleType) -> None:
        names = vars(module)
        for home in _MOVED[module.__name__.partition(".")[2]]:
            found = vars(importlib.import_module(f"{__package__}.{home}"))
            names.update({name: found[name] for name in found if not name.startswith("__")})
        names.update({old: names[new] for old, new in _RENAMED.items() if new in names})


def keep_import_paths() -> None:
    sys.meta_path.insert(0, _Forwarder())
