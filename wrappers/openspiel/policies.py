"""Our policies as OpenSpiel's, and OpenSpiel's as ours."""

import functools
from typing import Any

import numpy as np
from open_spiel.python.policy import Policy as SpielPolicy

from matrio_env.baselines import Opinion, Policy, Turns, WeighingPolicy, load_policy
from matrio_env.baselines.policies.loading import PolicyLike
from matrio_env.core.errors import (
    InputError,
    brief,
)
from matrio_env.core.options import REWARD
from matrio_env.envs.aec import GameEnv
from matrio_env.games import find_game
from matrio_env.games.variant import Variant
from matrio_env.wrappers.openspiel.games import SpielGame, load_game, traits_of
from matrio_env.wrappers.openspiel.states import Position, SpielState

_ANSWERS_KEPT = 2**20


class _Exported(SpielPolicy):
    def __init__(self, policy: Policy, game: SpielGame) -> None:
        super().__init__(game, list(range(game.num_players())))
        self._policy = policy
        # Without chance, algorithms come back to the same information states over and over.
        self._keeps_answers = not traits_of(game.variant).has_chance
        self._answers: dict[str, dict[int, float]] = {}

    def action_probabilities(
        self, state: SpielState, player_id: int | None = None
    ) -> dict[int, float]:
        legal = state.legal_actions(player_id)
        if len(legal) <= 1:
            return dict.fromkeys(legal, 1.0)
        if not self._keeps_answers:
            return self._ask(state, legal)
        key = state.information_state_string()
        if key not in self._answers:
            if len(self._answers) >= _ANSWERS_KEPT:
                self._answers.clear()
            self._answers[key] = self._ask(state, legal)
        return self._answers[key].copy()

    def _ask(self, state: SpielState, legal: list[int]) -> dict[int, float]:
        env = self._replayed(state) if self._policy.memory_size else state.env()
        probabilities = self._exact_probabilities(env)[legal].astype(np.float64)
        # A network's float32 probabilities miss 1 by more than OpenSpiel's samplers allow.
        return dict(zip(legal, (probabilities / probabilities.sum()).tolist(), strict=True))

    def _exact_probabilities(self, env: GameEnv) -> np.ndarray:
        opinion = self._policy.opinion(env)
        if not opinion.exact:
            raise InputError(
                f"OpenSpiel needs exact probabilities, and those of {self._policy.name!r} are "
                "random or estimated from draws. To play its moves, use policy.act(state.env())."
            )
        probabilities: np.ndarray = opinion.probabilities[0]
        return probabilities

    def _replayed(self, state: SpielState) -> GameEnv:
        """The state's env, with what the policy would remember of the mover's earlier turns."""
        env, mover = state.env(at_start=True), f"player_{state.current_player()}"
        if env.position is None:
            raise InputError(
                f"The policy {self._policy.name!r} has a memory, "
                "and a resampled state has no earlier turns to fill it from."
            )
        for action in state.history():
            if env.agent_selection == mover:
                self._exact_probabilities(env)
            env.step(action)
        return env


def as_openspiel_policy(policy: PolicyLike, game: SpielGame, seed: int | None = None) -> Any:
    """Anything that `load_policy` takes, as an OpenSpiel policy for every player of `game`."""
    if not isinstance(game, SpielGame):
        raise InputError(f"Expected one of our games from pyspiel.load_game, not {brief(game)}.")
    return _Exported(load_policy(policy, game.game, seed), game)


class _Imported(WeighingPolicy):
    def __init__(self, trained: Any, game: str, mode: str, seed: int | None) -> None:
        super().__init__(game, seed, f"openspiel:{type(trained).__name__}", mode)
        self._trained = trained
        self._games: dict[Variant, SpielGame] = {}

    def distribution(self, turns: Turns) -> Opinion:
        # An OpenSpiel state shows everything, so the policy is given a redrawn one.
        worlds = turns.imagine(1, seed=0)
        game, states = self._game_for(worlds.variant), worlds.raw_states()
        probabilities = np.zeros(turns.action_mask.shape)
        for row in range(len(worlds)):
            world = functools.partial(worlds.env, row)
            position = Position(game.variant, states[row : row + 1], world)
            answer = self._trained.action_probabilities(SpielState(game, position))
            given = [answer.get(action, 0.0) for action in position.legal]
            if not (min(given) >= 0 and abs(sum(given) - 1) <= 1e-4):
                raise InputError(
                    f"The policy {self.name!r} gave {brief(answer)}, which does not add up to 1 "
                    f"over the legal actions, in this position:\n{position.text(position.player)}"
                )
            probabilities[row, position.legal] = given
        return Opinion(probabilities)

    def _game_for(self, variant: Variant) -> SpielGame:
        if variant not in self._games:
            # In another game a table would find nothing, and play at random without a word.
            own = getattr(self._trained, "game", None)
            if isinstance(own, SpielGame):
                paid_alike = own.variant.options | {REWARD.name: variant.options[REWARD.name]}
                if (own.game, paid_alike) != (variant.name, variant.options):
                    raise InputError(f"{self.name!r} is for {own.variant}, not {variant}.")
            self._games[variant] = load_game(variant.name, **variant.options)
        return self._games[variant]


def as_policy(trained: Any, game: str, mode: str = "sample", seed: int | None = None) -> Policy:
    """An OpenSpiel policy as one of ours, for `evaluate` or `exploitability`."""
    if not callable(getattr(trained, "action_probabilities", None)):
        raise InputError(
            f"Expected an OpenSpiel policy, with action_probabilities, not {brief(trained)}."
        )
    if find_game(game).history is None:
        raise InputError(
            f"{find_game(game).title} has no history encoder, so a policy's information states "
            "cannot be rebuilt from its turns. Play it in OpenSpiel, against as_openspiel_policy."
        )
    return _Imported(trained, game, mode, seed)
