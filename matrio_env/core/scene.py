"""A picture as plain shapes. Each game draws a Scene; SVG and pixels are both made from it."""

from dataclasses import dataclass, field
from typing import NamedTuple

# Multiples of 16, as video encoders want.
WIDTH, HEIGHT = 960, 640
PAPER, WHITE, INK, FAINT, RULE = "#fbfaf7", "#ffffff", "#22252b", "#6b7078", "#d5d2ca"

Point = tuple[float, float]


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: str | None = None
    edge: str | None = None
    weight: float = 1
    radius: float = 5


class Line(NamedTuple):
    points: tuple[Point, ...]
    colour: str = INK
    weight: float = 2


class Icon(NamedTuple):
    """One of `outlines.OUTLINES`, centred on (x, y) and `size` across."""

    name: str
    x: float
    y: float
    size: float
    fill: str = INK


class Label(NamedTuple):
    """ASCII text, since that is all that the built-in font has. `y` is its middle."""

    text: str
    x: float
    y: float
    size: float = 15
    colour: str = INK
    anchor: str = "middle"  # or start, or end
    bold: bool = False


Shape = Box | Line | Icon | Label
Layer = tuple[Shape, ...]


@dataclass
class Scene:
    layers: list[Layer] = field(default_factory=list)
    """Back to front. A replay stores only those that change, so keep their number and order."""
    targets: list[tuple[str, Box]] = field(default_factory=list)
    """Where a click means an action, by name, if that action is legal."""
    remarks: list[tuple[str, Box]] = field(default_factory=list)
    """Where a click means no action, each with the reason to give. Targets lie on top."""
    panes: list[Box] = field(default_factory=list)
    """The parts that a narrow screen shows one under another. By default it shows the whole."""

    def add(self, *shapes: Shape) -> None:
        self.layers.append(shapes)
