"""A scene as SVG or as pixels. Neither needs a display or the system's fonts."""

import functools
import html
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from matrio_env.compiler.record import Array
from matrio_env.core.errors import one_of
from matrio_env.core.game import Game, View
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
from matrio_env.drawing.art import text_scene
from matrio_env.drawing.outlines import OUTLINES
from matrio_env.formats.files import PathLike, replacing, write_whole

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
        f'height="{HEIGHT}" font-family="Helvetica, Arial, sans-serif">'
        f"<defs>{''.join(icons)}</defs>"
        f'<rect width="{WIDTH}" height="{HEIGHT}" fill="{PAPER}"/>'
    )


def panes_of(scene: Scene) -> list[tuple[float, ...]]:
    return [pane[:4] for pane in scene.panes or [Box(0, 0, WIDTH, HEIGHT)]]


def svg_of(content: str) -> str:
    return f"{_svg_head()}{content}</svg>"


_font = functools.cache(ImageFont.load_default)


def _label_style(label: Label) -> dict[str, Any]:
    size = _OVERSAMPLING * label.size
    return {
        "font": _font(max(round(size), 1)),
        "anchor": _ANCHORS[label.anchor],
        "stroke_width": round(size / 50) * label.bold,
    }


def _outline(shape: Line | Icon) -> tuple[Point, ...]:
    if isinstance(shape, Line):
        return shape.points
    name, x, y, size, _ = shape
    return tuple((x + size * u, y + size * v) for u, v in OUTLINES[name])


def bounds(shape: Shape) -> tuple[float, float, float, float]:
    """The left, top, right and bottom of a shape's ink."""
    if isinstance(shape, Box):
        # SVG centres an edge on the outline.
        (x, y, width, height), reach = shape[:4], shape.weight / 2 if shape.edge else 0
        return x - reach, y - reach, x + width + reach, y + height + reach
    if isinstance(shape, Label):
        style, x, y = _label_style(shape), shape.x, shape.y + _BASELINE * shape.size
        ink = style.pop("font").getbbox(shape.text, **style)
        left, top, right, bottom = (each / _OVERSAMPLING for each in ink)
        return x + left, y + top, x + right, y + bottom
    xs, ys = zip(*_outline(shape), strict=True)
    reach = shape.weight / 2 if isinstance(shape, Line) else 0
    return min(xs) - reach, min(ys) - reach, max(xs) + reach, max(ys) + reach


def _coats(shape: Shape) -> Iterator[tuple[str, bool]]:
    """Each colour of a shape, and whether it is a box's edge."""
    if not isinstance(shape, Box):
        yield shape.fill if isinstance(shape, Icon) else shape.colour, False
        return
    yield from ((coat, bool(index)) for index, coat in enumerate((shape.fill, shape.edge)) if coat)


def _cut(stencil: Image.Image, shape: Shape, origin: Point, *, is_edge: bool) -> None:
    canvas, zoom = ImageDraw.Draw(stencil), _OVERSAMPLING

    def place(x: float, y: float) -> Point:
        return zoom * (x - origin[0]), zoom * (y - origin[1])

    if isinstance(shape, Label):
        start = place(shape.x, shape.y + _BASELINE * shape.size)
        canvas.text(start, shape.text, 255, **_label_style(shape))
    elif isinstance(shape, Icon):
        canvas.polygon([place(*point) for point in _outline(shape)], 255)
    elif isinstance(shape, Line):
        points = [place(*point) for point in shape.points]
        canvas.line(points, 255, round(zoom * shape.weight), "curve")
    else:
        ink = bounds(shape if is_edge else shape._replace(edge=None))
        left, top, right, bottom = map(round, (*place(*ink[:2]), *place(*ink[2:])))
        corners = (left, top, max(right - 1, left), max(bottom - 1, top))
        style = (None, 255, round(zoom * shape.weight)) if is_edge else (255, None, 0)
        canvas.rounded_rectangle(corners, zoom * shape.radius, *style)


@functools.lru_cache(2048)
def _stencils(shape: Shape) -> list[tuple[str, tuple[int, int], Image.Image]]:
    """Colour, place and mask. Most shapes recur in the next frame, which only pastes them."""
    left, top, right, bottom = bounds(shape)
    x, y, stencils = math.floor(left) - 1, math.floor(top) - 1, []
    size = (_OVERSAMPLING * math.ceil(right + 1 - x), _OVERSAMPLING * math.ceil(bottom + 1 - y))
    for colour, is_edge in _coats(shape):
        stencil = Image.new("L", size)
        _cut(stencil, shape, (x, y), is_edge=is_edge)
        stencils.append((colour, (x, y), stencil.reduce(_OVERSAMPLING)))
    return stencils


def palette_for(images: Iterable[Image.Image]) -> Image.Image:
    """The commonest distinct colours, for `Image.quantize`. Its own choice tints flat areas."""
    counts: Counter[Any] = Counter()
    for image in images:
        counts.update({colour: n for n, colour in image.getcolors(WIDTH * HEIGHT) or ()})
    kept = np.empty((0, 3), int)
    for colour, pixels in counts.most_common():
        # Rare colours are the smoothing of edges, and need not be so exact.
        gap = 4 if pixels > 2000 else 12
        if len(kept) < 255 and (np.abs(kept - colour).max(axis=1) >= gap).all():
            kept = np.vstack([kept, colour])
    palette = Image.new("P", (1, 1))
    palette.putpalette(kept.ravel().tolist())
    return palette


def scene_of(game: Game, view: View) -> Scene:
    return game.draw(view) if game.draw else text_scene(game.as_text(view))


class Picture:
    """A position as one player, or a spectator, sees it. A notebook shows it inline."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene

    def to_svg(self) -> str:
        return svg_of("".join(map(layer_svg, self._scene.layers)))

    def to_image(self) -> Image.Image:
        image = Image.new("RGB", (WIDTH, HEIGHT), PAPER)
        for layer in self._scene.layers:
            for shape in layer:
                for stencil in _stencils(shape):
                    image.paste(*stencil)
        return image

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
