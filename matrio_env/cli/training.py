"""`matrio train`, `matrio exploit` and `matrio report`.

They read flags and show progress. `baselines/training/` trains, starting in `trainer.py`.
"""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from matrio_env.cli import common
from matrio_env.cli.settings import NAMED_SETTINGS, gather_settings, read_policies, read_seeds
from matrio_env.cli.solving import exploit_exactly
from matrio_env.core.errors import InputError

ANY_FLAG = {"allow_extra_args": True, "ignore_unknown_options": True}
_FOR_TRAINING = (*NAMED_SETTINGS, "games", "config", "resume")
_OTHER_SETTINGS = "Every other setting in docs/training.md is a flag too: --learning-rate 1e-3."

Minutes = Annotated[
    float | None,
    typer.Option(help="How long to train. With --resume, the new total.", show_default="10"),
]
Device = Annotated[str | None, typer.Option(help="Where torch runs.", show_default="cpu")]
Config = Annotated[Path | None, typer.Option(help=f"A TOML file of settings. {_OTHER_SETTINGS}")]
Resume = Annotated[bool, typer.Option("--resume", help="Carry on from the checkpoint in --out.")]
Network = Annotated[str | None, typer.Option(metavar="MODULE:CLASS", help="Your own torch module.")]
EncoderName = Annotated[
    str | None,
    typer.Option(help="What the network is shown.", show_default="moves, in the three full games"),
]
Threads = Annotated[
    int | None, typer.Option(min=1, max=256, help="Cores to use.", show_default="1")
]


def train(
    context: typer.Context,
    game: common.GameName,
    out: Annotated[Path | None, typer.Option(help="A folder.", show_default="runs/GAME")] = None,
    minutes: Minutes = None,
    device: Device = None,
    config: Config = None,
    resume: Resume = False,
    threads: Threads = None,
    option: common.GameOptions = None,
    network: Network = None,
    encoder: EncoderName = None,
    seeds: Annotated[
        str | None, typer.Option(metavar="0,1,2", help="Train once for each, into OUT/seed-N.")
    ] = None,
    eval_every: Annotated[
        int | None, typer.Option(metavar="STEPS", help="Log a row this often, from step 0 on.")
    ] = None,
    eval_against: Annotated[
        list[str] | None,
        typer.Option(metavar="POLICY,...", help="Rivals to log against.", show_default="heuristic"),
    ] = None,
) -> None:
    """Train an agent by PPO. Under torchrun, all the workers train one network."""
    from matrio_env.baselines import training
    from matrio_env.baselines.training.config import as_flags
    from matrio_env.baselines.training.distributed import is_first_rank

    rivals = [name for text in eval_against or () for name in read_policies(text)] or None
    settings = gather_settings(context, config, option, eval_every=eval_every, eval_against=rivals)
    folder = out or Path("runs", game)
    command = shlex.join(["matrio", "train", game, *as_flags(settings)])
    with _training_display() as progress:
        settings |= {
            "resume": resume,
            "progress": progress,
            "command": command,
            "distributed": True,
        }
        if seeds is None:
            files = [training.train(game, folder, **settings)]
        else:
            files = training.train_seeds(game, folder, read_seeds(seeds), **settings)
    if is_first_rank():
        common.say(*(f"Weights: {each}" for each in files), f"Log, curve and checkpoint: {folder}")


def exploit(
    context: typer.Context,
    policy: Annotated[str, typer.Argument(help="The policy to hold fixed.")],
    game: Annotated[str | None, typer.Option(help="Default: a weights file's, or matrio.")] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="Compute the best response, in a small game.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the responder, or with --exact a file.")
    ] = None,
    minutes: Minutes = None,
    games: Annotated[int, typer.Option(help="Fresh games that measure the gain.")] = 4000,
    device: Device = None,
    config: Config = None,
    resume: Resume = False,
    threads: Threads = None,
    option: common.GameOptions = None,
    network: Network = None,
    encoder: EncoderName = None,
    as_json: common.AsJson = False,
) -> None:
    """Find a policy's exploitability: exactly, or as a lower bound by training a responder."""
    from matrio_env.baselines.network.weights import game_of
    from matrio_env.baselines.policies.loading import split_spec

    source = split_spec(policy)[0]
    game = game or (game_of(source) if source.endswith(".safetensors") else "matrio")
    if exact:
        sources = {name: context.get_parameter_source(name) for name in _FOR_TRAINING}
        given = [name for name, source in sources.items() if source and source.name != "DEFAULT"]
        for flag in (*context.args, *(f"--{name}" for name in given)):
            raise InputError(f"{flag} is for training a responder, so it cannot go with --exact.")
        exploit_exactly(game, policy, common.game_options(option), out, as_json=as_json)
        return

    from matrio_env.baselines import training

    settings = gather_settings(context, config, option)
    with _training_display() as progress:
        result = training.exploit(
            game, policy, out, games=games, resume=resume, progress=progress, **settings
        )
    if as_json:
        common.print_json(result.to_dict())
        return
    low, high = (100 * bound for bound in result.gain_ci95)
    common.say(
        f"The responder wins {result.win_rate:.1%} of {result.games} games of {game} against "
        f"{result.policy}; the fair share is {result.fair_share:.1%}.",
        f"Gain: {100 * result.gain:+.1f} points (95% interval {low:+.1f} to {high:+.1f}), "
        "a lower bound on exploitability.",
    )


def report(
    runs: Annotated[list[Path], typer.Argument(metavar="RUN...", help="Folders of training runs.")],
    out: Annotated[Path, typer.Option(help="A folder for the tables and the figure.")] = Path(
        "report"
    ),
) -> None:
    """Make a paper's figure and table from training runs, with intervals over seeds."""
    from matrio_env import baselines

    result = baselines.report(runs)
    print(result.markdown())
    common.say(*map(str, result.save(out)))


@contextmanager
def _training_display() -> Iterator[Callable[[float, Mapping[str, float]], None]]:
    """A bar on a terminal, and elsewhere a line for each checkpoint."""
    import torch

    # Cores are asked for with --threads, for a user's network too.
    torch.set_num_threads(1)
    with common.live_bar(transient=False) as bar:
        task, screen, shown = bar.add_task("Training", total=1), bar.console, ""

        def show(spent: float, row: Mapping[str, float]) -> None:
            nonlocal shown
            label = f"{row['steps']:,} steps, win rate {row['win_rate']:.1%}" if row else "Training"
            if "exploitability" in row:
                label += f", exploitability {row['exploitability']:.4f}"
            bar.update(task, completed=spent, description=label)
            if row and label != shown and not screen.is_terminal:
                screen.print(f"{spent:4.0%} {label}")
            shown = label

        yield show
