"""What a model's columns and terms are called on paper: Dose², Variety 2, Variety × Dose."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from esquadro.formula.binding import Factor, Numeric, Variable
from esquadro.formula.design import INTERCEPT, Design
from esquadro.formula.inputs import Input
from esquadro.formula.layout import Column, level_label
from esquadro.formula.syntax import Call, Name, Node, label, with_names
from esquadro.sources import NameFinder, Source
from esquadro.typography import raised

_UNIT = re.compile(r"(?<=\S)\s+[(\[][^()\[\]]*[)\]]$")
_WHOLE_POWER = re.compile(r"\s*(?:\^|\*\*)\s*([0-9]{1,3})(?![0-9.])")


class Naming:
    """A label keeps its unit, in a last parenthesis, only where the column stands alone."""

    def __init__(
        self, design: Design, titles: Mapping[str, str], labels: Mapping[str, str]
    ) -> None:
        """`titles` are the file's own labels, and `labels` the user's."""
        self._design = design
        self._titles = titles
        self._labels = {name.casefold(): text for name, text in labels.items()} | dict(labels)
        self._finder = NameFinder(design.types)
        self._bare_counts = Counter(without_unit(self._whole(name)) for name in design.types)

    def names(self, columns: Sequence[Column], others: Sequence[str]) -> dict[str, str]:
        """Of the design, its columns and any `others` of the data that the user labelled."""
        design = self._design
        names = {name: self._whole(name) for name in design.types}
        for variable in (design.response, *(v for term in design.terms for v in term)):
            names[variable.label] = self._variable(variable)
        for term, typed in zip(design.terms, design.term_labels, strict=True):
            if len(term) > 1:
                names[typed] = " × ".join(self._bare(self._variable(v)) for v in term)
        groups = [*zip(design.absorbed, design.absorbed_labels, strict=True)]
        for group, typed in (*groups, *((one.group, one.group_label) for one in design.random)):
            names[typed] = " × ".join(self._bare(self._whole(name)) for name in group)
        for column in columns:
            if column.term is not None and column.label not in names:
                names[column.label] = self._column(column)
        chosen = (name for name in (*names, *others, INTERCEPT) if self._given(name))
        return names | {name: self._given(name) or name for name in chosen}

    def _given(self, name: str) -> str | None:
        return self._labels.get(name, self._labels.get(name.casefold()))

    def _whole(self, name: str) -> str:
        return self._given(name) or self._titles.get(name) or name

    def _bare(self, text: str) -> str:
        """What is in the parenthesis may be all that tells two columns apart."""
        bare = without_unit(text)
        return bare if self._bare_counts[bare] < 2 else text

    def _variable(self, variable: Variable) -> str:
        if isinstance(variable, Factor):
            return self._whole(variable.column)
        if self._finder.matches(variable.label):
            return self._whole(self._finder.find(variable.label))
        if len(variable.nodes) == 1:
            return self._expression(variable.label)
        base = self._base(variable)
        if _spline_of(variable):
            return f"spline({base})"
        return ", ".join(power_of(base, power) for power in range(1, len(variable.nodes) + 1))

    def _base(self, variable: Numeric) -> str:
        """What a polynomial or a spline is of."""
        node = spline.arguments[0] if (spline := _spline_of(variable)) else variable.nodes[0]
        return self._of_node(node)

    def _of_node(self, node: Node) -> str:
        if isinstance(node, Name):
            return self._bare(self._whole(Input.of(node.name).label))
        return self._expression(label(node))

    def _expression(self, text: str) -> str:
        def labelled(typed: str) -> str | None:
            matches = self._finder.matches(typed)
            return f"`{self._bare(self._whole(matches[0])).replace('`', '')}`" if matches else None

        if text.startswith("I("):
            text = text[2:-1]
        pieces = with_names(text, labelled).split("`")
        for outside in range(0, len(pieces), 2):
            own = _WHOLE_POWER.sub(lambda power: raised(int(power[1])), pieces[outside])
            pieces[outside] = re.sub(r"\s*(?<!\*)\*(?!\*)\s*", " × ", own)
        return "".join(pieces)

    def _column(self, column: Column) -> str:
        assert column.term is not None
        term = self._design.terms[column.term]
        parts = []
        for variable, chosen in zip(term, column.choices, strict=True):
            if isinstance(variable, Factor):
                level = level_label(self._design, variable, str(chosen))
                parts.append(f"{self._bare(self._whole(variable.column))} {level}")
            elif len(variable.nodes) == 1:
                parts.append(self._bare(self._variable(variable)))
            elif _spline_of(variable):
                parts.append(f"spline({self._base(variable)}) {int(chosen) + 1}")
            else:
                parts.append(power_of(self._base(variable), int(chosen) + 1))
        return " × ".join(parts)


def titles_of(design: Design, source: Source | None) -> dict[str, str]:
    if source is None or not source.paths:
        return {}
    return {name: title for name in design.types if (title := source.title_of(name))}


def power_of(base: str, power: int) -> str:
    if power == 1:
        return base
    is_compound = re.search(r"[-+×/]", re.sub(r"\([^()]*\)", "", base))
    return (f"({base})" if is_compound else base) + raised(power)


def without_unit(text: str) -> str:
    return _UNIT.sub("", text)


def _spline_of(variable: Numeric) -> Call | None:
    match variable.nodes[0]:
        case Call("spline_column", (Call() as spline, _)):
            return spline
    return None
