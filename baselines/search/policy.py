"""Information-set Monte Carlo search, for any game.

Each simulation redraws all that the mover cannot see, takes one action and plays on, with a script
or a guide. All actions are tried in the same worlds, and sequential halving finds the best.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from matrio_env.baselines.policies.asking import consult, env_at_decision
from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.loading import BUILT_IN, PolicyLike, load_policy
from matrio_env.baselines.policies.opinions import MODES, Opinion
from matrio_env.baselines.policies.scripted import Scripted
from matrio_env.baselines.policies.turns import Turns
from matrio_env.baselines.search.beliefs import require_retracing
from matrio_env.baselines.search.guide import Guide, GuidedRollouts
from matrio_env.baselines.search.halving import SequentialHalving
from matrio_env.baselines.search.presets import GUIDED_SETTINGS, SEARCH_SETTINGS
from matrio_env.baselines.search.rollouts import Plan, ScriptedRollouts
from matrio_env.core.errors import InputError, located, one_of, real_number, whole_number
from matrio_env.core.threads import MAX_THREADS
from matrio_env.envs.memories import Key
from matrio_env.games import find_game

__all__ = ["Search"]

MAX_SIMULATIONS = 10**9
_DEFAULTS = {"simulations": 1000, "horizon": 10**6, "caution": 0.0}
_WITH_A_GUIDE = {
    "simulations": 256,
    "temperature": 0.02,
    "rarest": 0.01,
    "hindsight": 0,
    "doubt": 0.0,
    "mode": "argmax",
}


class Search(Policy):
    deals_at_once = 2
    opinion_draws = 8
    needs_warm_up = True

    def __init__(
        self,
        game: str,
        seed: int | None = None,
        *,
        simulations: int | None = None,
        seconds: float | None = None,
        threads: int = 1,
        rollouts: str = "heuristic",
        horizon: int | None = None,
        caution: float | None = None,
        guide: PolicyLike | None = None,
        opponent: PolicyLike | None = None,
        temperature: float | None = None,
        rarest: float | None = None,
        hindsight: int | None = None,
        doubt: float | None = None,
        mode: str | None = None,
    ) -> None:
        """The budget for each pick is `simulations`, which is repeatable, or `seconds`.

        A rollout is cut off after `horizon` picks, and then judged by the game's potential.
        To replace the favourite action, another must lead it by `caution` standard errors.
        A `guide` is any policy. It gives the favourites, plays the rollouts and judges them.
        With an `opponent`, that is taken to play the other seats instead.
        """
        super().__init__(game, seed, "search")
        if simulations is not None and seconds is not None:
            raise InputError("Give search a budget in simulations or in seconds, not both.")
        given = _given(simulations=simulations, horizon=horizon, caution=caution)
        for_guide = _given(temperature=temperature, rarest=rarest, hindsight=hindsight, mode=mode)
        if opponent is not None and doubt is not None:
            raise InputError("An 'opponent' plays all the other seats, so leave 'doubt' out.")
        for_guide |= _given(doubt=doubt) if opponent is None else {"opponent": opponent, "doubt": 1}
        if for_guide and guide is None:
            raise InputError(f"The search's setting {next(iter(for_guide))!r} needs a 'guide'.")
        plain = _DEFAULTS | SEARCH_SETTINGS.get(find_game(game).id, {}) | given
        guided = plain | _WITH_A_GUIDE | GUIDED_SETTINGS.get(find_game(game).id, {})
        tuned: dict[str, Any] = plain if guide is None else guided | given | for_guide
        self._simulations = whole_number("simulations", tuned["simulations"], 1, MAX_SIMULATIONS)
        self._seconds = None if seconds is None else real_number("seconds", seconds, 1e-6, 86400)
        if guide is not None and rollouts != "heuristic":
            raise InputError("A 'guide' plays the search's rollouts, so leave 'rollouts' out.")
        self._plan = Plan(
            one_of("rollouts", rollouts, ("heuristic", "random")) if guide is None else "guide",
            whole_number("horizon", tuned["horizon"], 0, 10**9),
            real_number("caution", tuned["caution"], 0, 100),
            whole_number("threads", threads, 1, MAX_THREADS),
        )
        self._rollouts_for: Callable[[Turns], ScriptedRollouts | GuidedRollouts]
        self._rollouts_for, self._guide = partial(ScriptedRollouts, self._plan), None
        if guide is None:
            return
        if self._plan.threads > 1:
            raise InputError("A search with a 'guide' runs on one thread. Use 'jobs' in a match.")
        doubt = real_number("doubt", tuned["doubt"], 0, 1)
        with located("The search's guide"):
            policy = load_policy(guide, game, 0)
        with located("The search's opponent"):
            other = None if opponent is None else load_policy(opponent, game, 0)
        self._guide = Guide(
            policy,
            real_number("temperature", tuned["temperature"], 0, 100),
            real_number("rarest", tuned["rarest"], 0, 1),
            whole_number("hindsight", tuned["hindsight"], 0, 10**9),
            doubt,
            one_of("mode", tuned["mode"], MODES),
            blind_horizon=whole_number("horizon", plain["horizon"], 0, 10**9),
            stand_ins=[other or Scripted("heuristic", game)] if doubt else [],
            opponent=other,
        )
        if self._guide.hindsight:
            require_retracing(find_game(game))
        self._rollouts_for = partial(GuidedRollouts, self._plan, self._guide)
        # The guide is shown this policy's own turns.
        self.encoder, self.memory_size = self._guide.policy.encoder, self._guide.policy.memory_size
        self.deals_at_once = min(8, self._guide.policy.deals_at_once)

    @property
    def memory_key(self) -> Key:
        return self._guide.policy.memory_key if self._guide else super().memory_key

    @property
    def settings(self) -> dict[str, Any]:
        budget = {"seconds": self._seconds} if self._seconds else {"simulations": self._simulations}
        plan = {name: getattr(self._plan, name) for name in ("rollouts", "horizon", "caution")}
        return budget | plan | (self._guide.settings if self._guide else {})

    def choose(self, turns: Turns) -> np.ndarray:
        return np.array([each.choice for each in self._searches(turns, 1, spare_forced=True)[0]])

    def weigh(self, turns: Turns) -> Opinion:
        """How often each action comes out of `opinion_draws` searches, and their mean reward."""
        found = self._searches(turns, self.opinion_draws, spare_forced=False)
        chosen = [
            Opinion.certain([one.choice for one in each], turns).probabilities for each in found
        ]
        values = np.mean([[one.values[one.seat] for one in each] for each in found], axis=0)
        return Opinion(np.mean(chosen, axis=0), values, exact=False)

    def values(self, env: Any) -> np.ndarray:
        """The reward that each seat can expect, as the agent to move reckons it."""
        game, search = env_at_decision(env), partial(self._searches, times=1, spare_forced=False)
        rows, generators = np.zeros(1, np.int64), self._own_generators(game.variant, 1)
        ((halving,),) = consult(self, search, game, rows, generators, acts=True)
        return halving.values

    def _searches(
        self, turns: Turns, times: int, *, spare_forced: bool
    ) -> list[list[SequentialHalving]]:
        """So many searches of every decision, side by side unless each has a time of its own."""
        rollouts = self._rollouts_for(turns)
        found = [
            [rollouts.halving(row, np.uint64(each * 2**53)) for row, each in enumerate(numbers)]
            for numbers in (turns.uniform() for _ in range(times))
        ]
        due = [one for each in found for one in each if len(one.actions) > 1 or not spare_forced]
        budget = self._simulations, self._seconds, self._plan.threads
        for group in [[halving] for halving in due] if self._seconds else [due]:
            plans = [(halving, halving.rounds(*budget)) for halving in group]
            while wanted := [
                (one, worlds) for one, plan in plans if (worlds := next(plan, -1)) >= 0
            ]:
                rollouts.simulate(wanted)
        return found


def _given(**settings: Any) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


BUILT_IN["search"] = lambda game: Search
BUILT_IN["master"] = lambda game: partial(Search, guide=load_policy("expert", game, 0))
