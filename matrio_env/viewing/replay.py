"""A record as one self-contained page, or as a GIF."""

import base64
import gzip
import json
from collections.abc import Callable, Iterator
from importlib import resources
from itertools import groupby
from pathlib import Path
from string import Template

import numpy as np
from PIL import Image

from matrio_env.baselines.policies.loading import PolicyLike, load_policy
from matrio_env.core.errors import InputError, one_of, whole_number
from matrio_env.core.files import PathLike, check_writable, replacing, write_whole
from matrio_env.core.game import Game
from matrio_env.core.scene import Scene
from matrio_env.drawing.pictures import Picture, scene_of
from matrio_env.drawing.pixels import palette_for
from matrio_env.drawing.svg import svg_of
from matrio_env.formats.records import GameRecord
from matrio_env.games import find_game
from matrio_env.viewing.frames import frames_of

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
    """Write a .html page or a .gif. With a `seat`, it holds only what that player saw.

    A spectator's page holds every view. With a `policy`, a page shows that policy's opinions too.
    """
    kind = one_of("replay format", Path(path).suffix.lower(), (".html", ".htm", ".gif"))
    game = find_game(record.game)
    seat = None if seat is None else whole_number("seat", seat, 0, game.players - 1)
    check_writable(path)
    if kind != ".gif":
        write_whole(path, page_of(record, policy, seat, progress))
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


def page_of(
    record: GameRecord,
    policy: PolicyLike | None = None,
    seat: int | None = None,
    progress: Progress = lambda done, total: None,
    *,
    opens_on: int | None = None,
) -> str:
    """`opens_on` is the seat whose view a spectator's page shows first."""
    adviser = None if policy is None else load_policy(policy, record.game, 0)
    frames = frames_of(record, adviser, seat, progress)
    frames["track"] = 0 if opens_on is None else opens_on + 1
    # In base64, no name can end the script that holds it.
    packed = base64.b64encode(
        gzip.compress(json.dumps(frames, separators=(",", ":")).encode(), mtime=0)
    )
    return Template(page_part("replay.html")).substitute(
        style=page_part("style.css"),
        script="".join(map(page_part, ("common.js", "chart.js", "replay.js"))),
        board=svg_of('<g id="layers"></g>'),
        frames=packed.decode(),
    )
