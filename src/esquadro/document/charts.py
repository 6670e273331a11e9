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
    group: int | None = None
    """Marks of one group share their pen, and an entry of the chart's `key`."""


@dataclass(frozen=True)
class Points:
    x: Floats
    y: Floats
    labels: Sequence[Text] = ()
    """Labelled points stand out."""
    counts: Floats | None = None
    """How many observations each point stands for, if any stands for several."""
    rows: Floats | None = None
    """The row of the data that each is, or NaN if it stands for several."""


@dataclass(frozen=True)
class Band:
    x: Floats
    low: Floats
    high: Floats
    label: Text | None = None
    group: int | None = None


@dataclass(frozen=True)
class Estimated:
    """Estimates side by side, each with its interval, and perhaps letters above it."""

    x: Floats
    y: Floats
    low: Floats
    high: Floats
    letters: Sequence[str] = ()
    group: int = 0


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


@dataclass(frozen=True)
class PathDiagram:
    causes: Sequence[Text]
    direct: Floats
    correlations: Floats
    response: Text
    residual: float


Mark = PathDiagram | Line | Points | Estimated | Intervals | Band | Rule | Heatmap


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
    falls_x: bool = False
    """Whether x runs from large to small."""
    x_names: Sequence[Text] = ()
    """Of the places 0, 1, 2 and so on, where x is no quantity."""
    key: Sequence[Text] = ()
    """What each group is."""
    is_for_print: bool = False
    """Whether it stands with no title or caption, which the paper that takes it will give."""
