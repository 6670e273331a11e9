"""A result on the page: its blocks, its figures as they are asked for, and its files."""

import json
import re
import unicodedata
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

from flask import abort
from markupsafe import Markup

from esquadro.app.analyses import ANALYSES, Outcome
from esquadro.app.bench import Bench
from esquadro.app.fields import FIELDS, blaming, values_of
from esquadro.app.markup import button, tag, together
from esquadro.app.remedies import applying
from esquadro.app.rows import PredictedRows
from esquadro.app.spelling import DOWNLOAD
from esquadro.document import Block, Figure, Illustrated, Note, Result, Section, Table, paper
from esquadro.document.blocks import Slider
from esquadro.document.export import write_rows
from esquadro.document.formats import write_document
from esquadro.document.html import block_html
from esquadro.document.several import Responses
from esquadro.document.style import styled
from esquadro.front_end import FrontEnd
from esquadro.linear.estimators import LEAST_SQUARES
from esquadro.message import Message
from esquadro.models.model import Model
from esquadro.models.remedy import Remedy
from esquadro.models.request import Request
from esquadro.translation import current
from esquadro.typography import typeset

_DPI = 150
_DOCUMENTS = {"docx": "Word", "xlsx": "Excel", "html": "HTML", "tex": "LaTeX", "md": "Markdown"}
_PICTURES = {"png": "PNG", "svg": "SVG", "pdf": "PDF"}
_DRAWING = Lock()
"""Matplotlib's settings are the process's."""


class DrawnFigure(NamedTuple):
    png: bytes
    rows: list[tuple[float, float, int]]


