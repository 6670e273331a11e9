"""`esquadro report`."""

from pathlib import Path
from typing import Any

import click

from esquadro.cli.analyses import break_option, id_option
from esquadro.cli.fit import fit_options, write_fit
from esquadro.cli.options import document_path, json_option, model_options
from esquadro.cli.ridge import ridge_options, write_biased
from esquadro.cli.terminal import remark, show
from esquadro.errors import EsquadroError
from esquadro.message import Message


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
    from esquadro.cli.model import fitted, requested
    from esquadro.reporting import result as reports
    from esquadro.reporting.mixed import MixedReport
    from esquadro.shrinkage.api import ridge

    own = {
        key: model.pop(key)
        for key in ("k", "max_vif", "trace", "pcomit", "test", "break_at", "id", "steps")
    }
    files = {key: model.pop(key) for key in ("outest", "outseb", "outstb", "plot")}
    effects, save, decimal_comma = (model.pop(key) for key in ("effects", "save", "decimal_comma"))
    if by:
        from esquadro.grouped.api import fit_groups

        if any((*own.values(), *files.values(), effects, save)):
            raise EsquadroError(
                "With --by, the report is the groups' tables alone. For a whole one, choose a "
                "group with --where."
            )
        show(fit_groups(*requested([output], by=by, **model)), as_json, output)
        return
    outputs = [output, effects, save, files["outest"], files["plot"]]
    fit = fitted(outputs, copied=[own["id"]] if own["id"] else [], **model)
    result = reports.report(fit, output, **own)
    write_fit(fit, effects, save, decimal_comma)
    if isinstance(result, MixedReport) and result.study and files["plot"]:
        result.study.check.plot(files["plot"])
        files["plot"] = None
    if any(files.values()):  # These files are of ridge, whether or not the report has its chapter.
        biased = getattr(result, "biased", None) or ridge(fit, reports.DEFAULT_RULE)
        write_biased(biased, decimal_comma=decimal_comma, **files)
    show(result, as_json)
    remark(Message('The report is in "{path}".', path=output))
