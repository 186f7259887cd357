"""Starting or resuming a run from the caller's settings, or saying why that cannot be done."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from matrio_env.baselines.arena.run_folders import (
    BEST,
    BUDGET,
    CHECKPOINT,
    INCIDENTAL,
    POLICY,
    seed_checkpoints,
)
from matrio_env.baselines.network.policy import SHIPPED, pretrained_file
from matrio_env.baselines.network.weights import Weights
from matrio_env.baselines.policies.modules import ModulePolicy, name_of
from matrio_env.baselines.training.config import (
    TrainConfig,
    as_flags,
    as_name,
    checked_config,
    preset_for,
)
from matrio_env.baselines.training.distributed import Ranks
from matrio_env.baselines.training.fingerprints import names_code, of_files, of_play
from matrio_env.baselines.training.preflight import check_trainable
from matrio_env.baselines.training.run import Run
from matrio_env.core.errors import InputError, brief, located
from matrio_env.core.files import locked, newest, remove_drafts
from matrio_env.core.game import Game
from matrio_env.core.verbs import heuristic_action
from matrio_env.games import find_game
from matrio_env.games.variant import Variant

FIXED_ON_RESUME = (
    # These made the saved weights.
    *("seed", "start_from", "encoder", "network_options", "trunk", "scorer"),
    *("optimizer", "past_selves", "shaping"),
    # The rows of the log, and so the choice of the best, can be compared only under these.
    *("options", "eval_against", "eval_games", "log_exact"),
)


@contextmanager
def open_run(
    game: str,
    folder: Path,
    settings: dict[str, Any],
    command: str,
    ranks: Ranks,
    *,
    resume: bool,
    target: str = "",
) -> Iterator[Run]:
    """The first rank locks the folder and reads it, and the others start from its checkpoint."""
    rules, network = find_game(game), settings.get("network")
    settings = plain_settings(settings)
    run: Run | None = None
    with ExitStack() as held:

        def open_folder() -> Weights:
            nonlocal run
            held.enter_context(locked(folder))
            if resume:
                run = _resumed(rules, folder / CHECKPOINT, settings, network, target)
            else:
                run = _new_run(rules, folder, settings, command, network)
            run.target = target
            return run.checkpoint()

        checkpoint = ranks.from_first(open_folder)
        run = run or Run.restored(rules, checkpoint, {}, network)
        device = ranks.device(run.config.device)
        check_trainable(run, device)
        run.move_to(device)
        yield run


def plain_settings(given: dict[str, Any]) -> dict[str, Any]:
    """With a text in place of a class or a path. A budget of minutes replaces one of steps."""
    if given.get("steps") and "minutes" in given:
        raise InputError("Give the setting 'minutes' or 'steps', not both.")
    settings = ({"steps": 0} if "minutes" in given else {}) | given
    if callable(given.get("network")):
        settings["network"] = name_of(given["network"])
    if "start_from" in given:
        settings["start_from"] = as_name(given["start_from"])
    if isinstance(given.get("eval_against"), list):
        settings["eval_against"] = list(map(as_name, given["eval_against"]))
    return settings


def default_rival(game: Game) -> str:
    return "heuristic" if heuristic_action.is_defined(game.state.dtype) else "random"


def _new_run(game: Game, folder: Path, settings: dict[str, Any], command: str, network: Any) -> Run:
    refuse_used(folder)
    preset = preset_for(game.id, settings)
    config = checked_config(preset | settings)
    if not config.start_from:
        return Run(game, config, command, network)
    source = config.start_from
    file = pretrained_file(game.id, source) if source in SHIPPED else source
    start = Weights.load(file, game)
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
    run.fingerprints["file in 'start_from'"] = of_files([str(file)])
    return run


def refuse_used(folder: Path) -> None:
    if (folder / CHECKPOINT).exists() or seed_checkpoints(folder):
        raise InputError(f"{folder} already holds a run. Use --resume, or another --out.")
    if (folder / POLICY).exists() or (folder / BEST).exists():
        raise InputError(
            f"{folder} holds weights, which a new run would replace. Choose another folder, "
            "and use start_from to go on from them."
        )


def changed_settings(
    game: Game, saved: Weights, settings: dict[str, Any]
) -> tuple[TrainConfig, dict[str, Any]]:
    """The config to resume with, and the saved value of each setting that it changes."""
    _refuse_changes(saved, {}, settings)
    before = checked_config(saved.config | {"encoder": saved.encoder}).model_dump()
    config = checked_config(before | settings)
    for key in ("opponents", "eval_against"):
        for spec in () if key in settings else filter(names_code, before[key]):
            raise InputError(
                f"The saved run plays against {brief(spec)}. "
                f"If you trust that code, give the setting {key!r} again."
            )

    def meaning(values: dict[str, Any]) -> dict[str, Any]:
        rivals = values["eval_against"] or [default_rival(game)]
        options = Variant(game.id, values["options"]).options
        # A class may move. Whether it is still the same one is judged by how it plays.
        return values | {"eval_against": rivals, "options": options, "network": ""}

    old, new = meaning(before), meaning(config.model_dump())
    changed = {key: before[key] for key in before if old[key] != new[key]}
    for key in (key for key in changed if key in FIXED_ON_RESUME):
        raise InputError(f"The setting {key!r} cannot change: the saved weights have {old[key]}.")
    return config, changed


def updated_command(command: str, config: TrainConfig, changed: Iterable[str]) -> str:
    """`command`, with the values of `config` for its own flags and for the `changed` settings."""
    if not command or any(name.startswith("<") for name in config.opponents):
        return ""
    words, values = shlex.split(command), config.model_dump()
    names = [word[2:].replace("-", "_") for word in words if word.startswith("--")]
    del values["minutes" if config.steps else "steps"]
    names += [*changed, *BUDGET]
    return shlex.join([*words[:3], *as_flags({n: values[n] for n in names if n in values})])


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


def _resumed(game: Game, path: Path, settings: dict[str, Any], network: Any, target: str) -> Run:
    if not path.exists():
        raise InputError(f"There is nothing to resume: {path} does not exist.")
    if newest(path) != path:
        raise InputError(f"{path} is open in another program. Close it, and resume again.")
    saved = Weights.load(path, game)
    if (before := saved.about.get("target", target)) != target:
        wanted = f"`exploit` and the policy {brief(before)}" if before else "`train`"
        raise InputError(f"The run in {path.parent} resumes only with {wanted}.")
    try:
        config, changed = changed_settings(game, saved, settings)
        run = Run.restored(game, saved, config.model_dump(), network)
        spent = run.budget_spent_under(checked_config(config.model_dump() | changed))
        command = updated_command(run.command, config, changed)
    except (KeyError, TypeError, RuntimeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or is not a checkpoint.") from error
    if target:
        # They are the target, though older checkpoints list the default ones.
        changed.pop("opponents", None)
    if network and (known := run.fingerprints.get("network")):
        policy = ModulePolicy(saved, game.id, network=network)
        if of_play(policy, run.encoding.variant, config.network) != known:
            raise InputError(
                f"The setting 'network' cannot change: {config.network} plays the saved weights "
                "differently. Use start_from, with another folder, to go on with it."
            )
    is_cut = run.budget_spent > spent >= 1
    for key in changed if run.budget_spent >= 1 else ():
        if key not in INCIDENTAL and (is_cut or key not in BUDGET):
            raise InputError(
                f"The setting {key!r} cannot change: the budget is spent, after {run.steps:,} "
                f"steps and {run.seconds / 60:.3g} minutes. Raise 'minutes' or 'steps'."
            )
    if changed:
        run.earlier.append({"steps": run.steps, "config": changed})
    if changed or config.network != saved.network:
        run.command = command
    remove_drafts(path.parent)
    return run
