"""Training a best response to a frozen policy, to bound its exploitability from below."""

import os
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from matrio_env.baselines.arena.intervals import Interval
from matrio_env.baselines.arena.match import evaluate
from matrio_env.baselines.network.policy import has_pretrained
from matrio_env.baselines.policies.loading import PolicyLike, load_policy
from matrio_env.baselines.training.loop import Progress, learn, named
from matrio_env.baselines.training.opening import opened
from matrio_env.baselines.training.workers import Workers
from matrio_env.core.errors import InputError, whole_number
from matrio_env.core.files import PathLike

# Gentle steps, since the start is already strong.
_FROM_PRETRAINED = {"start_from": "pretrained", "learning_rate": 7e-4, "entropy_start": 0.002}


@dataclass(frozen=True)
class Exploitation:
    """A responder's win share above the fair share. A stronger responder might gain more."""

    game: str
    policy: str
    steps: int
    games: int
    win_rate: float
    fair_share: float
    gain: float
    gain_ci95: Interval

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"meaning": "a lower bound on exploitability"}


def exploit(
    game: str,
    policy: PolicyLike,
    out: PathLike | None = None,
    *,
    games: int = 4000,
    resume: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> Exploitation:
    """Train one seat against `policy` in all the others, then measure it on fresh deals.

    The responder starts from the pretrained agent, unless `start_from`, `network` or `encoder`
    says otherwise.
    """
    if "opponents" in settings:
        raise InputError("The setting 'opponents' does not apply: the only opponent is the policy.")
    whole_number("games", games, 1, 10**9)
    frozen = load_policy(policy, game)
    is_ours = not settings.get("network") and settings.get("encoder", "candidates") == "candidates"
    if has_pretrained(game) and is_ours and not resume and settings.get("start_from") != "":
        settings = _FROM_PRETRAINED | settings
    pool = named(policy if isinstance(policy, str | os.PathLike) else frozen, game)[0]
    settings = ({} if resume else {"log_exact": False}) | settings | {"opponents": pool}
    (target,) = pool
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(out or scratch)
        with opened(game, folder, settings, "", Workers(), resume=resume, target=target) as run:
            rivals = [target, *run.config.eval_against]
            learn(run, folder, {target: frozen}, rivals, progress, Workers())
    responder = run.policy("argmax")
    seed, options = run.config.seed % 2**31, run.config.options
    match = evaluate(game, responder, frozen, games=games, seed=seed, options=options)
    fair, (low, high) = match.fair_share, match.ci95
    gain, interval = match.win_rate - fair, (low - fair, high - fair)
    return Exploitation(
        game, frozen.name, run.steps, match.games, match.win_rate, fair, gain, interval
    )
