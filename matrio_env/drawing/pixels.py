"""A scene as pixels. It needs neither a display nor the system's fonts."""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from matrio_env.core.scene import (
    HEIGHT,
    PAPER,
    WIDTH,
    Box,
    Icon,
    Label,
    Line,
    Point,
    Scene,
    Shape,
)
from matrio_env.drawing.outlines import OUTLINES
from matrio_env.drawing.svg import BASELINE

# Pillow does not smooth edges, so shapes are drawn large and then shrunk.
_OVERSAMPLING = 3
_ANCHORS = {"start": "ls", "middle": "ms", "end": "rs"}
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
        style, x, y = _label_style(shape), shape.x, shape.y + BASELINE * shape.size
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
        start = place(shape.x, shape.y + BASELINE * shape.size)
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


def image_of(scene: Scene) -> Image.Image:
    image = Image.new("RGB", (WIDTH, HEIGHT), PAPER)
    for layer in scene.layers:
        for shape in layer:
            for stencil in _stencils(shape):
                image.paste(*stencil)
    return image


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
