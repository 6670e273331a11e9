"""Where a dependency comes from, as far as the data can tell, and the remedy that suits it."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from esquadro.document import Equation
from esquadro.formula.binding import Factor, Numeric
from esquadro.formula.design import Design, parts_of
from esquadro.formula.layout import level_label
from esquadro.formula.syntax import Chain, Constant, Name, Node, Power, spell_name, with_names
from esquadro.linear.fit import Fit
from esquadro.message import Message, listed, quoted
from esquadro.models.remedy import Remedy, further, refit
from esquadro.sources import NameFinder

_MOST_FOR_HIDDEN_PRODUCT = 12


class Cause(NamedTuple):
    kind: str
    text: Message
    remedy: Remedy | None
    harmless: bool = False
    """Whether it is only a matter of how the same model is written."""


def find_cause(
    fit: Fit, equation: Equation, columns: Sequence[int], unexplained: float = 0.0
) -> Cause:
    """`columns` are the places in the fit's layout of the left column, and then of the others."""
    exact = not equation.approximate
    if exact and len(fit.terms) > fit.n and not fit.df_residual:
        text = Message(
            "With more terms than rows, some must depend on the rest. Use fewer, or ridge."
        )
        return Cause("more_terms_than_rows", text, _ridge(fit))
    if len(columns) == 1:
        text = Message("The column does not vary, so it can tell nothing. Leave it out.")
        return Cause("constant", text, _without(fit, columns[0]))
    structural = None if exact else _reference_level(fit, columns) or _power(fit, columns)
    return structural or _in_the_data(fit, equation, columns[0], unexplained)


def _in_the_data(fit: Fit, equation: Equation, left: int, unexplained: float) -> Cause:
    slopes = np.array([slope for slope, name in equation.terms if name])
    constant = sum(value for value, name in equation.terms if not name)
    dropping = _without(fit, left)
    if constant > 0 and (abs(slopes + 1) < 0.25).all():
        text = Message(
            "They are shares of a fixed sum, so one can hardly rise unless another falls. Leave "
            "one out, and read the others as taking its place; to keep them all, use ridge."
        )
        return Cause("fixed_sum", text, dropping or _ridge(fit))
    if len(slopes) > 1 and (abs(slopes - 1) < 0.05).all():
        text = Message("It is a total beside its parts. Leave it out.")
        return Cause("total", text, dropping)
    if not equation.approximate:
        text = Message("It adds nothing to the others. Leave it out; the fit will be the same.")
        return Cause("redundant", text, dropping)
    if len(slopes) == 1 and unexplained < 0.05:
        text = Message("The two carry nearly the same information. Keep one, or use ridge.")
        return Cause("twins", text, dropping or _ridge(fit, k="vif"))
    text = Message(
        "They move together in these data. Rows that break the pattern would part them; "
        "failing that, ridge trades a little bias for steadier estimates."
    )
    return Cause("data", text, _ridge(fit, k="vif"))


def _without(fit: Fit, column: int) -> Remedy | None:
    """The fit without a column, if that is a whole term. Aliased terms all go together."""
    layout = fit.layout
    aliased = fit.projection.aliased
    gone = aliased if aliased[column] else np.arange(len(aliased)) == column
    staying = {other.term for other, goes in zip(layout.columns, gone, strict=True) if not goes}
    if layout.columns[column].term in staying:
        return None
    terms = (term for index, term in enumerate(layout.design.terms) if index not in staying)
    return refit(
        fit.request,
        formula=layout.design.amended(" ".join(f"- {layout.design.spelt(t)}" for t in terms)),
    )


def _reference_level(fit: Fit, columns: Sequence[int]) -> Cause | None:
    layout = fit.layout
    (index, *others) = {layout.columns[j].term for j in columns}
    if others or index is None:
        return None
    factor, *rest = layout.design.terms[index]
    if rest or not isinstance(factor, Factor) or layout.design.absorbed:
        return None
    shares = fit.projection.means()
    cell = layout.columns[max(columns, key=lambda j: shares[j])].source
    assert isinstance(cell, tuple)
    level = level_label(layout.design, factor, cell[1][0])
    text = Message(
        "The reference level of {name} has few rows. That is harmless: another reference gives "
        "the same model, with narrower comparisons.",
        name=quoted(factor.column),
    )
    quote = '"' if "'" in level else "'"
    recoded = f"C({spell_name(factor.column)}, ref={quote}{level}{quote})"
    formula = _rewritten(layout.design, {factor.label: recoded})
    return Cause("reference_level", text, refit(fit.request, formula=formula), harmless=True)


