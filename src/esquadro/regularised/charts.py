"""The pictures that penalised fits share."""

from collections.abc import Sequence

import numpy as np

from esquadro.arrays import Floats
from esquadro.document.charts import Band, Chart, Line, Mark, Rule, Text
from esquadro.message import Message
from esquadro.validation.errors import Validation

MOST_DRAWN = 100
_MOST_LABELLED = 20


def error_chart(
    validation: Validation, x: Floats, x_label: Text, used: float, log_x: bool
) -> Chart:
    mean = validation.mean
    marks: list[Mark] = [
        Band(x, mean - validation.std_error, mean + validation.std_error),
        Line(x, mean),
    ]
    if used or not log_x:
        marks.append(Rule(used, Message("used"), vertical=True))
    caption = Message(
        "The mean squared error on the folds left out, give or take one standard error. Where the "
        "curve is level, the choice matters little."
    )
    title = Message("Error of cross-validation")
    return Chart(title, caption, marks, x_label, Message("Mean squared error"), log_x)


def path_lines(
    x: Floats, values: Floats, labels: Sequence[str], most: int = _MOST_LABELLED
) -> list[Mark]:
    """A line for each row of values. The largest have labels and colours, in the terms' order."""
    largest = np.argsort(-np.abs(values).max(axis=1), kind="stable")
    rest = [Line(x, values[j], faint=True) for j in largest[most:MOST_DRAWN]]
    return [*rest, *(Line(x, values[j], labels[j]) for j in sorted(largest[:most]))]
