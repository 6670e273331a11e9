"""A diagnosis as a dictionary and as a document."""

import math
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
import polars as pl

from esquadro.arrays import Floats
from esquadro.dependence.diagnosis import Components, Dependency, Diagnosis
from esquadro.dependence.search import MOST_DEPENDENCIES
from esquadro.document import (
    Block,
    Cell,
    Command,
    Document,
    Facts,
    Heading,
    Note,
    Number,
    Table,
    brief,
    finite,
    headers,
)
from esquadro.document.tables import rows_of
from esquadro.linear.describe import relation_dict
from esquadro.linear.notices import hides_its_slopes
from esquadro.message import Message, joined, listed, quoted
from esquadro.models.describe import heading, term_cell
from esquadro.models.remedy import Advice
from esquadro.solving.standardised import TROUBLESOME_VIF

_WEAKEST_SHOWN = 4
_MOST_ROWS = 40
_SLIGHT_VIF = 1.5
_NOTICEABLE_VIF = 4.0
_BANDS = {
    "weak": Message("under 100: no serious problem"),
    "moderate": Message("100 to 1000: moderate"),
    "strong": Message("over 1000: strong"),
}


def collinearity_dict(result: Diagnosis) -> dict[str, Any]:
    return {
        "formula": result.fit.formula,
        "n": result.fit.n,
        "verdict": str(verdict(result)),
        "max_vif": finite(result.max_vif),
        "mean_vif": finite(result.mean_vif),
        "terms": rows_of(result.terms),
        "columns": rows_of(result.columns),
        "centered": _components_dict(result.centered),
        "uncentered": _components_dict(result.uncentered),
        "correlations": {"terms": result.centered.terms, "matrix": result.correlations.tolist()},
        "strongest_pairs": [{"terms": [a, b], "correlation": r} for a, b, r in result.pairs],
        "estimate_correlations": {
            "terms": result.uncentered.terms,
            "matrix": result.estimate_correlations.tolist(),
        },
        "dependencies": list(map(_finding_dict, result.dependencies)),
        "exact_dependencies": list(map(_finding_dict, result.exact_dependencies)),
        "notes": [str(text) for text in _notes(result)],
    }


def collinearity_document(result: Diagnosis) -> Document:
    blocks = [
        heading(Message("Collinearity"), result.fit),
        Heading(verdict(result)),
        *findings(result),
    ]
    if notes := list(map(Note, _notes(result))):
        blocks += [Heading(Message("Notes")), *notes]
    return blocks


def findings(result: Diagnosis, most: int | None = None) -> Iterator[Block]:
    """With `most`, only that many near-dependencies, and no matrices."""
    yield _term_table(result)
    if result.centered.terms:
        yield _facts(result)
        yield from () if most else (_eigenvalue_table(result), *_matrices(result))
    yield from _exact(result.exact_dependencies)
    for number, finding in enumerate(result.dependencies[:most], start=1):
        yield from _near(number, finding)
    yield from _remedies(result.dependencies[:most])


def _components_dict(components: Components) -> dict[str, Any]:
    return {
        "terms": components.terms,
        "eigenvalues": components.eigenvalues.tolist(),
        "condition_indices": components.condition_indices.tolist(),
        "proportions": components.proportions.tolist(),
        "eigenvalue_ratio": finite(components.eigenvalue_ratio),
        "band": components.band,
    }


def _finding_dict(finding: Dependency) -> dict[str, Any]:
    cause = finding.cause
    return relation_dict(finding.equation, finding.unexplained) | {
        "harmed": [{"term": term, "widening": size} for term, size in finding.harmed.items()],
        "unharmed": finding.unharmed,
        "harmless": finding.harmless,
        "source": cause and cause.kind,
        "advice": cause and str(cause.text),
        "remedy": cause and cause.remedy and cause.remedy.command.text,
    }


def verdict(result: Diagnosis) -> Message:
    parts = []
    if len(result.fit.terms) > result.fit.n:
        parts.append(Message("There are more terms than rows."))
    if exact := len(result.exact_dependencies):
        parts.append(
            Message(
                "Terms that depend exactly on others, and are left out: {count:,}.", count=exact
            )
            if result.centered.terms
            else Message("No term varies.")
        )
    if result.centered.terms:
        parts.append(
            Message(
                "The centred eigenvalue ratio is {ratio} ({band}), and the largest VIF {vif}.",
                ratio=brief(result.centered.eigenvalue_ratio),
                band=_BANDS[result.centered.band],
                vif=brief(result.max_vif),
            )
        )
        parts += [*_of_factors(result), harm(result)]
    return joined(parts, " ")


def _of_factors(result: Diagnosis) -> Iterator[Message]:
    vifs = np.concatenate([result.terms["vif"].to_numpy(), result.columns["vif"].to_numpy()])
    if (largest := float(np.nanmax(vifs, initial=0))) > 1.001 * result.max_vif:
        yield Message(
            "There, a term of several columns counts by its GVIF^(1/df). Its whole GVIF and the "
            "VIFs of its columns, which reach {vif}, also depend on how it is coded.",
            vif=brief(largest),
        )


