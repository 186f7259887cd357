"""Reading training settings from flags and a config file."""

import os
import re
from pathlib import Path
from typing import Any

import typer

from matrio_env.cli import common
from matrio_env.core.errors import InputError, brief
from matrio_env.core.options import read_assignment

# The settings that both commands declare as flags, so that --help lists them.
NAMED_SETTINGS = ("minutes", "device", "network", "encoder", "threads")


def read_seeds(text: str) -> list[int]:
    words = re.split(r"\s*,\s*|\s+", text.strip())
    if not all(re.fullmatch(r"[0-9]{1,19}", word) for word in words):
        raise InputError(f"--seeds takes whole numbers, as in 0,1,2, not {brief(text)}.")
    return list(map(int, words))


def read_policies(text: str) -> list[Any]:
    """A JSON list, or names between commas. A `name=value` belongs to the policy before it."""
    listed = read_assignment(f"policies={text}")[1]
    if isinstance(listed, list):
        return listed
    names = [text] if os.path.isfile(text) else re.split(r",(?!\s*\w+\s*=)", text)  # noqa: PTH113
    return [name.strip() for name in names]


def gather_settings(
    context: typer.Context, config: Path | None, options: list[str] | None, **named: object
) -> dict[str, Any]:
    """The file's settings, overridden by the flags."""
    from matrio_env.baselines.policies.loading import read_pool
    from matrio_env.baselines.training.config import check_names, read_settings

    from_file = read_settings(config) if config else {}
    named = {name: context.params[name] for name in NAMED_SETTINGS} | named
    settings = {name: value for name, value in named.items() if value is not None}
    words = iter(context.args)
    for word in words:
        flag, equals, value = word.partition("=")
        value = value if equals else next(words, "")
        if not flag.startswith("--") or not value:
            raise InputError(f"Expected --SETTING VALUE, not {brief(word)}.")
        name, setting = read_assignment(f"{flag[2:].replace('-', '_')}={value}")
        is_pool = name == "opponents" and isinstance(setting, str)
        settings[name] = (read_pool(value) or {value: 1}) if is_pool else setting
    if options:
        earlier = (from_file | settings).get("options")
        kept = earlier if isinstance(earlier, dict) else {}
        settings["options"] = kept | common.game_options(options)
    check_names(from_file | settings)
    # There is one budget, so a flag for either kind replaces the file's.
    if settings.get("steps") or "minutes" in settings:
        from_file = {
            name: value for name, value in from_file.items() if name not in ("steps", "minutes")
        }
    return from_file | settings
