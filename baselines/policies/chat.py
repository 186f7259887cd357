"""A language model as a policy: any function of messages, or an OpenAI-compatible server."""

import functools
import os
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from matrio_env.baselines.policies.base import Policy
from matrio_env.baselines.policies.opinions import Opinion
from matrio_env.baselines.policies.turns import Turns
from matrio_env.core import engine
from matrio_env.core.errors import InputError, brief, import_extra, real_number, whole_number
from matrio_env.formats.documents import digest
from matrio_env.formats.prompts import TRIES, prompt_of, read_reply, retry_prompt
from matrio_env.formats.records import Chat
from matrio_env.formats.typed.moves import Picks, forced_move
from matrio_env.games import find_game
from matrio_env.games.variant import Variant

__all__ = ["ChatPolicy", "NoReplyError"]

Messages = list[dict[str, str]]
_MOST_PLANS = 4096


class NoReplyError(InputError):
    """A model could not be reached. That says nothing of its play, so it never loses by it."""


class _CutOff(str):
    """A reply that ran into the limit on tokens."""


@dataclass(frozen=True)
class _Plan:
    picks: Picks  # none if every reply was refused
    chat: Chat | None = None


class ChatPolicy(Policy):
    """`reply(messages)` is asked once for each move that is not forced, and again if it errs.

    It is called from up to `concurrency` threads at once.
    """

    def __init__(
        self,
        game: str,
        seed: int | None = None,
        *,
        reply: Callable[[Messages], str],
        concurrency: int = 8,
    ) -> None:
        if not callable(reply):
            raise InputError(f"reply must be a function of the messages, not {brief(reply)}.")
        super().__init__(game, seed, getattr(reply, "__name__", "chat"))
        self._reply, self._concurrency = reply, whole_number("concurrency", concurrency, 1, 1024)
        # An outage loses the deals in progress, so there are just enough to fill the threads.
        self.deals_at_once = -(-self._concurrency // find_game(game).players)
        # Picks that are paid for and not yet made, by the seat's random stream and its view.
        self._plans = OrderedDict[str, _Plan]()

    @property
    def settings(self) -> dict[str, Any]:
        if isinstance(self._reply, _Server):
            return {"model": self._reply.model, "url": self._reply.url, **self._reply.sampling}
        named = self._reply if hasattr(self._reply, "__name__") else type(self._reply)
        return {"function": f"{getattr(named, '__module__', None)}:{named.__name__}"}

    def choose(self, turns: Turns) -> list[int]:
        states, keys = self._planned(turns)
        plans = [self._plans[key] for key in keys]
        failed = next((plan.chat for plan in plans if not plan.picks), None)
        # After a failure the arena asks about each game alone, and the plans must last until then.
        for row, plan in enumerate(plans if failed is None or len(turns) == 1 else ()):
            self._plans.pop(keys[row], None)
            if plan.chat:
                turns.chats[row] = plan.chat
        if failed:
            raise InputError(f"Both replies were refused. {' Then: '.join(failed.refusals)}")
        turns.uniform()  # moves each stream on, so that no later decision has the same key
        for row, plan in enumerate(plans):
            if plan.picks[1:]:
                engine.advance_one(states[row : row + 1], plan.picks[0])
                self._plans[_key_of(turns, states, row)] = _Plan(plan.picks[1:])
        return [plan.picks[0] for plan in plans]

    def weigh(self, turns: Turns) -> Opinion:
        """One sample, which `choose` then plays without asking again."""
        plans = [self._plans[key] for key in self._planned(turns)[1]]
        actions = [plan.picks[0] for plan in plans if plan.picks]
        sample = Opinion.certain(
            actions if len(actions) == len(turns) else self.choose(turns), turns
        )
        return replace(sample, exact=False)

    def _planned(self, turns: Turns) -> tuple[np.ndarray, list[str]]:
        """A world for each decision, and the key under which it now has a plan."""
        states = turns.imagine(1, seed=0).raw_states()
        keys = [_key_of(turns, states, row) for row in range(len(turns))]
        while len(self._plans) > _MOST_PLANS + len(keys):
            self._plans.popitem(last=False)

        def plan(key: str, row: int) -> None:
            self._plans[key] = self._plan(turns.variant, states[row : row + 1])

        missing = {key: row for row, key in enumerate(keys) if key not in self._plans}
        pool = ThreadPoolExecutor(self._concurrency)
        try:
            is_inline = len(missing) == 1 or self._concurrency == 1
            list((map if is_inline else pool.map)(plan, missing, missing.values()))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return states, keys

    def _plan(self, variant: Variant, states: np.ndarray) -> _Plan:
        if picks := forced_move(variant.game, states):
            return _Plan(picks)
        prompt, replies, refusals = prompt_of(variant, states), list[str](), list[str]()
        messages = [{"role": "user", "content": prompt}]
        while not picks and len(replies) < TRIES:
            replies.append(str(reply := self._ask(messages)))
            try:
                if isinstance(reply, _CutOff):
                    raise InputError("The reply was cut off at the limit on tokens.")
                picks = read_reply(variant.game, states, reply)
            except InputError as refusal:
                refusals.append(str(refusal))
                messages.append({"role": "assistant", "content": replies[-1] or "(empty)"})
                messages.append({"role": "user", "content": retry_prompt(refusals[-1])})
        return _Plan(picks, Chat(0, len(picks), prompt, replies, refusals))

    def _ask(self, messages: Messages) -> str:
        try:
            reply = self._reply([dict(message) for message in messages])
        except NoReplyError:
            raise
        except Exception as error:
            raise NoReplyError(f"Its function raised {type(error).__name__}: {error}") from error
        if not isinstance(reply, str | None):
            raise NoReplyError(f"Its function must return a str, not {brief(reply)}.")
        return "" if reply is None else reply


def _key_of(turns: Turns, states: np.ndarray, row: int) -> str:
    view = turns.variant.game.view(states[row], int(turns.player[row]))
    return digest(int(turns.generators["rng"][row]), turns.variant, view)


@dataclass(frozen=True)
class _Server:
    """It reads the key at each call, so that no copy of the policy holds it."""

    model: str
    url: str
    key_variable: str
    timeout: float
    retries: int
    sampling: dict[str, Any]

    def __call__(self, messages: Messages) -> str:
        key = os.environ.get(self.key_variable, "").strip()

        def without_key(text: str) -> str:
            # A stand-in key, such as "x", is no secret and may be part of a move.
            return text.replace(key, "[key]") if len(key) >= 8 else text

        client = _client(self.url, key or "none", self.timeout, self.retries)
        try:
            answer = client.chat.completions.create(
                model=self.model, messages=messages, **self.sampling
            )
            choice = answer.choices[0]
            text = without_key(choice.message.content or "")
        except Exception as error:
            cause = without_key(f"{type(error).__name__}: {error}")[:500]
            raise NoReplyError(f"The server at {self.url} failed with {cause}") from None
        return _CutOff(text) if choice.finish_reason == "length" else text


@functools.lru_cache(16)
def _client(url: str, key: str, timeout: float, retries: int) -> Any:
    """It backs off and retries after a timeout, a rate limit or a server's error."""
    openai = import_extra("openai", "chat")
    return openai.OpenAI(base_url=url, api_key=key, timeout=timeout, max_retries=retries)


def served(
    model: str,
    game: str,
    seed: int | None = None,
    *,
    url: str = "",
    key_variable: str = "OPENAI_API_KEY",
    temperature: float | None = None,
    max_tokens: int | None = None,
    timeout: float = 600,
    retries: int = 5,
    concurrency: int = 8,
) -> ChatPolicy:
    """What `chat:MODEL,url=...` loads."""
    import_extra("openai", "chat")
    parts = urlsplit(str(url))
    if not model or parts.scheme not in ("http", "https") or not parts.netloc:
        raise InputError("Name a model and its server: chat:MODEL,url=http://127.0.0.1:8080/v1")
    if "@" in parts.netloc or parts.query:
        raise InputError(f"Results record the url, so it can hold no key. Set {key_variable}.")
    sampling: dict[str, Any] = {}
    if temperature is not None:
        sampling["temperature"] = real_number("temperature", temperature, 0, 2)
    if max_tokens is not None:
        sampling["max_tokens"] = whole_number("max_tokens", max_tokens, 1, 10**7)
    limits = real_number("timeout", timeout, 0.001, 10**5), whole_number("retries", retries, 0, 100)
    server = _Server(model, url, str(key_variable), *limits, sampling)
    return ChatPolicy(game, seed, reply=server, concurrency=concurrency)
