"""`esquadro report`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from esquadro.cli.analyses import break_option, id_option
from esquadro.cli.fit import fit_options, write_fit
from esquadro.cli.options import document_path, json_option, model_options
from esquadro.cli.ridge import ridge_options, write_biased
from esquadro.cli.terminal import remark, show
from esquadro.document import Result
from esquadro.errors import EsquadroError
from esquadro.message import Message

if TYPE_CHECKING:
    from esquadro.reporting.base import ModelReport


@click.command()
@model_options
@click.option(
    "-o",
    "--output",
    type=Path,
    metavar="FILE",
    required=True,
    callback=document_path,
    help="A .html, .docx, .xlsx, .md or .tex file.",
)
@fit_options
@ridge_options
@break_option
@id_option
@json_option
def report(output: Path, by: tuple[str, ...], as_json: bool, **model: Any) -> None:
    """Write a whole report: the fit in plain words, its checks and remedies.

    \b
    esquadro report herd_simulated.csv "PESNAS ~ . | gc" -o report.docx --lang pt
    """
    from esquadro.cli.model import analysed, fitted, requested
    from esquadro.reporting import result as reports

    own = {
        key: model.pop(key)
        for key in ("k", "max_vif", "trace", "pcomit", "test", "break_at", "id", "steps")
    }
    files = {key: model.pop(key) for key in ("outest", "outseb", "outstb", "plot")}
    effects, save, decimal_comma = (model.pop(key) for key in ("effects", "save", "decimal_comma"))
    model["copied"] = [own["id"]] if own["id"] else []
    options = reports.report_options(output, **own)
    if (by or model["responses"][1:]) and any((*files.values(), effects, save)):
        raise EsquadroError("--save, --effects, --outest and --plot are for one fit, not several.")
    result: Result
    if by:
        result = reports.report_by(*requested([output], by=by, **model), options)
        result.export(output)
    elif model["responses"][1:]:
        result = analysed(partial(reports.report_of, options=options), [output], **model)
        result.export(output)
    else:
        fit = fitted([output, effects, save, files["outest"], files["plot"]], **model)
        result = reports.report_of(fit, options)
        result.export(output)
        write_fit(fit, effects, save, decimal_comma)
        _write_beside(result, files, decimal_comma)
    show(result, as_json)
    remark(Message('The report is in "{path}".', path=output))


def _write_beside(result: "ModelReport", files: dict[str, Any], decimal_comma: bool) -> None:
    from esquadro.reporting.mixed import MixedReport
    from esquadro.reporting.result import DEFAULT_RULE
    from esquadro.shrinkage.api import ridge

    if isinstance(result, MixedReport) and result.study and files["plot"]:
        result.study.check.plot(files["plot"])
        files["plot"] = None
    if any(files.values()):  # These files are of ridge, whether or not the report has its chapter.
        biased = getattr(result, "biased", None) or ridge(result.fit, DEFAULT_RULE)
        write_biased(biased, decimal_comma=decimal_comma, **files)
