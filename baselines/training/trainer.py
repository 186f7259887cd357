"""`train` and `train_seeds`: they open a run, load its policies, and hand it to `ppo.learn`.

The learner trains against its opponents, and is rated for the log against its rivals.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import torch

from matrio_env.baselines.arena.run_folders import (
    BUDGET,
    CHECKPOINT,
    INCIDENTAL,
    POLICY,
    seed_folder,
)
from matrio_env.baselines.network.weights import Weights, about_of
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.loading import load_policy
from matrio_env.baselines.runner.lineup import LEARNER, Lineup, Pairs
from matrio_env.baselines.training import ppo
from matrio_env.baselines.training.config import TrainConfig, as_name
from matrio_env.baselines.training.distributed import Ranks, process_group
from matrio_env.baselines.training.fingerprints import Fingerprint, fingerprint
from matrio_env.baselines.training.logs import Logs, Progress
from matrio_env.baselines.training.opening import (
    changed_settings,
    default_rival,
    open_run,
    plain_settings,
    refuse_used,
    updated_command,
)
from matrio_env.baselines.training.preflight import fitting_in_memory
from matrio_env.baselines.training.rating import Rater
from matrio_env.baselines.training.run import Run
from matrio_env.core.errors import InputError, brief, whole_number
from matrio_env.core.files import PathLike, newest
from matrio_env.games import find_game


def train(
    game: str,
    out: PathLike,
    *,
    resume: bool = False,
    progress: Progress | None = None,
    command: str = "",
    distributed: bool = False,
    **settings: Any,
) -> Path:
    """Train into the folder `out`, and return the weights file. `settings` are TrainConfig's.

    With `distributed`, the processes that `torchrun` started train one network together.
    """
    with process_group(wanted=distributed) as ranks:
        return _train_one(game, Path(out), settings, command, progress, ranks, resume=resume)


def _train_one(
    game: str,
    folder: Path,
    settings: dict[str, Any],
    command: str,
    progress: Progress | None,
    ranks: Ranks,
    *,
    resume: bool,
    known: Mapping[str, Fingerprint] | None = None,
) -> Path:
    """`known` are the fingerprints of a run that this one is to be compared with."""
    given = dict[str, Policy]()
    if "opponents" in settings:
        pool, given = name_opponents(settings["opponents"], game)
        settings = settings | {"opponents": pool}
    with open_run(game, folder, settings, command, ranks, resume=resume) as run:
        for key, found in (known or {}).items():
            if key != "network" and run.fingerprints.setdefault(key, found) != found:
                raise InputError(f"The {key} has changed since another seed began. Put it back.")
        rivals = run.config.eval_against or [default_rival(run.game)]
        train_run(run, folder, given, rivals, progress, ranks)
    return newest(folder / POLICY)


def train_run(
    run: Run,
    folder: Path,
    given: Mapping[str, Policy],
    rivals: Sequence[str],
    progress: Progress | None,
    ranks: Ranks,
) -> None:
    """Train, rating the network against `rivals`. `given` are policies that are already loaded."""
    policies = _load_policies(run, given, rivals)
    logs = Logs(run, folder, Rater(run, [policies[name] for name in rivals]), progress)
    with closing(logs), fitting_in_memory(run), _torch_threads(run.config):
        ranks.from_first(partial(_check_fingerprints, run, policies, rivals))
        ppo.learn(run, _lineup(run, policies), ranks, logs)


def name_opponents(opponents: Any, game: str) -> tuple[dict[str, Any], dict[str, Policy]]:
    """A pool whose keys a config can hold, and the policies that those keys cannot load."""
    pool, given = {}, dict[str, Policy]()
    for entry, weight in opponents.items() if isinstance(opponents, Mapping) else [(opponents, 1)]:
        if isinstance(entry, str | os.PathLike):
            pool[as_name(entry)] = weight
            continue
        policy = load_policy(entry, game)
        name = f"<{len(given) + 1}: {policy.name}>"
        pool[name], given[name] = weight, policy
    return pool, given


def _load_policies(
    run: Run, given: Mapping[str, Policy], rivals: Sequence[str]
) -> dict[str, Policy]:
    """The opponents and rivals, by their names in the settings."""
    names = [*(name for name in run.config.opponents if name not in ("self", "past")), *rivals]
    for name in names:
        if name.startswith("<") and name not in given:
            raise InputError(f"The opponent {name} is a Python object. Pass `opponents` again.")
    return {name: load_policy(given.get(name, name), run.game.id) for name in dict.fromkeys(names)}


def _check_fingerprints(run: Run, policies: Mapping[str, Policy], rivals: Sequence[str]) -> None:
    """Refuse a policy whose file or code has changed, and note any that is new to the run."""
    for name, policy in policies.items():
        found = fingerprint(policy, run.encoding.variant, None if name.startswith("<") else name)
        if run.fingerprints.setdefault(f"policy {name}", found) == found:
            continue
        role = "to exploit" if name == run.target else "in 'eval_against'"
        advice = "Put it back, or start another run."
        if name not in rivals:
            role, advice = "in 'opponents'", "Put it back, or rename it, as in POLICY,name=second."
        raise InputError(f"The policy {name!r} {role} has changed since the run began. {advice}")


def _lineup(run: Run, policies: Mapping[str, Policy]) -> Lineup:
    pool = []
    for name, weight in run.config.opponents.items():
        entries = run.past if name == "past" else [LEARNER if name == "self" else policies[name]]
        pool += [(entry, weight / len(entries)) for entry in entries]
    return Lineup(Pairs(pool), run.encoding.variant, range(run.game.players))


@contextmanager
def _torch_threads(config: TrainConfig) -> Iterator[None]:
    """Without 'threads', a user's network keeps those that its caller gave torch."""
    before = torch.get_num_threads()
    torch.set_num_threads(before if config.network and config.threads == 1 else config.threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def train_seeds(
    game: str,
    out: PathLike,
    seeds: Iterable[int],
    *,
    resume: bool = False,
    progress: Progress | None = None,
    command: str = "",
    distributed: bool = False,
    **settings: Any,
) -> list[Path]:
    """`train` for each seed in turn, into `out/seed-N`. Each has the whole budget.

    On `resume`, a seed that has yet to start takes the settings of one that has.
    """
    if "seed" in settings:
        raise InputError("Give the setting 'seed' or 'seeds', not both.")
    chosen = [whole_number("Each seed", seed, 0, 2**63 - 1) for seed in seeds]
    if not chosen or len(set(chosen)) < len(chosen):
        raise InputError(f"'seeds' needs one seed or more, all different, not {brief(chosen)}.")
    folders = [seed_folder(Path(out), seed) for seed in chosen]

    def plan() -> tuple[list[Path], dict[str, Any], str]:
        """The seeds that resume, and the settings and command that the others start with."""
        begun = [each for each in folders if resume and newest(each / CHECKPOINT).exists()]
        if resume and not begun:
            raise InputError(f"There is nothing to resume: {out} has none of these seeds.")
        if (Path(out) / CHECKPOINT).exists():
            raise InputError(f"{out} holds a run of one seed. Choose another folder.")
        for folder in set(folders) - set(begun):
            refuse_used(folder)
        inherited = [_inherited(game, folder, settings) for folder in begun]
        return begun, *(inherited[0] if begun else ({}, command))

    def fingerprints(folder: Path) -> dict[str, Any]:
        path = newest(folder / CHECKPOINT)
        return dict(about_of(path).get("fingerprints", {})) if path.exists() else {}

    with process_group(wanted=distributed) as ranks:
        begun, inherited, command = ranks.from_first(plan)
        return [
            _train_one(
                game,
                folder,
                ({} if folder in begun else inherited) | settings | {"seed": seed},
                command and f"{command} --seed {seed}",
                progress,
                ranks,
                resume=folder in begun,
                known=ranks.from_first(lambda: fingerprints((begun or folders)[0])),
            )
            for seed, folder in zip(chosen, folders, strict=True)
        ]


def _inherited(game: str, folder: Path, given: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The settings and the command that would start a run like the one in `folder`."""
    rules, settings = find_game(game), plain_settings(given)
    if "opponents" in settings:
        settings["opponents"] = name_opponents(settings["opponents"], game)[0]
    saved = Weights.load(newest(folder / CHECKPOINT), rules)
    config, changed = changed_settings(rules, saved, settings)
    spent = {"steps": saved.about.get("steps", 0), "minutes": saved.about.get("seconds", 0) / 60}
    budget = "steps" if config.steps else "minutes"
    if changed.keys() & BUDGET and getattr(config, budget) < spent[budget]:
        raise InputError(f"The setting {budget!r} cannot be below what {folder} has spent.")
    for key in (key for key in changed if key not in BUDGET + INCIDENTAL):
        raise InputError(
            f"The setting {key!r} cannot change: each seed would get it at another point."
        )
    command = updated_command(str(saved.about.get("command", "")), config, changed)
    unused = "minutes" if config.steps else "steps"
    return config.model_dump(exclude={unused}), re.sub(r" --seed \d+", "", command)
