"""The Gymnasium env in which a language model plays one seat."""

import string
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from matrio_env.baselines.runner.lineup import Opponents
from matrio_env.core.errors import InputError, ResetNeededError, as_integer, brief
from matrio_env.drawing.rendering import render_metadata
from matrio_env.formats.prompts import TRIES, prompt_of, read_reply, retry_prompt, rules_of
from matrio_env.formats.records import GameRecord
from matrio_env.formats.typed.moves import Picks, forced_move, legal_moves
from matrio_env.games.variant import Variant
from matrio_env.wrappers.moves import NO_PICK
from matrio_env.wrappers.single_seat.episodes import MAX_MISSED_IN_A_ROW, Episodes

__all__ = ["TextEnv"]

_LONGEST_TEXT = 2**16
_OWN_OPTIONS = ("opponents", "seat", "shaping", "gamma", "render_mode")


class TextEnv(gymnasium.Env[str, str]):
    """An observation is a prompt, an action is a reply, and a step is one whole move.

    A bad reply leaves the game as it is, and the next prompt gives the reason. A second forfeits.
    """

    metadata: dict[str, Any] = render_metadata()

    def __init__(self, game: str, opponents: Opponents = "random", **options: Any) -> None:
        """`options` are the game's, and `seat`, `shaping`, `gamma` and `render_mode`."""
        own = {name: options.pop(name) for name in _OWN_OPTIONS if name in options}
        self._variant = Variant(game, options, _OWN_OPTIONS)
        self._episodes = Episodes(
            game, 1, opponents=opponents, on_illegal="forfeit", **own, **options
        )
        self.render_mode = self._episodes.renderer.mode
        self.observation_space = spaces.Text(_LONGEST_TEXT, charset=string.printable)
        self.action_space = spaces.Text(_LONGEST_TEXT, min_length=0, charset=string.printable)
        self._retries = self._refused = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Deal, and play up to the learner's first choice. `options` may set a position."""
        self._retries = self._refused = 0
        for attempt in range(MAX_MISSED_IN_A_ROW):
            self._episodes.reset({0: None if attempt else seed}, options)
            self._play(())
            if not self._episodes.over[0]:
                super().reset(seed=as_integer(seed))
                return self._shown("")
        raise InputError("The learner has no choice to make. Choose another seat or position.")

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        episodes, refusal = self._episodes, ""
        episodes.require_games()
        if episodes.over[0]:
            raise ResetNeededError("The episode is over. Call reset() to start another.")
        if not isinstance(action, str):
            raise InputError(f"An action is the model's reply, as a str, not {brief(action)}.")
        try:
            picks = read_reply(self._variant.game, episodes.batch.raw_states(), action)
            self._refused = 0
        except InputError as error:
            # It quotes the reply, and observations are ASCII.
            refusal = str(error).encode("ascii", "backslashreplace").decode()
            self._refused += 1
            self._retries += self._refused < TRIES
            picks = () if self._refused < TRIES else (NO_PICK,)
        reward = self._play(picks)
        prompt, info = self._shown(refusal)
        return prompt, reward, episodes.terminated.item(), episodes.truncated.item(), info

    def render(self) -> Any:
        return self._episodes.render(0)

    def close(self) -> None:
        self._episodes.renderer.close()

    def game_record(self) -> GameRecord:
        """The game so far, as `save_record` writes it."""
        return self._episodes.record()

    def _play(self, picks: Picks) -> float:
        """The reward for these picks, and for any forced moves that follow."""
        episodes, reward = self._episodes, 0.0
        while True:
            reward += sum(episodes.step(np.array([pick])).item() for pick in picks)
            if episodes.over[0]:
                return reward
            if not (picks := forced_move(self._variant.game, episodes.batch.raw_states())):
                return reward

    def _shown(self, refusal: str) -> tuple[str, dict[str, Any]]:
        states, info = self._episodes.batch.raw_states(), self._episodes.info(0)
        prompt, is_over = prompt_of(self._variant, states, info["seat"]), self._episodes.over[0]
        if refusal and not is_over:
            prompt += f"\n\n{retry_prompt(refusal)}"
        return prompt, {
            **{key: info[key] for key in ("seat", "payoff", "out", "forfeit")},
            "rules": rules_of(self._variant),
            "legal_moves": [] if is_over else list(legal_moves(self._variant.game, states)),
            "refusal": refusal,
            "retries": self._retries,
        }
