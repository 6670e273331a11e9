"""All that a report needs of the rows, from one pass."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from esquadro.diagnostics.charts import check_panels
from esquadro.diagnostics.check import check_plan
from esquadro.diagnostics.influence import Influence, influence_plan, why_no_influence
from esquadro.diagnostics.result import Check
from esquadro.diagnostics.sample import Others, with_other_columns
from esquadro.document.charts import Chart
from esquadro.formula.evaluate import Rows
from esquadro.formula.inputs import Input, is_lagged
from esquadro.inspection import ColumnSummary, ColumnTally, column_summary
from esquadro.linear.fit import Fit
from esquadro.rows.plans import Found, Plan, Summary, planned
from esquadro.sources import ColumnType, as_series


class Study(NamedTuple):
    columns: Sequence[ColumnSummary]
    check: Check
    influence: Influence | None
    charts: dict[str, Chart]


def study(fit: Fit, break_at: object, id: str | None) -> Study:
    id = fit.source.finder.find(id) if id and fit.source else None
    return with_other_columns(fit, partial(_study, fit, break_at, id))


def _study(fit: Fit, break_at: object, id: str | None, others: Others) -> Study:
    observations, checks = check_plan(fit, None, break_at, others, [id] if id else [])
    plans: dict[str, Plan[Any]] = {"columns": described(fit), "check": checks}
    plans["charts"] = planned(
        check_panels(fit, observations, False) if fit.projection.has_residuals else {}
    )
    if not why_no_influence(fit):
        plans["influence"] = influence_plan(fit, observations, id)
    found: dict[str, Any] = {"influence": None} | observations.carry_out(planned(plans))
    return Study(**found)


def described(fit: Fit) -> Plan[list[ColumnSummary]]:
    design = fit.design
    keys = [
        key
        for key in dict.fromkeys((*design.target_keys, *design.predictor_keys))
        if key not in design.absorbed_keys and not is_lagged(key)
    ]
    types = {
        key: ColumnType("number") if Input.of(key).parsed else design.types[key] for key in keys
    }

    def of_batch(rows: Rows, _: object) -> list[ColumnTally]:
        return [ColumnTally().add(as_series(rows.values(key)), types[key].kind) for key in keys]

    def conclude(found: Found) -> list[ColumnSummary]:
        pairs = zip(keys, found[summary], strict=True)
        return [
            column_summary(Input.of(key).column, types[key], None, tally) for key, tally in pairs
        ]

    summary = Summary(lambda _: None, lambda *two: list(map(ColumnTally.merge, *two)), of_batch)
    return Plan([summary], conclude)