def harm(result: Diagnosis) -> Message:
    """Whose intervals it widens. A factor goes as a whole: its reference sets its dummies' VIFs."""
    inflations = [row for row in result.fit.scalings.governing.inflations if row.df]
    worst = max((row.per_column for row in inflations), default=1.0)
    floor = TROUBLESOME_VIF if worst > TROUBLESOME_VIF else _NOTICEABLE_VIF
    if hides_its_slopes(result.fit):
        floor = min(_NOTICEABLE_VIF, worst / 2)
    if worst < _SLIGHT_VIF:
        return Message("The terms are nearly uncorrelated, so collinearity does no harm here.")
    if not (names := [row.term for row in inflations if row.per_column > floor]):
        text = (
            "Collinearity is mild: it widens the intervals of the terms up to {factor:.1f} times."
        )
        return Message(text, factor=math.sqrt(worst))
    text = "Collinearity biases nothing, but widens the intervals of {names}, up to {factor} times."
    widens = Message(text, names=listed(names, 14), factor=brief(math.sqrt(worst), 2))
    if result.dependencies and all(one.harmless for one in result.dependencies):
        return Message(
            "{widens} That is harmless here, since they stay clear of zero or are only powers and "
            "products of each other.",
            widens=widens,
        )
    return widens


def _notes(result: Diagnosis) -> Iterator[Message]:
    projection = result.fit.projection
    intercept = projection.design.intercept
    centred = result.centered
    if projection.design.random:
        yield Message("All is under the covariance that the mixed model estimated.")
    if projection.absorption:
        yield Message("All is within the absorbed groups, where centred and uncentred are alike.")
    elif not intercept and projection.spans_constant:
        (gone,) = set(result.uncentered.terms) - set(centred.terms)
        yield Message(
            "The terms add up to a constant, so the centred figures are those of the same model "
            "with an intercept in place of {name}.",
            name=quoted(gone),
        )
    elif not intercept:
        yield Message(
            "VIF is centred, as if there were an intercept. Without one, it is the uncentred VIF "
            "that inflates the variances, and the dependencies go by it."
        )
    if (result.terms["df"] > 1).any():
        yield Message(
            "A term of several columns shows its GVIF. GVIF^(1/df) compares with a VIF, and counts "
            "in the largest and the mean."
        )
    if intercept and not result.dependencies and result.uncentered.eigenvalue_ratio > 900:
        yield Message(
            "The uncentred condition index passes 30 only because columns lie far from zero. That "
            "widens the intercept's interval, and is harmless to the slopes."
        )
    if len(result.dependencies) == MOST_DEPENDENCIES:
        yield Message("Only the {count} strongest dependencies are given.", count=MOST_DEPENDENCIES)
    if result.terms.height > _MOST_ROWS:
        yield Message(
            "Tables show the worst {count} rows; {option.json} has all.", count=_MOST_ROWS
        )
    if not result.matrices:
        yield Message("{option.matrices:True} prints the correlations and proportions whole.")


def _term_table(result: Diagnosis) -> Table:
    terms = result.terms
    standardized = dict(result.columns.select("term", "standardized").rows())
    if terms.height > _MOST_ROWS:
        terms = terms.sort("vif_per_column", descending=True, nulls_last=True).head(_MOST_ROWS)
    several = bool((terms["df"] > 1).any())
    uncentred = "vif_uncentered" in terms
    titles = headers("Term", "df", "VIF")
    if several:
        titles += headers("GVIF^(1/df)")
    if uncentred:
        titles += headers("Uncentred")
    titles += headers("Tolerance", "Error inflation", "Standardised b", "")
    rows: list[list[Cell]] = []
    for term, df, vif, tolerance, each, *more in terms.with_columns(
        pl.col(pl.Float64).fill_null(math.nan)
    ).iter_rows():
        figures = [vif, each, *more] if several else [vif, *more]
        projection = standardized.get(term)
        cells: list[Cell] = [Number(value, decimals=3) for value in figures]
        cells += [Number(tolerance, 3), Number(math.sqrt(each), decimals=2)]
        cells.append(None if projection is None else Number(projection, decimals=4))
        cells.append("> 10" if each > TROUBLESOME_VIF else None)
        aliased: list[Cell] = [Message("aliased"), *[None] * (len(cells) - 1)]
        rows.append([term, df, *(cells if df else aliased)])
    return Table(titles, rows, caption=Message("Variance inflation factors"))


def _facts(result: Diagnosis) -> Facts:
    centred = result.centered
    uncentred = result.uncentered
    return Facts(
        [
            (Message("Largest VIF"), Number(result.max_vif, 5)),
            (Message("Eigenvalue ratio, centred"), Number(centred.eigenvalue_ratio, 5)),
            (Message("Condition index, centred"), Number(centred.condition_indices[-1], 4)),
            (Message("Mean VIF"), Number(result.mean_vif, 5)),
            (Message("Ratio, uncentred (SAS COLLIN)"), Number(uncentred.eigenvalue_ratio, 5)),
            (Message("Index, uncentred"), Number(uncentred.condition_indices[-1], 4)),
        ],
        Message("Measures of collinearity"),
    )


