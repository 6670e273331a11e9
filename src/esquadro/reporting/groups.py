"""A report on each group, after the tables that set them side by side."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from esquadro import limits
from esquadro.document import Block, Document, Heading, Note, Paragraph, Result, Section
from esquadro.document.several import Composite, chapter
from esquadro.errors import EsquadroError
from esquadro.formula.blocks import level_name
from esquadro.formula.syntax import spell_name
from esquadro.grouped.api import fit_groups
from esquadro.grouped.result import GroupFits
from esquadro.linear.fit import Fit, fit_request
from esquadro.linear.responses import held_designs
from esquadro.message import Message, joined, quoted
from esquadro.models.remedy import Remedy, further
from esquadro.models.request import Request
from esquadro.reporting.base import ModelReport
from esquadro.reporting.provenance import repeating
from esquadro.sources import Source


@dataclass(frozen=True, eq=False, repr=False)
class GroupReport(Composite):
    groups: GroupFits
    reports: Mapping[str, ModelReport]
    """By group, for those that have one."""
    notes: Sequence[Message]
    again: Remedy

    _PLUMBING = (*Composite._PLUMBING, "again", "notes")

    def parts(self) -> list[Result]:
        return [self.groups, *self.reports.values()]

    def to_dict(self) -> dict[str, Any]:
        reports = [{"group": name, **own.to_dict()} for name, own in self.reports.items()]
        return self.groups.to_dict() | {"reports": reports}

    def document(self) -> Document:
        blocks: list[Block] = [*self.groups.document(), *map(Note, self.notes)]
        for name, own in self.reports.items():
            blocks += [Heading(self._title(name)), *own.document()[1:]]
        return blocks

    def pages(self) -> Document:
        response = self.groups.design.response.label
        title = Message("Regression of {name}, by {by}", name=response, by=joined(self.groups.by))
        blocks: list[Block] = [Section(title, 0), Section(Message("The groups compared"))]
        blocks += [*self.groups.pages()[1:], *map(Note, self.notes)]
        for name, own in self.reports.items():
            methods: list[Block] = [Section(Message("Methods")), Paragraph(own.methods())]
            blocks += chapter(self._title(name), [*own.document(), *own.chapters(), *methods])
        sums = next((own.checksums for own in self.reports.values()), [])
        return [*blocks, Section(Message("Methods")), *repeating(self.again, sums)]

    def _title(self, name: str) -> Message:
        return Message("{name} = {level}", name=joined(self.groups.by, ":"), level=name)


def group_report(
    request: Request,
    source: Source,
    options: Mapping[str, Any],
    report_of: Callable[[Fit, Mapping[str, Any]], ModelReport],
) -> GroupReport:
    """Each group is chosen by a condition, so that the commands that it is advised are its own."""
    held_designs([request], source)
    groups = fit_groups(request, source)
    again = further(request, "report", **options, by=list(groups.by))
    fitted = groups.figures.filter(pl.col("n") > 0)
    if fitted.height > limits.GROUP_REPORTS:
        text = (
            "With more than {most} groups there is no report on each. Choose some with "
            "{option.where}."
        )
        return GroupReport(groups, {}, [Message(text, most=limits.GROUP_REPORTS)], again)
    reports = {}
    notes = []
    for place, name in enumerate(groups.figures["group"]):
        if not groups.figures["n"][place]:
            continue
        try:
            chosen = [f"({request.where})"] if request.where else []
            chosen += map(_condition, groups.by, groups.keys.row(place))
            fit = fit_request(request._replace(where=" & ".join(chosen)), source)
            reports[level_name(name)] = report_of(fit, options)
        except EsquadroError as error:
            text = "The group {name} has no report. {reason}"
            notes.append(Message(text, name=quoted(level_name(name)), reason=error.message))
    if notes and not reports:
        raise EsquadroError("{text}", text=notes[0])
    return GroupReport(groups, reports, notes, again)


def _condition(column: str, value: object) -> str:
    if not isinstance(value, str):
        return f"{spell_name(column)} == {level_name(value)}"
    quote = '"' if "'" in value else "'"
    return f"{spell_name(column)} == {quote}{value}{quote}"
