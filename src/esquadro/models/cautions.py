"""What must be said of some predictions."""

from collections.abc import Callable, Iterator

import polars as pl

from esquadro.message import Message
from esquadro.models.predictions import Predictions


def with_cautions(
    predictions: Predictions, response: str, remark: Callable[[Message], None]
) -> Iterator[pl.DataFrame]:
    """Pass predictions on, and then say how many are missing, arbitrary or extrapolated."""
    missing = arbitrary = outside = new = 0
    for frame in predictions:
        missing += frame["predicted"].null_count()
        arbitrary += int((~frame["estimable"]).sum()) if "estimable" in frame else 0
        outside += int(frame["outside"].sum()) if "outside" in frame else 0
        new += int(frame["new_group"].sum()) if "new_group" in frame else 0
        yield frame
    if missing:
        remark(
            Message("Rows with no prediction, for a gap in a predictor: {rows:,}.", rows=missing)
        )
    if new:
        text = (
            "Rows of a group that the fit never saw, predicted as of an average one (column "
            '"new_group"): {rows:,}.'
        )
        remark(Message(text, rows=new))
    if outside:
        text = (
            "Rows outside the data fitted, in one predictor or in their combination, where nothing "
            'shows that the model holds (column "outside"): {rows:,}.'
        )
        remark(Message(text, rows=outside))
    if arbitrary:
        remark(
            Message(
                "Rows that break a relation among the aliased terms, so that the data do not "
                'determine their prediction (column "estimable"): {rows:,}.',
                rows=arbitrary,
            )
        )
    if inversion := predictions.inversion:
        text = (
            'The column "predicted" is of {response}. On the scale of {name}, "median" is the '
            'typical value, and "smeared_mean", where it can be given, the average.'
        )
        remark(Message(text, response=response, name=inversion.label))