class View:
    def __init__(self, bench: Bench, key: str, shell: FrontEnd) -> None:
        self._bench = bench
        self._state = bench.state
        self._key = key
        self._shell = shell
        self._outcomes = _outcomes(bench)
        results = [own.result for own in self._outcomes.values()]
        self.result: Result = (
            Responses(dict(zip(self._outcomes, results, strict=True)))
            if results[1:]
            else results[0]
        )
        self._figures: dict[int, DrawnFigure] = {}
        self._names = self.result.paper_names(self._state.labels)
        with self._styled():
            pages = self.result.pages()
            if isinstance(self.result, Illustrated) and not any(
                isinstance(own, Figure) for own in pages
            ):
                pages = self.result.with_figures(pages)
            if self._state.analysis == "ridge":  # The trace is to be seen while k moves.
                traces = [own for own in pages if isinstance(own, Figure)][:1]
                pages = [
                    pages[0],
                    *traces,
                    *(own for own in pages[1:] if not any(own is one for one in traces)),
                ]
            self._blocks = [own for own in paper.on_paper(pages) if not isinstance(own, Slider)]
            self.html = together(
                [self._downloads(), *map(self._block, range(len(self._blocks))), self._code()]
            )

    def figure(self, place: int) -> DrawnFigure:
        with _DRAWING:
            if place not in self._figures:
                picture = self._picture(place)
                self._figures[place] = DrawnFigure(picture.small_png(_DPI), picture.rows_drawn())
            return self._figures[place]

    def written(self, folder: Path, kind: str, place: int | None) -> Path:
        """The whole, or one block. Files that go together are zipped."""
        offered = self._kinds() if place is None else self._kinds_of(self._at(place))
        if kind not in offered:
            abort(404)
        title = unicodedata.normalize("NFKD", str(ANALYSES[self._state.analysis].title).lower())
        stem = "-".join(re.findall("[a-z]+", title.encode("ascii", "ignore").decode()))
        if place is not None:
            stem = "-".join(paper.caption_parts(self._blocks[place])[:2]).replace(" ", "").lower()  # type: ignore[arg-type]
        path = folder / f"{stem}.{kind}"
        # JSON and CSV have the names that one types.
        with _DRAWING, self._styled() if kind in _DOCUMENTS else nullcontext():
            if place is None:
                self._write_whole(path, kind)
            elif kind in _PICTURES:
                self._picture(place).save(path)
            else:
                write_document([self._blocks[place]], path, (), is_fragment=kind == "tex")
        if (files := sorted(folder.iterdir())) == [path]:
            return path
        with zipfile.ZipFile(path := path.with_suffix(".zip"), "w") as archive:
            for file in files:
                archive.write(file, file.name)
        return path

    def _write_whole(self, path: Path, kind: str) -> None:
        result: Any = self.result
        if kind in _DOCUMENTS:
            write_document(result.sheets() if kind == "xlsx" else result.pages(), path, ())
        elif kind == "model.json":
            result.save(path)
        elif kind == "json":
            path.write_text(json.dumps(result.to_dict(), allow_nan=False, default=str), "utf-8")
        else:
            write_rows(self._rows(kind), path, (), decimal_comma=current() == "pt")

    def _rows(self, kind: str) -> Any:
        result: Any = self.result
        if isinstance(result, PredictedRows):
            return result.frames()
        if kind == "outest.csv":
            return [result.outest(seb=True, stb=True)]
        return [result.effects if kind == "effects.csv" else result.table]

    def _kinds(self) -> dict[str, object]:
        result = self.result
        kinds: dict[str, object] = {**_DOCUMENTS, "csv": "CSV", "json": "JSON"}
        if isinstance(result, PredictedRows):  # A document would have only the first rows.
            return {"csv": "CSV", "json": "JSON"}
        if self._state.analysis == "report":
            del kinds["csv"]
        if isinstance(result, Model):
            kinds["model.json"] = Message("The model")
            if hasattr(type(result), "outest"):
                kinds["outest.csv"] = "OUTEST"
            if self._state.analysis == "fit" and (result.design.absorbed or result.design.random):
                kinds["effects.csv"] = Message("The groups' effects")
        return kinds

    def _kinds_of(self, block: Block) -> Mapping[str, object]:
        return (
            _PICTURES
            if isinstance(block, Figure)
            else _DOCUMENTS
            if isinstance(block, Table)
            else {}
        )

    def _at(self, place: int) -> Block:
        return self._blocks[place] if 0 <= place < len(self._blocks) else abort(404)

    def _styled(self) -> ExitStack:
        stack = ExitStack()
        stack.enter_context(styled(None, self._state.has_stars))
        stack.enter_context(typeset(self._names))
        return stack

    def _picture(self, place: int) -> Any:
        from esquadro.document.drawing import Picture

        if not isinstance(block := self._at(place), Figure):
            abort(404)
        with self._styled():
            return Picture(block.charts, (), self._names, on_page=True)

    def _links(self, kinds: Mapping[str, object], place: int | None = None) -> Iterator[Markup]:
        for kind, label in kinds.items():
            address = f"download/{self._key}/{kind}" + ("" if place is None else f"?block={place}")
            yield button(label, "download", data_value=json.dumps(address))

    def _downloads(self) -> Markup:
        first, second, *rest = self._links(self._kinds())
        more = tag(
            "details", tag("summary", Message("Other formats")), tag("div", *rest), class_="menu"
        )
        return tag(
            "div",
            tag("span", DOWNLOAD),
            first,
            second,
            more if rest else None,
            class_="downloads",
            role="group",
            aria_label=DOWNLOAD,
        )

    def _block(self, place: int) -> Markup:
        block = self._blocks[place]
        menu = tag(
            "details",
            tag("summary", DOWNLOAD),
            tag("div", *self._links(self._kinds_of(block), place)),
            class_="menu",
        )
        match block:
            case Section(text, depth):
                return Markup(block_html(Section(text, depth + 1)))
            case Table():
                tools = tag("div", button(Message("Copy"), "copy"), menu, class_="tools")
                return tag("div", Markup(block_html(block)), tools, class_="block")
            case Figure():
                title = "".join(paper.caption_parts(block))
                has_rows = any(
                    getattr(mark, "rows", None) is not None
                    for chart in block.charts
                    for mark in chart.marks
                )
                rows = f"rows/{self._key}/{place}" if has_rows else None
                image = tag(
                    "img",
                    alt=title,
                    src=f"figure/{self._key}/{place}",
                    loading="lazy",
                    data_rows=rows,
                )
                said = [
                    paper.legend(block),
                    *([" ", Message("Point at an observation to see its row.")] if rows else ()),
                ]
                figure = tag("figure", tag("figcaption", title), image, tag("p", *said))
                return tag("div", figure, tag("div", menu, class_="tools"), class_="block")
            case Note(text, equation, command) if command and isinstance(command.remedy, Remedy):
                return tag(
                    "div",
                    Markup(block_html(Note(text, equation))),
                    applying(command.remedy, self._bench),
                )
        return Markup(block_html(block))

    def _code(self) -> Markup:
        outcomes = self._outcomes.values()
        commands = "\n".join(self._shell.remedy(own) for each in outcomes for own in each.commands)
        python = "\n".join(
            ["import esquadro as eq", "", *(line for each in outcomes for line in each.python)]
        )
        parts = [
            tag("h3", Message("In a terminal")),
            tag("pre", commands, id="command"),
            tag("h3", "Python"),
            tag("pre", python, id="python"),
        ]
        return tag(
            "details",
            tag("summary", Message("The command and the Python that give this")),
            *parts,
            id="code",
        )


def _outcomes(bench: Bench) -> dict[str, Outcome]:
    """By response."""
    analysis = ANALYSES[bench.state.analysis]
    options = values_of(bench.state.options, {name: FIELDS[name] for name in analysis.fields})
    _ = bench.source
    requests: Sequence[Request] = [Request("", bench.shelf, LEAST_SQUARES, reading=bench.reading)]
    if analysis.is_by_response:
        requests = bench.requests()
    with blaming("options"):
        return {
            own.formula.partition(" ~ ")[0].replace("`", ""): analysis.run(bench, own, options)
            for own in requests
        }
