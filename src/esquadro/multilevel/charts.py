"""Pictures of the predicted effects."""

import numpy as np

from esquadro.document.charts import Chart, Intervals, Mark, Rule
from esquadro.message import Message
from esquadro.models.describe import term_cell
from esquadro.multilevel.figures import MixedModel

_MOST_NAMED = 40
_MOST_DRAWN = 400


def effect_charts(model: MixedModel) -> list[Chart]:
    from scipy.special import ndtri

    charts = []
    for (group, term), table in model.effects.group_by("group", "term", maintain_order=True):
        table = table.sort("effect", maintain_order=True)
        caption = Message(
            "Each group's predicted departure from the fixed effects, with its {percent:g}% "
            "interval. Groups with few rows are drawn toward 0.",
            percent=100 * model.level,
        )
        if table.height > _MOST_DRAWN:
            text = "{caption} Of the {count:,} groups, {shown} are shown, evenly by rank."
            caption = Message(text, caption=caption, count=table.height, shown=_MOST_DRAWN)
            table = table[np.linspace(0, table.height - 1, _MOST_DRAWN).round().astype(int)]
        effects = table["effect"].to_numpy()
        margins = ndtri((1 + model.level) / 2) * table["std_error"].to_numpy()
        names = table["level"].to_list() if table.height <= _MOST_NAMED else []
        marks: list[Mark] = [
            Intervals(effects, effects - margins, effects + margins, names),
            Rule(0, vertical=True),
        ]
        title = Message(
            "Predicted effects of {group}: {term}", group=group, term=term_cell(str(term))
        )
        charts.append(Chart(title, caption, marks, Message("Effect"), str(group)))
    return charts
