"""The polygons of the four suits and the players' markers, within -0.5 to 0.5 each way."""

import math
from itertools import pairwise

from matrio_env.core.scene import Point

_STEPS = 10


def _curve(*corners: Point) -> list[Point]:
    """Points on the Bézier curve that `corners` steer."""

    def at(points: tuple[Point, ...], t: float) -> Point:
        between = tuple((x + (u - x) * t, y + (v - y) * t) for (x, y), (u, v) in pairwise(points))
        return at(between, t) if between else points[0]

    return [at(corners, step / _STEPS) for step in range(_STEPS + 1)]


def _arc(x: float, y: float, radius: float, first: float, last: float, steps: int) -> list[Point]:
    """Clockwise, in degrees from straight up."""
    angles = (math.radians(first + (last - first) * step / steps) for step in range(steps + 1))
    return [(x + radius * math.sin(angle), y - radius * math.cos(angle)) for angle in angles]


def _mirrored(*parts: list[Point]) -> tuple[Point, ...]:
    """A whole outline from its right half."""
    half = [point for part in parts for point in part]
    return (*half, *((-x, y) for x, y in reversed(half)))


_STEM = _curve((0.03, 0.17), (0.04, 0.4), (0.19, 0.5))
OUTLINES: dict[str, tuple[Point, ...]] = {
    "S": _mirrored(
        _curve((0, -0.5), (0.15, -0.26), (0.45, -0.14), (0.45, 0.1)),
        _curve((0.45, 0.1), (0.45, 0.37), (0.13, 0.38), (0.03, 0.17)),
        _STEM,
    ),
    "D": _mirrored(
        _curve((0, -0.5), (0.16, -0.2), (0.4, 0)), _curve((0.4, 0), (0.16, 0.2), (0, 0.5))
    ),
    "C": _mirrored(_arc(0, -0.27, 0.225, 0, 145, 10), _arc(0.26, 0.11, 0.225, -38, 250, 18), _STEM),
    "H": _mirrored(
        _curve((0, -0.25), (0.08, -0.55), (0.48, -0.52), (0.48, -0.19)),
        _curve((0.48, -0.19), (0.48, 0.08), (0.15, 0.22), (0, 0.48)),
    ),
    "star": tuple(
        _arc(0, 0.04, 0.22 if point % 2 else 0.53, 36 * point, 0, 1)[0] for point in range(10)
    ),
    "circle": tuple(_arc(0, 0, 0.47, 0, 360, 48)),
    "square": _mirrored([(0.42, -0.42), (0.42, 0.42)]),
    "shield": _mirrored([(0, -0.55), (0.5, -0.14), (0.33, 0.44)]),
    "rhombus": _mirrored([(0, -0.56), (0.56, 0), (0, 0.56)]),
}
