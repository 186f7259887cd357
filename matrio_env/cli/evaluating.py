"""The commands that play policies: `evaluate`, `benchmark`, `league`, `record` and `collect`.

They read flags and print results. `baselines/arena/` plays the games, starting in `match.py`.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from matrio_env.cli import common
from matrio_env.formats.escaping import printable

if TYPE_CHECKING:
    from matrio_env.baselines import BenchmarkResult, LeagueResult, MatchResult

_POLICY_HELP = (
    "random, heuristic, search, pretrained, expert, master, "
    "a weights file, module:attr, sb3:FILE, chat:MODEL,url=URL, "
    "or a mixture such as expert=3,random=1."
)
PolicyName = Annotated[str, typer.Argument(metavar="POLICY", help=_POLICY_HELP)]
Jobs = Annotated[int, typer.Option(help="Local workers. They never change the result.")]
Ray = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster.")]
OnFailure = Annotated[
    str, typer.Option(help="If a policy raises or plays illegally: stop, or forfeit that game.")
]


def evaluate(
    game: common.GameName,
    policy: PolicyName,
    against: Annotated[
        list[str] | None,
        typer.Option(
            help="The policy in every other seat, or a pool such as heuristic=3,random=1. "
            "Repeat it to give each seat its own.",
            show_default="random",
        ),
    ] = None,
    games: Annotated[
        int | None, typer.Option(help="Rounded up to whole deals.", show_default="1000")
    ] = None,
    precision: Annotated[
        float | None, typer.Option(help="Play until the interval is this wide, such as 0.02.")
    ] = None,
    compare: Annotated[
        str | None,
        typer.Option(help="Another policy for the same deals, and the paired difference."),
    ] = None,
    deals: Annotated[Path | None, typer.Option(help="A file of fixed deals.")] = None,
    seed: common.Seed = 0,
    option: common.GameOptions = None,
    jobs: Jobs = 1,
    ray: Ray = None,
    on_failure: OnFailure = "stop",
    records: Annotated[Path | None, typer.Option(help="Save every game in this folder.")] = None,
    regret: Annotated[
        bool, typer.Option("--regret", help="In a small game: also the reward that moves gave up.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="Save the result as .json or .csv.")] = None,
    as_json: common.AsJson = False,
) -> None:
    """Play a policy in every seat of the same deals, and report its win rate."""
    from matrio_env import baselines

    against = against or ["random"]
    if out:
        common.check_out(out, policy, compare, against=against, reads=deals)
    show = partial(_print_match, as_json=as_json)
    save = partial(baselines.MatchResult.save, path=out) if out else None
    with common.reporting(show, save) as keep, common.progress_bar("Playing") as progress:
        try:
            result = baselines.evaluate(
                game,
                policy,
                common.read_opponents(against),
                games=games,
                precision=precision,
                compare=compare,
                seed=seed,
                options=common.game_options(option),
                deals=deals,
                jobs=jobs,
                ray=ray,
                on_failure=on_failure,
                records=records,
                regret=regret,
                progress=progress,
                on_result=keep,
            )
        except baselines.PolicyError as error:
            if error.result.deals:
                keep(error.result)
            raise
    low, high = result.comparison.difference_ci95 if result.comparison else result.ci95
    if precision and high - low > precision:
        common.console(stderr=True).print(
            f"The games ran out with the interval {high - low:.3g} wide, not {precision:g}."
        )


def _with_interval(value: float, interval: Sequence[float] | None, style: str) -> list[str]:
    span = f"{interval[0]:{style}} to {interval[1]:{style}}" if interval else ""
    return [f"{value:{style}}", span]


def _print_match(result: "MatchResult", *, as_json: bool) -> None:
    if as_json:
        common.print_json(result.to_dict())
        return
    rows = {
        "win rate": _with_interval(result.win_rate, result.ci95, ".1%"),
        "fair share": [f"{result.fair_share:.1%}"],
    }
    if other := result.comparison:
        rows[f"win rate of {other.policy}"] = _with_interval(other.win_rate, other.ci95, ".1%")
        rows["paired difference"] = _with_interval(other.difference, other.difference_ci95, "+.1%")
    for seat, share in enumerate(result.by_seat):
        rows[f"as player_{seat}"] = _with_interval(share.win_rate, share.ci95, ".1%")
    rows |= {
        "mean reward": _with_interval(result.mean_reward, result.reward_ci95, "+.3f"),
        "mean score": _with_interval(result.mean_score, result.score_ci95, ".1f"),
        "times knocked out": [str(result.knockouts)],
        "truncated": [str(result.truncations)],
        "forfeits: own, others'": [f"{result.forfeits}, {result.opponent_forfeits}"],
        "time per pick": [f"{result.ms_per_decision:.3g} ms"],
    }
    if result.settings["policy"]["kind"] == "ChatPolicy":
        rows["retries"] = [str(result.retries)]
    if regret := result.regret:
        rows["regret"] = _with_interval(regret.mean, regret.ci95, ".3f")
        rows["mean reward, by regret"] = [f"{regret.reward:+.3f}"]
    for role, name in (("policy", "policy"), ("against", "opponent"), ("compare", "compared")):
        if mode := result.settings.get(role, {}).get("mode"):
            rows[f"{name} picks by"] = [str(mode)]
    title = f"{result.policy} against {result.against}: {result.games} games of {result.game}"
    common.print_table(
        title, ["", "", "95% interval"], [[name, *row] for name, row in rows.items()]
    )


def benchmark(
    game: common.GameName,
    policy: PolicyName,
    games: Annotated[int, typer.Option(help="Against each rival but search.")] = 4000,
    search_games: Annotated[int, typer.Option(help="Against search, which is slow.")] = 200,
    seed: common.Seed = 0,
    jobs: Jobs = 1,
    ray: Ray = None,
    on_failure: OnFailure = "stop",
    out: Annotated[Path | None, typer.Option(help="Save the result as JSON.")] = None,
    as_json: common.AsJson = False,
) -> None:
    """Play a policy against a fixed panel of rivals, and report the weakest and mean results."""
    from matrio_env import baselines

    if out:
        common.check_out(out, policy)
    matches: list[MatchResult] = []
    try:
        with common.progress_bar("Playing") as progress:
            result = baselines.benchmark(
                game,
                policy,
                games=games,
                search_games=search_games,
                seed=seed,
                jobs=jobs,
                ray=ray,
                on_failure=on_failure,
                progress=progress,
                on_match=matches.append,
            )
    except BaseException:
        # Part of a panel is no benchmark, but its matches may have taken a long time.
        for match in matches:
            common.console(stderr=True).print(printable(repr(match)))
        raise
    save = partial(baselines.BenchmarkResult.save, path=out) if out else None
    with common.reporting(partial(_print_benchmark, as_json=as_json), save) as keep:
        keep(result)


def _print_benchmark(result: "BenchmarkResult", *, as_json: bool) -> None:
    if as_json:
        common.print_json(result.to_dict())
        return
    weakest = result.weakest
    named = [(match.against, match, match.ci95) for match in result.matches]
    named.append((f"weakest: {weakest.against}", weakest, result.weakest_ci95))
    rows = [
        [name, *_with_interval(match.win_rate, interval, ".1%"), str(match.games)]
        for name, match, interval in named
    ]
    rows.append(["mean", *_with_interval(result.mean, result.mean_ci95, ".1%")])
    rows.append(["fair share", f"{weakest.fair_share:.1%}"])
    title = (
        f"{weakest.policy} in {weakest.env}, against version {result.panel_version} of the panel"
    )
    common.print_table(title, ["rival", "win rate", "95% interval", "games"], rows)


def league(
    game: common.GameName,
    policies: Annotated[list[str], typer.Argument(help=f"Two or more of: {_POLICY_HELP}")],
    games: Annotated[int, typer.Option(help="For each pairing.")] = 1000,
    out: Annotated[
        Path | None, typer.Option(help="A folder for results and pictures. A league there resumes.")
    ] = None,
    pictures: Annotated[str, typer.Option(help="png or svg.")] = "png",
    seed: common.Seed = 0,
    option: common.GameOptions = None,
    jobs: Jobs = 1,
    ray: Ray = None,
    on_failure: OnFailure = "stop",
    as_json: common.AsJson = False,
) -> None:
    """Play every policy against every other, and rate them."""
    from matrio_env import baselines

    # The league saves itself as it goes.
    show = partial(_print_league, as_json=as_json)
    with common.reporting(show) as keep, common.progress_bar("Playing") as progress:
        baselines.league(
            game,
            policies,
            games=games,
            seed=seed,
            options=common.game_options(option),
            out=out,
            pictures=pictures,
            jobs=jobs,
            ray=ray,
            on_failure=on_failure,
            progress=progress,
            on_result=keep,
        )


def _print_league(result: "LeagueResult", *, as_json: bool) -> None:
    if as_json:
        common.print_json(result.to_dict())
        return
    rows = [
        [name, *("" if rate is None else f"{rate:.1%}" for rate in rates)]
        for name, rates in zip(result.policies, result.table, strict=True)
    ]
    title = "Win rate of each row's policy, with the column's in every other seat"
    common.print_table(title, ["", *result.policies], rows)
    rows = [
        [
            each.policy,
            *_with_interval(each.rating, each.ci95, "+.0f"),
            f"{result.nash[each.policy]:.1%}",
            f"{100 * result.nash_scores[each.policy]:+.1f}",
        ]
        for each in result.ratings
    ]
    headings = "policy", "rating", "95% interval", "Nash weight", "points against the Nash mixture"
    common.print_table("Ratings", headings, rows)


def record(
    game: common.GameName,
    policy: PolicyName,
    out: Annotated[Path, typer.Option(help="The record to write.")] = Path("game.json"),
    against: Annotated[
        str | None, typer.Option(help="The policy in every seat but --seat.", show_default="POLICY")
    ] = None,
    seat: Annotated[int, typer.Option(help="POLICY's seat, with --against.")] = 0,
    seed: common.Seed = 0,
    option: common.GameOptions = None,
) -> None:
    """Play one game and save its record."""
    from matrio_env.baselines.arena.match import record_game
    from matrio_env.formats.narration import ending
    from matrio_env.games import find_game

    common.check_out(out, policy, against)
    options = common.game_options(option)
    played = record_game(game, policy, against or policy, seat=seat, seed=seed, options=options)
    played.save(out)
    result = ending(find_game(game), played.replay().view())
    common.say(f"{len(played.actions)} actions. {result} Saved in {out}")


def collect(
    game: common.GameName,
    policy: PolicyName,
    out: Annotated[Path, typer.Option(help="The Parquet file to write.")],
    against: Annotated[
        list[str] | None,
        typer.Option(
            help="As in evaluate. Only POLICY's decisions are kept.",
            show_default="POLICY, kept too",
        ),
    ] = None,
    games: Annotated[int, typer.Option(help="Each has a deal of its own.")] = 1000,
    encoder: Annotated[str, typer.Option(help="The form of the observations.")] = "flat",
    text: Annotated[bool, typer.Option("--text", help="Add prompts and moves in words.")] = False,
    seed: common.Seed = 0,
    option: common.GameOptions = None,
    jobs: Jobs = 1,
    ray: Ray = None,
) -> None:
    """Save a policy's decisions as a dataset, with a row for each."""
    from matrio_env import baselines

    common.check_out(out, policy, against=against or ())
    with common.progress_bar("Playing") as progress:
        baselines.collect(
            game,
            policy,
            out,
            common.read_opponents(against) if against else None,
            games=games,
            seed=seed,
            encoder=encoder,
            text=text,
            options=common.game_options(option),
            jobs=jobs,
            ray=ray,
            progress=progress,
        )
    common.say(f"Saved {games} games in {out}")
