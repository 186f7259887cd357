"""All that the replay page shows of a record: each viewer's pictures and words, and opinions."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from matrio_env.baselines.policies.base import Policy
from matrio_env.compiler.bits import has
from matrio_env.core.game import Game, View, status_line
from matrio_env.core.verbs import score
from matrio_env.drawing.art import COLOURS
from matrio_env.drawing.pictures import panes_of, scene_of
from matrio_env.drawing.svg import layer_svg
from matrio_env.envs.aec import GameEnv
from matrio_env.formats.narration import aftermath, is_mid_move, opening, tell, winners_in
from matrio_env.formats.records import GameRecord
from matrio_env.games import find_game
from matrio_env.viewing.advice import advice


class _Track:
    """One viewer's frames: for each step, the layers that changed and the words."""

    def __init__(self, game: Game, seat: int | None, pieces: dict[str, int]) -> None:
        self._game, self.seat, self._pieces = game, seat, pieces
        self._layers: dict[int, object] = {}
        self.view: View = {}
        self.changes: list[list[int]] = []  # layer, piece, layer, piece...
        self.words: list[int] = []
        # These are by step.
        self.captions: dict[int, int] = {}  # where there are no words, since a move is half made
        self.replies: dict[int, int] = {}
        self.landmarks: dict[str, list[int]] = {name: [] for name in game.telling.landmarks}

    def _piece(self, text: str) -> int:
        return self._pieces.setdefault(text, len(self._pieces))

    def add(self, state: Any, action: str, then: str, reply: str, *, skips_unseen: bool) -> bool:
        """Whether this became a step. Even the number of another's secret picks is a secret."""
        game, view, changes = self._game, self._game.view(state, self.seat), []
        for index, layer in enumerate(scene_of(game, view).layers):
            shown = self._layers.get(index)
            # Most layers come from a cache, and comparing two takes as long as they are.
            if shown is not layer and shown != layer:
                self._layers[index] = layer
                changes += [index, self._piece(layer_svg(layer))]
        before, self.view = self.view, view
        words = tell(game, before, action, view, then) if before else opening(game)
        step, is_told = len(self.words), not before or self.seat in (None, before["to_move"])
        if skips_unseen and not (changes or words or is_told):
            return False
        if is_told and not words:
            pick = game.telling.wording(before, action)
            self.captions[step] = self._piece(f"player_{before['to_move']} chooses: {pick}.")
        elif changes and not words:
            self.captions[step] = self._piece(f"{status_line(view)}.")
        # A player's reasoning gives its cards away.
        if reply and is_told:
            self.replies[step] = self._piece(reply)
        for name, phrase in game.telling.landmarks.items():
            self.landmarks[name] += [step] * (phrase in words)
        self.changes.append(changes)
        self.words.append(self._piece(words))
        return True

    def to_dict(self) -> dict[str, Any]:
        panes = panes_of(scene_of(self._game, self.view))
        kept = "seat", "changes", "words", "captions", "replies", "landmarks"
        return {name: getattr(self, name) for name in kept} | {"panes": panes}


def _replies_by_pick(record: GameRecord) -> dict[int, str]:
    replies: dict[int, str] = {}
    for chat in record.chats:
        reasons = (f"\n\n[Refused: {reason}]" for reason in chat.refusals)
        text = "\n\n".join(map("".join, zip_longest(chat.replies, reasons, fillvalue="")))
        picks = range(chat.step, min(chat.step + max(chat.picks, 1), len(record.actions) + 1))
        replies |= dict.fromkeys(picks[-len(record.actions) - 1 :], text)
    return replies


def _opinion(adviser: Policy, env: GameEnv, action: int, tracks: list[_Track]) -> dict[str, Any]:
    """Its `wordings` are the spectator's, if there is one, then the mover's."""
    seat, wording = tracks[0].view["to_move"], env.variant.game.telling.wording
    found = advice(adviser, env, action)
    wordings = [
        [wording(track.view, name) for name, _ in found["actions"]]
        for track in tracks
        if track.seat in (None, seat)
    ]
    played = {"seat": seat, "played": env.action_name(action), "mid_move": is_mid_move(env)}
    return found | played | {"wordings": wordings}


def _win_probabilities(
    game: Game, opinions: dict[int, Any], scores: list[Any], end: View
) -> list[Any] | None:
    """By step and seat: its probability of winning, as of its latest decision."""
    valued = {step: each for step, each in opinions.items() if each["winning"] is not None}
    if not valued:
        return None
    latest, by_step = dict[int, float](), []
    for step, row in enumerate(scores):
        if step in valued:
            latest[valued[step]["seat"]] = valued[step]["winning"]
        by_step.append([0 if row[seat] is None else latest.get(seat) for seat in range(len(row))])
    if end["to_move"] is None:
        winners = winners_in(game, end)
        by_step[-1] = [(seat in winners) / len(winners) for seat in range(game.players)]
    return by_step


def frames_of(
    record: GameRecord,
    adviser: Policy | None,
    seat: int | None,
    progress: Callable[[int, int], None],
) -> dict[str, Any]:
    """Every viewer's track; or only what `seat` saw, with opinions of its own picks alone."""
    game, pieces = find_game(record.game), dict[str, int]()
    seats = range(game.players)
    tracks = [_Track(game, each, pieces) for each in ((None, *seats) if seat is None else [seat])]
    scores, opinions, then = list[Any](), dict[int, Any](), ""
    replies = _replies_by_pick(record)
    for pick, env in enumerate(record.steps()):
        progress(pick, len(record.actions))
        state, last = env.raw_states()[0], "".join(record.actions[pick - 1 : pick])
        told = last, then, replies.get(pick - 1, "") if pick else ""
        if all(track.add(state, *told, skips_unseen=seat is not None) for track in tracks):
            scores.append([None if has(state.out, s) else int(score(state, s)) for s in seats])
        action = game.actions.find("".join(record.actions[pick : pick + 1]))
        # `steps` refuses an illegal action, once it is asked to go on.
        if action is not None and action in env.legal_actions():
            then = aftermath(env, action)
            # A policy that was shown another's turn could carry it over into this seat's.
            if adviser and seat in (None, tracks[0].view["to_move"]):
                opinions[len(scores) - 1] = _opinion(adviser, env, action, tracks)
    return {
        "title": game.title,
        "players": record.players or [""] * game.players,
        "colours": COLOURS,
        "policy": adviser and adviser.name,
        "tracks": [track.to_dict() for track in tracks],
        "pieces": list(pieces),
        "score_name": game.telling.score,
        "scores": scores,
        "longest": game.max_picks and game.max_picks(env.options),
        "is_over": tracks[0].view["to_move"] is None,
        "opinions": [opinions.get(step) for step in range(len(scores) - 1)],
        "win_probabilities": _win_probabilities(game, opinions, scores, tracks[0].view),
    }
