"""The outcome of a test, or the reason that it does not apply."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from esquadro.document import Cell, Number, PValue, Table, finite, headers
from esquadro.inference.distributions import chi_square_tail, f_tail
from esquadro.message import Message

_TITLES = {
    "breusch_pagan": Message("Breusch-Pagan"),
    "white": Message("White"),
    "durbin_watson": Message("Durbin-Watson"),
    "breusch_godfrey": Message("Breusch-Godfrey"),
    "reset": Message("RESET"),
    "lack_of_fit": Message("Lack of fit"),
    "square": Message("Best added power"),
    "spline": Message("Best added spline"),
    "interaction": Message("Best added interaction"),
    "codes": Message("Numbers as a factor"),
    "levene": Message("Levene"),
    "bartlett": Message("Bartlett"),
    "within_groups": Message("Serial, within groups"),
    "groups": Message("Shared by group"),
    "best_break": Message("Chow, at the best break"),
    "trend": Message("Added trend"),
    "outliers": Message("Outliers, together"),
    "outlier": Message("Largest residual"),
    "chow": Message("Chow"),
    "cusum": Message("CUSUM"),
    "shapiro_wilk": Message("Shapiro-Wilk"),
    "jarque_bera": Message("Jarque-Bera"),
    "zero_mean": Message("Zero mean"),
    "first_stage_f": Message("First-stage F"),
    "conditional_f": Message("Conditional F"),
    "wu_hausman": Message("Wu-Hausman"),
    "sargan": Message("Sargan"),
    "hansen": Message("Hansen's J"),
    "f": Message("F"),
    "likelihood_ratio": Message("Likelihood ratio"),
}


class Evidence(NamedTuple):
    test: str
    statistic: float = math.nan
    p_value: float = math.nan
    df: int | None = None
    df_denominator: float | None = None
    """Given for F, and not for chi-square."""
    term: str | None = None
    reason: Message | None = None

    @property
    def title(self) -> Message:
        title = _TITLES[self.test]
        return Message("{title}, {term}", title=title, term=self.term) if self.term else title

    def best_of(self, tries: int) -> "Evidence":
        """With Bonferroni's p-value, for the best of so many."""
        return self._replace(p_value=min(self.p_value * tries, 1.0))

    def to_dict(self) -> dict[str, Any]:
        figures = {"statistic": finite(self.statistic), "p_value": finite(self.p_value)}
        return self._asdict() | figures | {"reason": self.reason and str(self.reason)}


def f_test(test: str, statistic: float, df: int, df_denominator: float) -> Evidence:
    p_value = float(f_tail(statistic, df, df_denominator))
    return Evidence(test, float(statistic), p_value, df, df_denominator)


def chi_square_test(test: str, statistic: float, df: int) -> Evidence:
    return Evidence(test, float(statistic), chi_square_tail(statistic, df), df)


def added_terms_test(
    test: str, explained: float, rss: float, df: int, df_residual: int
) -> Evidence:
    """For `df` more columns, which explain this much of the model's RSS."""
    if not 0 < df < df_residual:
        reason = "The model already holds what it would add." if df <= 0 else "Too few rows."
        return Evidence(test, reason=Message(reason))
    # What is left may be only rounding, which must not pass for a variance.
    left = max(rss - explained, 1e-14 * rss) / (df_residual - df)
    return f_test(test, explained / df / left, df, df_residual - df)


def evidence_table(tests: Sequence[Evidence]) -> Table:
    rows: list[list[Cell]] = [
        [
            test.title,
            Number(test.statistic, 5),
            Message("{df}, {denominator}", df=test.df, denominator=round(test.df_denominator, 1))
            if test.df_denominator
            else test.df,
            PValue(test.p_value),
        ]
        for test in tests
        if test.reason is None
    ]
    return Table(headers("Test", "Statistic", "df", "p-value"), rows, caption=Message("Tests"))