def _power(fit: Fit, columns: Sequence[int]) -> Cause | None:
    """A power or product that stands beside one of its own factors."""
    layout = fit.layout
    design = layout.design
    monomials = {j: _column_monomial(fit, j) for j in columns}
    changes = {} if design.absorbed else _hidden_product(fit, monomials)
    known = [monomial for monomial in monomials.values() if monomial]
    lower = {key for one in known for other in known if one < other for key in other - one}
    lower |= {key for one in known for other in known if one != other for key in one & other}
    names = [name for name in design.types if name in lower and name not in design.factor_keys]
    if not names or not any(one < other for one in known for other in known):
        return None
    if not _is_hierarchical(design, names, [monomials[j] for j in changes]):
        return None
    finder = NameFinder(design.types)

    def centred(typed: str) -> str | None:
        found = finder.matches(typed)
        return f"center({spell_name(found[0])})" if found and found[0] in names else None

    labels = {}
    for variable in {variable for term in design.terms for variable in term}:
        if isinstance(variable, Numeric) and all(map(_monomial, variable.nodes)):
            labels[variable.label] = with_names(design.spelt((variable,)), centred)
    labels |= {layout.labels[j]: with_names(text, centred) for j, text in changes.items()}
    text = Message(
        "It comes from a power or product of uncentred columns. That is harmless to predictions "
        "and to the highest term's test. Centring {names} gives the same model, and lower terms "
        "that are easier to read.",
        names=listed(names),
    )
    return Cause(
        "uncentered", text, refit(fit.request, formula=_rewritten(design, labels)), harmless=True
    )


def _monomial(node: Node | None) -> Counter[str] | None:
    """The power of each column, if the expression is only a product of whole powers."""
    match node:
        case None:
            return Counter()
        case Name(name):
            return Counter([name])
        case Power(base, Constant(float(degree))) if degree.is_integer() and 0 < degree <= 100:
            inner = _monomial(base)
            return inner and Counter({key: power * int(degree) for key, power in inner.items()})
        case Chain(first, rest) if all(operator == "*" for operator, _ in rest):
            parts = [_monomial(operand) for operand in (first, *(node for _, node in rest))]
            return sum(filter(None, parts), Counter()) if all(parts) else None
    return None


def _column_monomial(fit: Fit, column: int) -> Counter[str] | None:
    design = fit.design
    source = fit.layout.columns[column].source
    if isinstance(source, int):
        return _monomial(design.dense[source - 1])
    factors, product = design.coded[source[0]]
    numbers = _monomial(product)
    return None if numbers is None else numbers + Counter(factors)


def _hidden_product(fit: Fit, monomials: dict[int, Counter[str] | None]) -> dict[int, str]:
    """A column made beforehand gives itself away: its sum is the cross-product of two others."""
    projection = fit.projection
    factor = projection.factor()
    design = fit.design
    labels = fit.terms
    plain = [j for j in monomials if labels[j] in design.types][:_MOST_FOR_HIDDEN_PRODUCT]
    found = {}
    for a, b in combinations_with_replacement(plain, 2):
        product = float(factor[:, a] @ factor[:, b]) / projection.ones_norm**2
        for j in set(plain) - {a, b}:
            mean = float(projection.working_means[j]) or np.nan
            ratio = projection.units.product_as(product, a, b, j) / mean
            if abs(ratio - 1) < 1e-9:
                one = spell_name(labels[a])
                other = spell_name(labels[b])
                found[j] = f"I({one}^2)" if a == b else f"I({one} * {other})"
                monomials[j] = Counter([labels[a], labels[b]])
    return found


def _is_hierarchical(design: Design, names: list[str], more: list[Counter[str] | None]) -> bool:
    """Whether every power's lower ones are in the model, so that centring leaves it the same."""
    present = [monomial for monomial in more if monomial]
    if design.intercept or design.absorbed:
        present.append(Counter())
    for factors, product in (part for term in design.terms for part in parts_of(term)):
        if (numbers := _monomial(product)) is not None:
            present.append(numbers + Counter(factors))
        elif isinstance(product, Chain) and re.search(
            "|".join(map(re.escape, names)), product.text
        ):
            return False
    return all(
        monomial - Counter([name]) in present
        for monomial in present
        for name in names
        if name in monomial
    )


def _rewritten(design: Design, labels: dict[str, str]) -> str:
    """The formula with some variables spelt anew."""
    return design.rewritten([design.spelt(term, labels) for term in design.terms])


def _ridge(fit: Fit, **options: str) -> Remedy | None:
    """A mixed model has none."""
    return None if fit.design.random else further(fit.request, "ridge", **options)
