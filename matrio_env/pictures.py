"""A scene as SVG or as pixels. Neither needs a display or the system's fonts."""

import functools
import html
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from matrio_env.core.art import text_scene
from matrio_env.core.errors import one_of
from matrio_env.core.files import PathLike, replacing, write_whole
from matrio_env.core.game import Game, View
from matrio_env.core.outlines import OUTLINES
from matrio_env.core.record import Array
from matrio_env.core.scene import (
    HEIGHT,
    PAPER,
    WIDTH,
    Box,
    Icon,
    Label,
    Layer,
    Line,
    Point,
    Scene,
    Shape,
)

# Pillow does not smooth edges, so shapes are drawn large and then shrunk.
_OVERSAMPLING = 3
_ANCHORS = {"start": "ls", "middle": "ms", "end": "rs"}
_BASELINE = 0.35  # below the middle of a digit, in font sizes


def _points(points: tuple[Point, ...]) -> str:
    return " ".join(f"{x:.4g},{y:.4g}" for x, y in points)


def _shape_svg(shape: Shape) -> str:
    if isinstance(shape, Line):
        style = f'fill="none" stroke="{shape.colour}" stroke-width="{shape.weight:g}"'
        return f'<polyline points="{_points(shape.points)}" {style}/>'
    if isinstance(shape, Icon):
        place = f"translate({shape.x:.4g} {shape.y:.4g})scale({shape.size:.3g})"
        return f'<use href="#matrio-{shape.name}" transform="{place}" fill="{shape.fill}"/>'
    if isinstance(shape, Label):
        place = f'x="{shape.x:.4g}" y="{shape.y + _BASELINE * shape.size:.4g}"'
        style = f'font-size="{shape.size:.3g}" fill="{shape.colour}" text-anchor="{shape.anchor}"'
        weight = ' font-weight="bold"' * shape.bold
        return f"<text {place} {style}{weight}>{html.escape(shape.text)}</text>"
    place = (
        f'x="{shape.x:.4g}" y="{shape.y:.4g}" width="{shape.width:.4g}" height="{shape.height:.4g}"'
    )
    edge = f' stroke="{shape.edge}" stroke-width="{shape.weight:g}"' if shape.edge else ""
    return f'<rect {place} rx="{shape.radius:g}" fill="{shape.fill or "none"}"{edge}/>'


@functools.lru_cache(4096)
def layer_svg(layer: Layer) -> str:
    return "".join(map(_shape_svg, layer))


@functools.cache
def _svg_head() -> str:
    icons = (
        f'<polygon id="matrio-{name}" points="{_points(each)}"/>' for name, each in OUTLINES.items()
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" '
        f'height="{HEIGHT}" font-family="Helvetica, Arial, sans-serif"><defs>{"".join(icons)}</defs>'
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="{PAPER}"/>'
    )


def svg_of(content: str) -> str:
    return f"{_svg_head()}{content}</svg>"


_font = functools.cache(ImageFont.load_default)


def _paint(canvas: ImageDraw.ImageDraw, shape: Shape) -> None:
    zoom = _OVERSAMPLING
    if isinstance(shape, Line):
        points = [(zoom * x, zoom * y) for x, y in shape.points]
        canvas.line(points, shape.colour, round(zoom * shape.weight), "curve")
    elif isinstance(shape, Icon):
        name, x, y, size, fill = shape
        canvas.polygon(
            [(zoom * (x + size * u), zoom * (y + size * v)) for u, v in OUTLINES[name]], fill
        )
    elif isinstance(shape, Label):
        place = (zoom * shape.x, zoom * (shape.y + _BASELINE * shape.size))
        font, anchor = _font(max(round(zoom * shape.size), 1)), _ANCHORS[shape.anchor]
        boldness = round(zoom * shape.size / 45) * shape.bold
        canvas.text(place, shape.text, shape.colour, font, anchor, stroke_width=boldness)
    else:
        _paint_box(canvas, shape)


def _paint_box(canvas: ImageDraw.ImageDraw, box: Box) -> None:
    # SVG centres an edge on the outline, where Pillow draws it inside.
    zoom, reach = _OVERSAMPLING, box.weight / 2 if box.edge else 0
    corners = (box.x - reach, box.y - reach, box.x + box.width + reach, box.y + box.height + reach)
    left, top, right, bottom = (round(zoom * each) for each in corners)
    outline = (left, top, max(right - 1, left), max(bottom - 1, top))
    canvas.rounded_rectangle(
        outline, zoom * box.radius, box.fill, box.edge, round(zoom * box.weight)
    )


def scene_of(game: Game, view: View) -> Scene:
    return game.draw(view) if game.draw else text_scene(game.as_text(view))


class Picture:
    """A position as one player, or a spectator, sees it. A notebook shows it inline."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    def to_svg(self) -> str:
        return svg_of("".join(map(layer_svg, self._scene.layers)))

    def to_image(self) -> Image.Image:
        image = Image.new("RGB", (_OVERSAMPLING * WIDTH, _OVERSAMPLING * HEIGHT), PAPER)
        canvas = ImageDraw.Draw(image)
        for layer in self._scene.layers:
            for shape in layer:
                _paint(canvas, shape)
        return image.reduce(_OVERSAMPLING)

    def to_array(self) -> Array:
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
