"""The names, arguments and flags that a release has promised, read from the package itself.

At a release, add what is new to the pins: python -m tests.release.surface
"""

import importlib
import inspect
import json
from pathlib import Path

import typer

PINS = Path(__file__).with_name("surface.json")


def parameters_of(value):
    """Each parameter as `name`, `name=default`, `*` before keywords, or `**`."""
    listed = []
    for each in inspect.signature(value).parameters.values():
        if each.kind in (each.KEYWORD_ONLY, each.VAR_POSITIONAL) and "*" not in listed:
            listed.append("*")
        if each.kind is each.VAR_KEYWORD:
            listed.append("**")
        elif each.kind is not each.VAR_POSITIONAL:
            is_plain = isinstance(each.default, str | int | float | None)
            default = repr(each.default) if is_plain else "..."
            listed.append(each.name + ("" if each.default is each.empty else f"={default}"))
    return " ".join(listed)


def _is_ours(value):
    return getattr(value, "__module__", "").startswith("matrio_env")


def shape_of(value):
    """A function's parameters, or those of a class's public members. Anything else has none."""
    if inspect.isfunction(value) or inspect.ismethod(value):
        return parameters_of(value)
    if not (inspect.isclass(value) and _is_ours(value)):
        return None
    owners = [each for each in value.__mro__ if _is_ours(each)]
    names = {name for each in owners for name in (*vars(each), *inspect.get_annotations(each))}
    return {
        name: shape_of(getattr(value, name, None))
        for name in sorted(names)
        if name == "__init__" or not name.startswith("_")
    }


def flags():
    """For each command: its arguments in order, and its flags."""
    commands = typer.main.get_command(importlib.import_module("matrio_env.cli")._app).commands
    return {
        name: [word for each in command.params for word in (*each.opts, *each.secondary_opts)]
        for name, command in commands.items()
    }


def names_in(module):
    loaded = importlib.import_module(module)
    return {name: shape_of(getattr(loaded, name)) for name in loaded.__all__}


if __name__ == "__main__":
    pins = json.loads(PINS.read_text())
    for module, names in pins["modules"].items():
        if hasattr(importlib.import_module(module), "__all__"):
            pins["modules"][module] = names | names_in(module)
    PINS.write_text(json.dumps(pins | {"flags": flags()}, indent=1) + "\n")