def _eigenvalue_table(result: Diagnosis) -> Table:
    sides = [
        [
            [Number(value, 5), Number(index, decimals=2)]
            for value, index in zip(side.eigenvalues, side.condition_indices, strict=True)
        ]
        for side in (result.centered, result.uncentered)
    ]
    rows: list[list[Cell]] = [
        [str(number), *(left or (None, None)), *(right or (None, None))]
        for number, (left, right) in enumerate(zip_longest(*sides), start=1)
    ]
    titles = headers("", "Centred eigenvalue", "Condition index", "Uncentred", "Condition index")
    return Table(titles, rows[-_MOST_ROWS:], caption=Message("Eigenvalues"))


def _matrices(result: Diagnosis) -> Iterator[Table]:
    centred = result.centered
    uncentred = result.uncentered
    if result.matrices:
        yield _proportions(Message("Variance proportions, centred, by condition index"), centred)
        title = Message("Variance proportions, uncentred (SAS COLLIN), by condition index")
        yield _proportions(title, uncentred)
        yield _triangle(Message("Correlations of the columns"), centred.terms, result.correlations)
        title = Message("Correlations of the estimates (SAS CORRB)")
        yield _triangle(title, uncentred.terms, result.estimate_correlations)
    elif len(centred.terms) <= _MOST_ROWS:
        title = Message("Variance proportions, centred, on the largest condition indices")
        yield _proportions(title, centred, _WEAKEST_SHOWN)
    if len(result.pairs) > 1:
        places = {label: j for j, label in enumerate(uncentred.terms)}
        rows: list[list[Cell]] = [
            [
                f"{a}, {b}",
                Number(correlation, decimals=4),
                Number(result.estimate_correlations[places[a], places[b]], decimals=4),
            ]
            for a, b, correlation in result.pairs[:5]
        ]
        titles = headers("Strongest pairs", "Correlation", "Of their estimates")
        yield Table(titles, rows, caption=Message("Strongest pairs"))


def _proportions(title: Message, components: Components, last: int = 0) -> Table:
    titles = [Number(index, 4, trim=True) for index in components.condition_indices[-last:]]
    rows: list[list[Cell]] = [
        [term_cell(term), *(Number(share, decimals=4) for share in shares)]
        for term, shares in zip(components.terms, components.proportions[-last:].T, strict=True)
    ]
    return Table([Message("Term"), *titles], rows, title)


def _triangle(title: Message, labels: Sequence[str], matrix: Floats) -> Table:
    rows: list[list[Cell]] = [
        [
            term_cell(label),
            *(Number(r, decimals=4) if j <= i else None for j, r in enumerate(matrix[i])),
        ]
        for i, label in enumerate(labels)
    ]
    return Table([Message("Term"), *map(term_cell, labels)], rows, title)


def _exact(findings: Sequence[Dependency]) -> Iterator[Block]:
    """Those with one cause are told together."""
    by_kind: dict[str, list[Dependency]] = {}
    for finding in findings:
        if finding.cause:
            by_kind.setdefault(finding.cause.kind, []).append(finding)
    for alike in by_kind.values():
        yield Heading(Message("Exact, so that the term on the left has no estimate:"))
        yield from (finding.equation for finding in alike)
        if cause := alike[0].cause:
            yield Advice(cause.text, cause.remedy).note
    if untold := sum(finding.cause is None for finding in findings):
        yield Note(
            Message("{more:,} more terms are aliased; {option.json} lists them all.", more=untold)
        )


def _near(number: int, finding: Dependency) -> Iterator[Block]:
    title = Message(
        "Near-dependency {number}, which leaves {share:.2g}% of {name} unexplained:",
        number=number,
        share=100 * finding.unexplained,
        name=quoted(finding.equation.left),
    )
    yield from (Heading(title), finding.equation)
    sizes: list[object] = [
        Message("{name} {size}", name=quoted(term), size=Number(size, decimals=2 * (size < 10)))
        for term, size in finding.harmed.items()
    ]
    shown = joined([*sizes[:14], "..."] if sizes[14:] else sizes, "; ")
    yield Note(Message("It multiplies the width of these intervals: {sizes}.", sizes=shown))
    if finding.unharmed:
        yield Note(Message("It leaves alone {names}.", names=listed(finding.unharmed, 14)))
    if finding.harmless and finding.cause and not finding.cause.harmless:
        yield Note(Message("It is harmless here: each still lies over 4 standard errors from 0."))


def _remedies(findings: Sequence[Dependency]) -> Iterator[Block]:
    """Those with the same advice are told together."""
    alike: dict[tuple[str, Command | None], list[str]] = {}
    for number, finding in enumerate(findings, start=1):
        if cause := finding.cause:
            command = cause.remedy.command if cause.remedy else None
            alike.setdefault((str(cause.text), command), []).append(str(number))
    if alike:
        yield Heading(Message("Sources and remedies"))
    for (advice, remedy), numbers in alike.items():
        text = Message("For {numbers}: {advice}", numbers=", ".join(numbers), advice=advice)
        yield Note(text, command=remedy)
