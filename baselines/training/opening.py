"""Starting or resuming a run from the caller's settings, or saying why that cannot be done."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from matrio_env.baselines.policies.modules import name_of
from matrio_env.baselines.policies.network import SHIPPED, pretrained_file
from matrio_env.baselines.policies.weights import Weights
from matrio_env.baselines.run_folders import BEST, CHECKPOINT, POLICY, seed_checkpoints
from matrio_env.baselines.training.config import checked_config
from matrio_env.baselines.training.presets import preset_for
from matrio_env.baselines.training.run import Run
from matrio_env.baselines.training.workers import Workers
from matrio_env.core.errors import InputError, brief, located
from matrio_env.core.game import Game
from matrio_env.formats.files import locked
from matrio_env.games import find_game

_FIXED_ON_RESUME = ("trunk", "scorer", "past_selves", "shaping", "network_options", "optimizer")


def _open_run(
    game: Game, folder: Path, given: dict[str, Any], command: str, *, resume: bool
) -> Run:
    if given.get("steps") and "minutes" in given:
        raise InputError("Give the setting 'minutes' or 'steps', not both.")
    network = given.get("network")
    settings = given | ({"network": name_of(network)} if callable(network) else {})
    if resume:
        changes = {"steps": 0} | settings if "minutes" in settings else settings
        return _resumed(game, folder / CHECKPOINT, changes, network)
    refuse_used(folder)
    preset = preset_for(game.id, settings)
    config = checked_config(preset | settings)
    if not config.start_from:
        return Run(game, config, command, network)
    source = config.start_from
    start = Weights.load(pretrained_file(game.id, source) if source in SHIPPED else source, game)
    inherited: dict[str, Any] = {"shaping": start.shaping}
    if start.network:
        inherited["network_options"] = start.config.get("network_options", {})
    else:
        inherited["scorer"], inherited["trunk"] = start.tensors["context.weight"].shape
    _refuse_changes(start, inherited, settings)
    inherited |= {"encoder": start.encoder, "imitation_steps": 0}
    run = Run(game, checked_config(preset | inherited | settings), command, network)
    with located(config.start_from):
        if start.encoding(game).space != run.encoding.space:
            raise InputError("Its observations have another shape. Give the options that it had.")
        run.start_from(start)
    return run


def refuse_used(folder: Path) -> None:
    if (folder / CHECKPOINT).exists() or seed_checkpoints(folder):
        raise InputError(f"{folder} already holds a run. Resume it, or choose another folder.")
    if (folder / POLICY).exists() or (folder / BEST).exists():
        raise InputError(
            f"{folder} holds weights, which a new run would replace. Choose another folder, "
            "and use start_from to go on from them."
        )


def saved_settings(game: Game, folder: Path, changes: dict[str, Any]) -> dict[str, Any]:
    """Those that would start a run like the one in `folder`. `changes` may replace the budget."""
    saved = Weights.load(folder / CHECKPOINT, game)
    _refuse_changes(saved, {}, changes)
    by_steps = changes.get("steps") or ("minutes" not in changes and saved.config.get("steps"))
    unused = "minutes" if by_steps else "steps"
    return {name: value for name, value in saved.config.items() if name != unused}


def _refuse_changes(saved: Weights, fixed: dict[str, Any], settings: dict[str, Any]) -> None:
    if saved.network and not settings.get("network"):
        raise InputError(
            f"The saved weights are for the class {brief(saved.network)}. "
            "If you trust that code, name it again with the setting 'network'."
        )
    if settings.get("network") and not saved.network:
        raise InputError("The setting 'network' cannot change: the saved weights are our own's.")
    for key, value in ({"encoder": saved.encoder} | fixed).items():
        if settings.get(key, value) != value:
            raise InputError(f"The setting {key!r} cannot change: the saved weights have {value}.")


def _resumed(game: Game, path: Path, changes: dict[str, Any], network: Any) -> Run:
    if not path.exists():
        raise InputError(f"There is nothing to resume: {path} does not exist.")
    saved = Weights.load(path, game)
    config = {"optimizer": "adam"} | saved.config
    fixed = {key: value for key, value in config.items() if key in _FIXED_ON_RESUME}
    _refuse_changes(saved, fixed, changes)
    try:
        return Run.restored(game, saved, changes, network)
    except (KeyError, TypeError, RuntimeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not a checkpoint.") from error


@contextmanager
def opened(
    game: str,
    folder: Path,
    settings: dict[str, Any],
    command: str,
    workers: Workers,
    *,
    resume: bool,
) -> Iterator[Run]:
    """The first worker locks the folder and reads it, and the others start from its checkpoint."""
    rules, network = find_game(game), settings.get("network")
    with ExitStack() as held:

        def first_checkpoint() -> Any:
            held.enter_context(locked(folder))
            return _open_run(rules, folder, settings, command, resume=resume).checkpoint()

        run = Run.restored(rules, workers.from_first(first_checkpoint), {}, network)
        run.move_to(workers.device(run.config.device))
        yield run
