"""`matrio solve`, and the exact kind of `matrio exploit`."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from matrio_env.cli import common
from matrio_env.core.files import check_writable, write_whole
from matrio_env.formats.escaping import as_csv

if TYPE_CHECKING:
    from matrio_env.baselines import Exploitability, Solution
    from matrio_env.baselines.solving.tree import Progress

_SECONDS_BETWEEN_LINES = 10


def solve(
    game: common.GameName,
    out: Annotated[
        Path | None,
        typer.Option(
            help="The policy file. Its curve goes beside it.", show_default="GAME.safetensors"
        ),
    ] = None,
    target: Annotated[float, typer.Option(help="Stop below this exploitability.")] = 0.001,
    minutes: Annotated[float, typer.Option(help="Or stop after this long.")] = 10,
    iterations: Annotated[int | None, typer.Option(help="Or after so many, repeatably.")] = None,
    option: common.GameOptions = None,
    as_json: common.AsJson = False,
) -> None:
    """Find an equilibrium of a small game without chance, by discounted CFR."""
    from matrio_env import baselines

    path = out or Path(f"{game}.safetensors")
    check_writable(path)
    curve_path = path.with_name(f"{path.name.removesuffix('.safetensors')}-curve.csv")
    check_writable(curve_path)

    def save(solution: "Solution") -> None:
        solution.policy.save(path)
        write_whole(curve_path, as_csv(solution.curve))

    show = partial(_print_solution, as_json=as_json)
    news = [] if as_json else [f"Policy: {path}", f"Curve: {curve_path}"]
    with common.reporting(show, save, news) as keep, _progress() as progress:
        baselines.solve(
            game,
            target=target,
            minutes=minutes,
            iterations=iterations,
            options=common.game_options(option),
            progress=progress,
            on_result=keep,
        )


def _print_solution(solution: "Solution", *, as_json: bool) -> None:
    last = solution.curve[-1]
    if as_json:
        common.print_json({**last, "values": solution.values, "curve": solution.curve})
        return
    values = ", ".join(f"player_{seat} {value:+.4f}" for seat, value in enumerate(solution.values))
    common.say(
        f"Exploitability {solution.exploitability:.6f} after {last['iterations']} iterations, "
        f"in {last['seconds']:.1f} s.",
        f"Values: {values}.",
    )


def exploit_exactly(
    game: str, policy: str, options: dict[str, Any], out: Path | None, *, as_json: bool
) -> None:
    from matrio_env import baselines

    if out:
        common.check_out(out, policy)
    show = partial(_print_exploitability, as_json=as_json)
    save = (lambda result: result.responder.save(out)) if out else None
    news = [] if as_json else [f"The best response is saved in {out}"]
    with common.reporting(show, save, news) as keep, _progress() as progress:
        keep(baselines.exploitability(game, policy, options=options, progress=progress))


def _print_exploitability(result: "Exploitability", *, as_json: bool) -> None:
    if as_json:
        common.print_json(result.to_dict())
        return
    pairs = enumerate(zip(result.values, result.best_responses, strict=True))
    rows = [[f"player_{seat}", f"{value:+.6f}", f"{best:+.6f}"] for seat, (value, best) in pairs]
    title = f"Exploitability of {result.policy} in {result.game}: {result.exploitability:.6f}"
    common.print_table(title, ["", "its own value", "a best response's"], rows)


@contextmanager
def _progress() -> Iterator["Progress"]:
    """A bar on a terminal, and elsewhere a line now and then."""
    with common.live_bar() as bar:
        screen = bar.console
        task, due = bar.add_task("Starting", total=None), bar.get_time() + _SECONDS_BETWEEN_LINES

        def show(label: str, done: int, total: int) -> None:
            nonlocal due
            bar.update(task, description=label, completed=done, total=total)
            if not screen.is_terminal and bar.get_time() > due:
                due = bar.get_time() + _SECONDS_BETWEEN_LINES
                screen.print(f"{done / max(total, 1):4.0%} {label}")

        yield show
