"""A scene as SVG."""

import functools
import html

from matrio_env.core.scene import (
    HEIGHT,
    PAPER,
    WIDTH,
    Icon,
    Label,
    Layer,
    Line,
    Point,
    Shape,
)
from matrio_env.drawing.outlines import OUTLINES

BASELINE = 0.35  # below the middle of a digit, in font sizes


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
        place = f'x="{shape.x:.4g}" y="{shape.y + BASELINE * shape.size:.4g}"'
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


def svg_of(content: str) -> str:
    return f"{_svg_head()}{content}</svg>"
