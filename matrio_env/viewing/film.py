"""All that the replay page shows of a record: each viewer's pictures and words, and opinions."""

from collections.abc import Callable
from typing import Any

from matrio_env.aec import GameEnv
from matrio_env.baselines.policies.base import Policy
from matrio_env.compiler.bits import has
from matrio_env.core.game import Game, View
from matrio_env.core.verbs import score
from matrio_env.drawing.art import COLOURS
from matrio_env.drawing.pictures import panes_of, scene_of
from matrio_env.drawing.svg import layer_svg
from matrio_env.formats.records import GameRecord
from matrio_env.games import find_game
from matrio_env.viewing.advice import advice
from matrio_env.viewing.story import aftermath, is_mid_move, opening, tell, winners_in


class _Track:
    """One viewer's film: for each step, the layers that changed and the words."""

    def __init__(self, game: Game, seat: int | None, pieces: dict[str, int]) -> None:
        self._game, self._seat, self._pieces = game, seat, pieces
        self._layers: dict[int, object] = {}
        self.view: View = {}
        self.changes: list[list[int]] = []  # layer, piece, layer, piece...
        self.words: list[int] = []

    def _piece(self, text: str) -> int:
        return self._pieces.setdefault(text, len(self._pieces))

    def add(self, state: Any, action: str, then: str) -> None:
        game, view, changes = self._game, self._game.view(state, self._seat), []
        for index, layer in enumerate(scene_of(game, view).layers):
            shown = self._layers.get(index)
            # Most layers come from a cache, and comparing two takes as long as they are.
            if shown is not layer and shown != layer:
                self._layers[index] = layer
                changes += [index, self._piece(layer_svg(layer))]
        words = tell(game, self.view, action, view, then) if self.view else opening(game)
        self.changes.append(changes)
        self.words.append(self._piece(words))
        self.view = view

    def to_dict(self) -> dict[str, Any]:
        panes = panes_of(scene_of(self._game, self.view))
        return {"changes": self.changes, "words": self.words, "panes": panes}


def _opinion(adviser: Policy, env: GameEnv, action: int, tracks: list[_Track]) -> dict[str, Any]:
    """Its `wordings` are the spectator's, then the mover's."""
    seat, wording = tracks[0].view["to_move"], env.variant.game.telling.wording
    found = advice(adviser, env, action)
    wordings = [
        [wording(track.view, name) for name, _ in found["actions"]]
        for track in (tracks[0], tracks[seat + 1])
    ]
    played = {"seat": seat, "played": env.action_name(action), "mid_move": is_mid_move(env)}
    return found | played | {"wordings": wordings}


def _chances(game: Game, opinions: list[Any], scores: list[Any], end: View) -> list[Any] | None:
    """By step and seat: its chance of winning, as of its latest decision."""
    if all(opinion["winning"] is None for opinion in opinions):
        return None
    latest, chances = dict[int, float](), []
    for step, row in enumerate(scores):
        if step < len(opinions) and opinions[step]["winning"] is not None:
            latest[opinions[step]["seat"]] = opinions[step]["winning"]
        chances.append([0 if row[seat] is None else latest.get(seat) for seat in range(len(row))])
    if end["to_move"] is None:
        winners = winners_in(game, end)
        chances[-1] = [(seat in winners) / len(winners) for seat in range(game.players)]
    return chances


def film_of(
    record: GameRecord, adviser: Policy | None, progress: Callable[[int, int], None]
) -> dict[str, Any]:
    game, pieces = find_game(record.game), dict[str, int]()
    seats = range(game.players)
    tracks = [_Track(game, viewer, pieces) for viewer in (None, *seats)]
    scores, opinions, then = [], [], ""
    for step, env in enumerate(record.steps()):
        progress(step, len(record.actions))
        state = env.raw_states()[0]
        for track in tracks:
            track.add(state, "".join(record.actions[step - 1 : step]), then)
        scores.append([None if has(state.out, s) else int(score(state, s)) for s in seats])
        action = game.actions.find("".join(record.actions[step : step + 1]))
        # `steps` refuses an illegal action, once it is asked to go on.
        if action is not None and action in env.legal_actions():
            then = aftermath(env, action)
            opinions += [_opinion(adviser, env, action, tracks)] if adviser else []
    return {
        "title": game.title,
        "players": record.players or [""] * game.players,
        "colours": COLOURS,
        "policy": adviser and adviser.name,
        "tracks": [track.to_dict() for track in tracks],
        "pieces": list(pieces),
        "score_name": game.telling.score,
        "scores": scores,
        "opinions": opinions,
        "chances": _chances(game, opinions, scores, tracks[0].view),
    }
