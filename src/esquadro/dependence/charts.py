"""Pictures of a diagnosis."""

from collections.abc import Sequence

import numpy as np

from esquadro.dependence.diagnosis import Diagnosis
from esquadro.document.charts import Chart, Heatmap, Line, Mark, Points, Rule
from esquadro.errors import EsquadroError
from esquadro.inference.distributions import critical_t
from esquadro.message import Message

_MOST_COMPONENTS = 16


def collinearity_charts(result: Diagnosis) -> list[Chart]:
    terms = result.centered.terms
    if len(terms) < 2:
        raise EsquadroError("There is nothing to plot with fewer than two predictors that vary.")
    correlations = correlation_chart(result, range(len(terms)))
    indices = result.centered.condition_indices[-_MOST_COMPONENTS:]
    shares = result.centered.proportions[-_MOST_COMPONENTS:].T
    proportions = Chart(
        Message("Variance proportions, centred"),
        Message(
            "Good is no more than one dark cell in each column on the right. Two or more above "
            "0.5, at a large index, name the terms of a near-dependency."
        ),
        [
            Heatmap(
                shares,
                terms,
                [Message("{index:.3g}", index=index) for index in indices],
                signed=False,
            )
        ],
        Message("Condition index"),
    )
    has_errors = result.fit.df_residual and not result.fit.projection.is_perfect
    return [correlations, proportions, *([_ellipse(result)] if has_errors else [])]


def correlation_chart(result: Diagnosis, columns: Sequence[int]) -> Chart:
    terms = [result.centered.terms[j] for j in columns]
    return Chart(
        Message("Correlations of the columns"),
        Message(
            "Pale is good. A dark cell is a pair that moves together; a dependency among three or "
            "more columns need not show here."
        ),
        [Heatmap(result.correlations[np.ix_(columns, columns)], terms, terms, signed=True)],
    )


def _ellipse(result: Diagnosis) -> Chart:
    """For the two slopes whose estimates are the most correlated."""
    from scipy.special import fdtri

    fit = result.fit
    labels = result.uncentered.terms
    strength = np.abs(np.triu(result.estimate_correlations, 1)) + np.tri(len(labels), k=-1).T
    strength[0] *= not fit.design.intercept
    i, j = divmod(int(strength.argmax()), len(labels))
    pair = fit.scalings.uncentred.columns[[i, j]]
    centre = fit.estimates[pair, None]
    errors = fit.std_errors[pair, None]
    correlation = result.estimate_correlations[i, j]
    radius = np.sqrt(2 * fdtri(2, fit.df_residual, fit.level))
    angles = np.linspace(0, 2 * np.pi, 361)
    outline = centre + radius * errors * np.cos([angles, angles + np.arccos(correlation)])
    corners = np.array([[-1, 1, 1, -1, -1], [-1, -1, 1, 1, -1]])
    box = centre + critical_t(fit.level, fit.df_residual) * errors * corners
    marks: list[Mark] = [Line(box[0], box[1], faint=True), Line(outline[0], outline[1])]
    marks.append(Points(centre[0], centre[1], [Message("estimates")]))
    near_zero = (np.abs(centre) < 3 * radius * errors).ravel()
    marks += [Rule(0, vertical=not axis) for axis in (0, 1) if near_zero[axis]]
    return Chart(
        Message("Joint {percent:g}% confidence region of the worst pair", percent=100 * fit.level),
        Message(
            "Round is good. A thin, slanted ellipse means that the data fix a combination of the "
            "two, but not each one. The box is their separate intervals; the estimates have a "
            "correlation of {r:.3f}.",
            r=correlation,
        ),
        marks,
        labels[i],
        labels[j],
    )
