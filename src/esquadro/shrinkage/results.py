"""Ridge and principal-component estimates and the ridge trace, with all that they show."""

from typing import Any

import numpy as np
import polars as pl

from esquadro.document import Document, Illustrated
from esquadro.document.charts import Chart
from esquadro.message import Message
from esquadro.shrinkage import describe
from esquadro.shrinkage.charts import default_grid, trace_charts
from esquadro.shrinkage.models import PcrModel, RidgeModel, Trace
from esquadro.shrinkage.outest import OutestRows, outest


class RidgeTrace(Trace, Illustrated):
    def outest(self, *, seb: bool = False, stb: bool = False) -> pl.DataFrame:
        """PROC REG's OUTEST table with OUTVIF, and if asked OUTSEB and OUTSTB."""
        return outest(self.problem, OutestRows("RIDGE", self.k, self.figures), seb, stb)

    def to_dict(self) -> dict[str, Any]:
        return describe.trace_dict(self)

    def document(self) -> Document:
        return describe.trace_document(self)

    def charts(self) -> list[Chart]:
        return trace_charts(self, None)


class Ridge(RidgeModel, Illustrated):
    trace: RidgeTrace | None

    @property
    def abbreviation(self) -> Message:
        return Message("Ridge")

    def outest(self, *, seb: bool = False, stb: bool = False) -> pl.DataFrame:
        """PROC REG's OUTEST table, for the trace if there is one."""
        if self.trace:
            return self.trace.outest(seb=seb, stb=stb)
        return outest(self.problem, OutestRows("RIDGE", np.array([self.k]), self.outcome), seb, stb)

    def to_dict(self) -> dict[str, Any]:
        return describe.ridge_dict(self)

    def document(self) -> Document:
        return describe.ridge_document(self)

    def charts(self) -> list[Chart]:
        chosen = self.k if self.choice.by_column is None else None
        trace = self.trace or RidgeTrace(self.problem, default_grid(self.problem, chosen))
        return trace_charts(trace, chosen)


class Pcr(PcrModel):
    @property
    def abbreviation(self) -> Message:
        return Message("PCR")

    def outest(self, *, seb: bool = False, stb: bool = False) -> pl.DataFrame:
        """PROC REG's OUTEST table under PCOMIT."""
        rows = OutestRows("IPC", np.array([self.omit]), self.outcome)
        return outest(self.problem, rows, seb, stb)

    def to_dict(self) -> dict[str, Any]:
        return describe.pcr_dict(self)

    def document(self) -> Document:
        return describe.pcr_document(self)
