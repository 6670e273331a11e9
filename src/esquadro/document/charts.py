"""What a picture shows, apart from how it is drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

from esquadro.arrays import Floats
from esquadro.message import Message

Text = Message | str


@dataclass(frozen=True)
class Line:
    x: Floats
    y: Floats
    label: Text | None = None
    """Written at the line's end."""
    faint: bool = False
    trend: bool = False
    """Whether it only guides the eye through points."""


@dataclass(frozen=True)
class Points:
    x: Floats
    y: Floats
    labels: Sequence[Text] = ()
    """Labelled points stand out."""
    counts: Floats | None = None
    """How many observations each point stands for, if any stands for several."""


@dataclass(frozen=True)
class Band:
    x: Floats
    low: Floats
    high: Floats
    label: Text | None = None


@dataclass(frozen=True)
class Rule:
    """A reference line across the chart."""

    value: float
    label: Text | None = None
    vertical: bool = False


@dataclass(frozen=True)
class Heatmap:
    values: Floats
    rows: Sequence[Text]
    columns: Sequence[Text]
    signed: bool
    """Whether the values run from -1 to 1, rather than from 0."""


@dataclass(frozen=True)
class Intervals:
    """Estimates one above another, the first at the bottom, each with a bar across."""

    values: Floats
    low: Floats
    high: Floats
    labels: Sequence[Text] = ()


Mark = Line | Points | Intervals | Band | Rule | Heatmap


@dataclass(frozen=True)
class Chart:
    title: Message
    caption: Message
    """How to read it, and what good looks like."""
    marks: Sequence[Mark]
    x_label: Text = ""
    y_label: Text = ""
    log_x: bool = False
    log_y: bool = False
