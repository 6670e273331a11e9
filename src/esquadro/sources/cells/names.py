"""Which name goes on which column."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from esquadro.errors import EsquadroError
from esquadro.message import Message, quoted
from esquadro.questions import Choice, Question, UnclearError
from esquadro.sources.cells.gaps import as_typed
from esquadro.sources.cells.record import Record


class Typing(NamedTuple):
    """What the text of a file shows beyond its cells."""

    is_tabbed: bool = False
    """Tabs or runs of spaces part the fields. They look alike, so people mix them."""
    has_row_names: bool = False
    """Quotes or alignment set the first column apart, as R and pandas write it."""


def joined_names(header: Sequence[Record]) -> list[str]:
    """Those of the last row. The rows above fill its blanks, and tell its repeats apart."""
    width = max(len(row.cells) for row in header)
    *upper, names = ([_one_line(row.cell(j)) for j in range(width)] for row in header)
    for row in reversed(upper):
        names = [name or above for name, above in zip(names, row, strict=True)]
    for row in map(_spread, reversed(upper)):
        counts = Counter(filter(None, names))
        if all(count == 1 for count in counts.values()):
            break
        repeated = [j for j, name in enumerate(names) if counts[name] > 1]
        is_constant = len({names[j] for j in repeated}) == 1
        for j in repeated if len({row[j] for j in repeated}) > 1 else ():
            if row[j] != names[j]:
                names[j] = row[j] if is_constant else f"{row[j]} {names[j]}".strip()
    return names


class Alignment:
    """Names go on columns by position where the two agree, and otherwise on proof or an answer."""

    def __init__(
        self,
        header: Record,
        rows: Sequence[list[str]],
        filled: Sequence[int],
        typing: Typing,
        label: Message,
    ) -> None:
        """`filled` has the positions at which some of the `rows` have a cell."""
        self._header = header
        self._rows = rows
        self._filled = filled
        self._typing = typing
        self._label = label
        self._named = [j for j, name in enumerate(header.cells) if name]

    def names(self, told: str | None) -> list[str]:
        """By position, with "" for a column that has none."""
        header = self._header
        match told:
            case "position":
                return header.cells
            case "left":
                return self._in_order(self._parted_by_spaces() or header.filled)
            case "right":
                return self._in_order([""] * self._lacking + header.filled)
        nameless = [j for j in self._filled if not header.cell(j)]
        if nameless and not self._lacking and self._named != self._filled:
            self._require_unshifted(nameless)
        spills = nameless and nameless[-1] >= len(header.cells)
        if nameless and nameless[0] > self._named[-1]:
            if names := self._parted_by_spaces():
                return self._in_order(names) if self._spaces_part_names() else self._ask_lacking()
            if spills and self._lacking == 1 and self._could_be_row_names():
                return ["", *header.cells] if self._typing.has_row_names else self._ask_lacking()
        if spills or (self._rows and self._named[-1] >= len(self._rows[0])):
            raise EsquadroError(
                "In {file}, the header on line {line} has {names} names, but the rows have "
                "{fields} fields. If a name or a number holds the separator, put it in quotes; "
                "otherwise give {option.sep} or {option.header}.",
                file=self._label,
                line=header.line,
                names=len(self._named),
                fields=len(self._rows[0]),
            )
        return header.cells

    @property
    def _lacking(self) -> int:
        return len(self._filled) - len(self._named)

    def _in_order(self, names: Sequence[str]) -> list[str]:
        if len(names) > len(self._filled):
            return list(names)
        placed = dict(zip(self._filled, names, strict=False))
        return [placed.get(j, "") for j in range(self._filled[-1] + 1)]

    def _parted_by_spaces(self) -> list[str] | None:
        """The names, if taking spaces for tabs gives one for each column."""
        text = "\t".join(self._header.filled)
        readings = (re.split(r"\s{2,}|\t", text), text.split()) if self._typing.is_tabbed else ()
        return next((names for names in readings if len(names) == len(self._filled)), None)

    def _spaces_part_names(self) -> bool:
        """The other reading is that a name holds a space, and the first column has none."""
        names = self._header.filled
        if len(names) == 1 or any("  " in name for name in names):
            return True
        firsts = [cells[0] for cells in self._rows]
        are_labels = self._is_index() or not any(cell[-1:].isdigit() for cell in firsts)
        return not (self._lacking == 1 and are_labels and self._could_be_row_names())

    def _could_be_row_names(self) -> bool:
        return len({cells[0] for cells in self._rows}) == len(self._rows)

    def _is_index(self) -> bool:
        firsts = [as_typed(cells[0]) for cells in self._rows]
        return any(firsts == [str(n + start) for n in range(len(firsts))] for start in (0, 1))

    def _require_unshifted(self, nameless: list[int]) -> None:
        """A name over no values, beside values under no name, is what a doubled tab leaves."""
        is_index = self._typing.has_row_names or self._is_index()
        if nameless == [0] and is_index and not self._typing.is_tabbed:
            return
        if any(
            2 * sum(bool(cells[j]) for cells in self._rows) <= len(self._rows) for j in nameless
        ):
            return  # Remarks beside the table.
        filled = set(self._filled)
        name = next(self._header.cells[j] for j in self._named if j not in filled)
        unclear = Message(
            "In {file}, the names on line {line} do not meet the columns: {name} stands over no "
            "values, and column {position} has values but no name.",
            file=self._label,
            line=self._header.line,
            name=quoted(name),
            position=nameless[0] + 1,
        )
        choices = [
            Choice(Message("the names go on the filled columns, in order"), {"align": "left"}),
            Choice(Message("each name is over its own column"), {"align": "position"}),
        ]
        raise UnclearError(Question(unclear, choices, self._label, self._header.line, name))

    def _ask_lacking(self) -> list[str]:
        unclear = Message(
            "In {file}, the header on line {line} has {names} names, but the rows have {fields} "
            "fields.",
            file=self._label,
            line=self._header.line,
            names=len(self._named),
            fields=len(self._filled),
        )
        choices = [
            Choice(
                Message("the first column holds row names, and has no name"), {"align": "right"}
            ),
            Choice(Message("it is the last column that has no name"), {"align": "position"}),
        ]
        if self._parted_by_spaces():
            choices.append(Choice(Message("spaces part the names too"), {"align": "left"}))
        raise UnclearError(Question(unclear, choices, self._label, self._header.line))


def _one_line(cell: str) -> str:
    return " ".join(as_typed(cell).splitlines())


def _spread(row: list[str]) -> list[str]:
    """A group's name stands only over the first of its columns."""
    filled = row[:1]
    for cell in row[1:]:
        filled.append(cell or filled[-1])
    return filled
