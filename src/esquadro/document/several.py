"""Results that are shown together, as one."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
import polars as pl

from esquadro.document.blocks import Block, Document, Heading, Section
from esquadro.document.charts import Chart
from esquadro.document.result import Illustrated, Result
from esquadro.errors import AbsentError, EsquadroError
from esquadro.message import Message, listed

_MOST_PANELS = 36

Own = TypeVar("Own", bound=Result, covariant=True)


class Composite(Result):
    """It is made of `parts`, whose inputs and names it has."""

    _PLUMBING = (*Result._PLUMBING, "parts")

    @abstractmethod
    def parts(self) -> Sequence[Result]: ...

    @property
    def inputs(self) -> Sequence[Path]:
        return [path for part in self.parts() for path in part.inputs]

    def paper_names(self, labels: Mapping[str, str]) -> dict[str, str]:
        each = (part.paper_names(labels) for part in self.parts())
        pairs = [pair for names in each for pair in names.items()]
        return dict(pairs) | {name: label for name, label in pairs if label != name}


@dataclass(frozen=True, eq=False, repr=False)
class Followed(Composite, Illustrated):
    """A result with others after it, which in JSON go under their keys."""

    first: Result
    more: Mapping[str, Result | list[Result]]

    def parts(self) -> list[Result]:
        lists = (own if isinstance(own, list) else [own] for own in self.more.values())
        return [self.first, *(one for own in lists for one in own)]

    @property
    def table(self) -> pl.DataFrame:
        return self.first.table

    def to_dict(self) -> dict[str, Any]:
        return self.first.to_dict() | {
            key: [one.to_dict() for one in own] if isinstance(own, list) else own.to_dict()
            for key, own in self.more.items()
        }

    def document(self) -> Document:
        return [block for part in self.parts() for block in part.document()]

    def pages(self) -> Document:
        return [block for part in self.parts() for block in part.pages()]

    def sheets(self) -> Document:
        return [block for part in self.parts() for block in part.sheets()]

    def charts(self) -> list[Chart]:
        return _charts_of([self.first])


@dataclass(frozen=True, eq=False, repr=False)
class Responses(Composite, Illustrated, Generic[Own]):
    """One result for each of several responses, found by its name: ``fits["weight"]``."""

    results: Mapping[str, Own]

    def __getitem__(self, response: str) -> Own:
        return self.results[response]

    if not TYPE_CHECKING:  # Or no misspelt name would be an error of type.

        def __getattr__(self, name: str) -> object:
            parts = vars(self).get("results", {}).values()
            if hasattr(Responses, name) or not any(name in dir(own) for own in parts):
                return object.__getattribute__(self, name)
            raise AbsentError(
                "Several responses together have no {name}. Choose one first: results[{first}].",
                name=name,
                first=repr(next(iter(self))),
            )

    def __iter__(self) -> Iterator[str]:
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    def parts(self) -> list[Own]:
        return list(self.results.values())

    @property
    def table(self) -> pl.DataFrame:
        tables = [own.table for own in self.parts()]
        names = pl.Series("response", list(self)).gather(
            np.repeat(range(len(self)), list(map(len, tables)))
        )
        return pl.concat(tables, how="diagonal_relaxed").insert_column(0, names)

    def to_dict(self) -> dict[str, Any]:
        return {"responses": [{"response": n, **own.to_dict()} for n, own in self.results.items()]}

    def document(self) -> Document:
        blocks: list[Block] = []
        for name, own in self.results.items():
            document = own.document()
            is_titled = isinstance(document[0], Heading) or len(self) == 1
            blocks += document if is_titled else [Heading(Message("{name}", name=name)), *document]
        return blocks

    def pages(self) -> Document:
        if len(self) == 1:
            return self.parts()[0].pages()
        title = Message("Analysis of {names}", names=listed(self.results))
        documents = ((Message("{name}", name=n), own.pages()) for n, own in self.results.items())
        return [Section(title, 0), *(block for own in documents for block in chapter(*own))]

    def charts(self) -> list[Chart]:
        return _charts_of(self.parts())


def _charts_of(results: Sequence[Result]) -> list[Chart]:
    charts = [chart for own in results if isinstance(own, Illustrated) for chart in own.charts()]
    if not 0 < len(charts) <= _MOST_PANELS:
        raise EsquadroError(
            "A picture holds from 1 to {most} charts, and this has {count:,}. Draw one response at "
            "a time.",
            most=_MOST_PANELS,
            count=len(charts),
        )
    return charts


def chapter(title: Message, document: Document) -> Iterator[Block]:
    """A whole document as a part of another."""
    yield Section(title)
    for block in document:
        if not isinstance(block, Section):
            yield block
        elif block.depth:
            yield replace(block, depth=block.depth + 1)
