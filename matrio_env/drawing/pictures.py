"""A position's picture, in each form that it can be shown or saved in."""

from pathlib import Path

import numpy as np
from PIL import Image

from matrio_env.core.errors import one_of
from matrio_env.core.files import PathLike, replacing, write_whole
from matrio_env.core.game import Game, View
from matrio_env.core.scene import (
    HEIGHT,
    WIDTH,
    Box,
    Scene,
)
from matrio_env.drawing.art import text_scene
from matrio_env.drawing.pixels import image_of
from matrio_env.drawing.svg import layer_svg, svg_of


def panes_of(scene: Scene) -> list[tuple[float, ...]]:
    return [pane[:4] for pane in scene.panes or [Box(0, 0, WIDTH, HEIGHT)]]


def scene_of(game: Game, view: View) -> Scene:
    return game.draw(view) if game.draw else text_scene(game.as_text(view))


class Picture:
    """A position as one player, or a spectator, sees it. A notebook shows it inline."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    def to_svg(self) -> str:
        return svg_of("".join(map(layer_svg, self._scene.layers)))

    def to_image(self) -> Image.Image:
        return image_of(self._scene)

    def to_array(self) -> np.ndarray:
        """(height, width, 3) uint8."""
        return np.array(self.to_image())

    def save(self, path: PathLike) -> None:
        """As .svg or .png."""
        if one_of("picture format", Path(path).suffix.lower(), (".svg", ".png")) == ".svg":
            write_whole(path, self.to_svg())
            return
        with replacing(path) as file:
            self.to_image().save(file, "png", optimize=True)

    def _repr_svg_(self) -> str:
        return self.to_svg()
