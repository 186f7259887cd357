"""`matrio train`, `matrio exploit` and `matrio report`.

They read flags and show progress. `baselines/training/` trains, starting in `trainer.py`.
"""

import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from matrio_env.cli import common
from matrio_env.cli.settings import gather_settings, read_policies, read_seeds
from matrio_env.cli.solving import exploit_exactly
from matrio_env.core.errors import InputError, import_extra
from matrio_env.formats.escaping import printable

if TYPE_CHECKING:
    from matrio_env.baselines import Exploitation, Responder

ANY_FLAG = {"allow_extra_args": True, "ignore_unknown_options": True}
_FOR_TRAINING = ("device", "network", "encoder", "threads", "config")
_OTHER_SETTINGS = "Every other setting in docs/settings.md is a flag too: --learning-rate 1e-3."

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
    # Cores are asked for with --threads, for a user's network too.
    import_extra("torch", "train").set_num_threads(1)
    with _display("Training") as progress:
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
    minutes: Annotated[
        float | None, typer.Option(help="How long all the responders take.", show_default="10")
    ] = None,
    responders: Annotated[
        str, typer.Option(metavar="KIND,...", help="Each runs only where it applies.")
    ] = "exact,baseline,trained,search",
    exact: Annotated[
        bool, typer.Option("--exact", help="Only compute the best response, in a small game.")
    ] = False,
    games: Annotated[int, typer.Option(help="The most fresh games for each responder.")] = 4000,
    seed: Annotated[int | None, typer.Option(help="Fixes the deals.", show_default="0")] = None,
    option: common.GameOptions = None,
    as_json: common.AsJson = False,
    out: Annotated[
        Path | None,
        typer.Option(help="A folder for the trained responder, or with --exact a file."),
    ] = None,
    device: Device = None,
    config: Config = None,
    resume: Resume = False,
    threads: Threads = None,
    network: Network = None,
    encoder: EncoderName = None,
) -> None:
    """Find how much the best of several responders wins against a policy."""
    from matrio_env import baselines
    from matrio_env.baselines.network.weights import game_of
    from matrio_env.baselines.policies.loading import split_spec

    def flags_among(*names: str) -> list[str]:
        sources = {name: context.get_parameter_source(name) for name in names}
        given = [name for name, source in sources.items() if source and source.name != "DEFAULT"]
        return [*context.args, *(f"--{name}" for name in given)]

    source = split_spec(policy)[0]
    game = game or (game_of(source) if source.endswith(".safetensors") else "matrio")
    if exact:
        for flag in flags_among(*_FOR_TRAINING, "minutes", "responders", "games", "seed", "resume"):
            raise InputError(f"{flag} is for the other responders, so it cannot go with --exact.")
        exploit_exactly(game, policy, common.game_options(option), out, as_json=as_json)
        return

    settings: dict[str, Any] = {"minutes": minutes, "seed": seed}
    settings["options"] = common.game_options(option)
    # Only these need the `train` extra.
    if flags_among(*_FOR_TRAINING):
        settings = gather_settings(context, config, option, seed=seed)
        import_extra("torch", "train").set_num_threads(1)
    settings |= {
        "games": games,
        "resume": resume,
        "responders": responders.replace(",", " ").split(),
    }
    show = partial(_print_exploitation, as_json=as_json)
    with common.reporting(show) as keep, _display("Responding") as progress:
        keep(baselines.exploit(game, policy, out, progress=progress, on_result=keep, **settings))


def _print_exploitation(result: "Exploitation", *, as_json: bool) -> None:
    if as_json:
        common.print_json(result.to_dict())
        return

    def points(found: "Exploitation | Responder") -> str:
        low, high = (100 * bound for bound in found.gain_ci95)
        return f"{100 * found.gain:+.1f}" + f" ({low:+.1f} to {high:+.1f})" * (low < high)

    common.print_table(
        f"Responders to {result.policy} in {result.game} (fair share {result.fair_share:.1%})",
        ["responder", "games", "wins", "gain in points (95%)"],
        [
            [
                f"{one.kind}: {one.description}",
                str(one.games or ""),
                f"{one.win_rate:.1%}",
                points(one),
            ]
            for one in result.responders
        ],
    )
    common.say(
        *(f"No {kind} responder ran. {reason}" for kind, reason in result.skipped.items()),
        f"Largest gain: {points(result)} points, which is {result.meaning}.",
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
def _display(doing: str) -> Iterator[Callable[[float, Mapping[str, float]], None]]:
    """A bar on a terminal, and elsewhere a line for each new figure."""
    with common.live_bar(transient=False) as bar:
        task, screen, shown = bar.add_task(doing, total=1), bar.console, ""

        def show(spent: float, row: Mapping[str, float]) -> None:
            nonlocal shown
            unit = "steps" if "steps" in row else "games"
            label = f"{row[unit]:,} {unit}, win rate {row['win_rate']:.1%}" if row else doing
            rival = next((key for key in row if " against " in key), "")
            label += printable(rival.removeprefix("win_rate"))
            if "exploitability" in row:
                label += f", exploitability {row['exploitability']:.4f}"
            bar.update(task, completed=spent, description=label)
            # A match has a new figure many times a second.
            news = label if unit == "steps" else str(int(10 * spent))
            if row and news != shown and not screen.is_terminal:
                screen.print(f"{spent:4.0%} done, {label}")
            shown = news

        yield show
