"""A record as one self-contained page, or as a GIF."""

import base64
import gzip
import json
from collections.abc import Callable, Iterator
from importlib import resources
from itertools import groupby
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
from PIL import Image

from matrio_env.baselines.policies.loading import PolicyLike, load_policy
from matrio_env.core.errors import InputError, one_of, whole_number
from matrio_env.core.game import Game, View
from matrio_env.core.scene import Scene
from matrio_env.core.verbs import score
from matrio_env.drawing.art import COLOURS
from matrio_env.drawing.pictures import Picture, layer_svg, palette_for, scene_of, svg_of
from matrio_env.formats.files import PathLike, check_writable, replacing, write_whole
from matrio_env.formats.records import GameRecord
from matrio_env.games import find_game
from matrio_env.viewing.advice import advice
from matrio_env.viewing.story import opening, tell

MAX_GIF_FRAMES = 300
_GIF_MILLISECONDS, _LAST_FRAME_MILLISECONDS = 600, 3000
Progress = Callable[[int, int], None]  # (done, total)


def page_part(name: str) -> str:
    return resources.files("matrio_env.viewing").joinpath("pages", name).read_text(encoding="utf-8")


def save_replay(
    record: GameRecord,
    path: PathLike,
    policy: PolicyLike | None = None,
    seat: int | None = None,
    progress: Progress = lambda done, total: None,
) -> None:
    """Write a .html page or a .gif, seen from `seat` or by a spectator.

    The page holds every player's view. With a `policy`, it shows that policy's opinions too.
    """
    kind = one_of("replay format", Path(path).suffix.lower(), (".html", ".htm", ".gif"))
    game = find_game(record.game)
    seat = None if seat is None else whole_number("seat", seat, 0, game.players - 1)
    check_writable(path)
    if kind != ".gif":
        write_whole(path, _page(record, game, policy, seat, progress))
        return
    if policy is not None:
        raise InputError("A GIF cannot show a policy's opinions. Write a .html page.")
    frames = list(_gif_frames(record, game, seat, progress))
    durations = [_GIF_MILLISECONDS] * (len(frames) - 1) + [_LAST_FRAME_MILLISECONDS]
    with replacing(path) as file:
        frames[0].save(
            file, "gif", save_all=True, append_images=frames[1:], duration=durations, loop=0
        )


def _gif_frames(
    record: GameRecord, game: Game, seat: int | None, progress: Progress
) -> Iterator[Image.Image]:
    """Every position that the viewer can tell from the last, or an even spread of them."""
    scenes = (scene_of(game, game.view(env.raw_states()[0], seat)) for env in record.steps())
    positions = [layers for layers, _ in groupby(scene.layers for scene in scenes)]
    shown = (
        np.linspace(0, len(positions) - 1, min(len(positions), MAX_GIF_FRAMES)).round().astype(int)
    )
    pictures = [Picture(Scene(positions[step])) for step in shown]
    # With one palette, a frame stores only what changed.
    palette = palette_for(each.to_image() for each in pictures[:: -1 - len(pictures) // 8])
    for done, picture in enumerate(pictures):
        progress(done, len(pictures))
        yield picture.to_image().quantize(palette=palette, dither=Image.Dither.NONE)


class _Track:
    """One viewer's film: for each step, the layers that changed and the words."""

    def __init__(self, game: Game, seat: int | None, pieces: dict[str, int]) -> None:
        self._game, self._seat, self._pieces = game, seat, pieces
        self._view: View | None = None
        self._layers: dict[int, object] = {}
        self.changes: list[list[int]] = []  # layer, piece, layer, piece...
        self.words: list[int] = []

    def _piece(self, text: str) -> int:
        return self._pieces.setdefault(text, len(self._pieces))

    def add(self, state: Any, action: str) -> None:
        view, changes = self._game.view(state, self._seat), []
        for index, layer in enumerate(scene_of(self._game, view).layers):
            shown = self._layers.get(index)
            # Most layers come from a cache, and comparing two takes as long as they are.
            if shown is not layer and shown != layer:
                self._layers[index] = layer
                changes += [index, self._piece(layer_svg(layer))]
        words = tell(self._game, self._view, action, view) if self._view else opening(self._game)
        self.changes.append(changes)
        self.words.append(self._piece(words))
        self._view = view


def _page(
    record: GameRecord, game: Game, policy: PolicyLike | None, seat: int | None, progress: Progress
) -> str:
    adviser = None if policy is None else load_policy(policy, record.game, 0)
    pieces: dict[str, int] = {}
    tracks = [_Track(game, viewer, pieces) for viewer in (None, *range(game.players))]
    scores, opinions = [], []
    for step, env in enumerate(record.steps()):
        progress(step, len(record.actions))
        state = env.raw_states()[0]
        for track in tracks:
            track.add(state, "".join(record.actions[step - 1 : step]))
        scores.append([int(score(state, each)) for each in range(game.players)])
        if adviser and step < len(record.actions):
            decision = {"seat": int(state.player), "played": record.actions[step]}
            opinions.append(decision | advice(adviser, env))
    film = {
        "title": game.title,
        "players": record.players or [""] * game.players,
        "colours": COLOURS,
        "policy": adviser and adviser.name,
        "track": 0 if seat is None else seat + 1,
        "tracks": [{"changes": track.changes, "words": track.words} for track in tracks],
        "pieces": list(pieces),
        "scores": scores,
        "opinions": opinions,
    }
    # In base64, no name can end the script that holds it.
    packed = base64.b64encode(
        gzip.compress(json.dumps(film, separators=(",", ":")).encode(), mtime=0)
    )
    return Template(page_part("replay.html")).substitute(
        style=page_part("style.css"),
        script=page_part("common.js") + page_part("replay.js"),
        board=svg_of('<g id="layers"></g>'),
        film=packed.decode(),
    )
