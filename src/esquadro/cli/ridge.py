"""`esquadro ridge`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from esquadro.cli.options import (
    fold_options,
    keep_option,
    model_options,
    number,
    output_options,
    plot_option,
    rows_path,
    save_option,
    together,
)
from esquadro.cli.terminal import show
from esquadro.document import Illustrated
from esquadro.errors import EsquadroError

if TYPE_CHECKING:
    from esquadro.shrinkage.results import Pcr, Ridge

ridge_options = together(
    click.option(
        "--k",
        metavar="K",
        help='A number; one for each term ("A=0.01 B=0.02"); or a rule: hkb, lawless-wang, '
        "kibria-gm, kibria-median, mallows, gcv, press, vif, vif-weighted, reml, cv.",
    ),
    click.option(
        "--max-vif",
        metavar="VIF",
        callback=number,
        help="The limit for the vif rules; 10 by default.",
    ),
    click.option("--trace", metavar="GRID", help='Values of k to trace: "0.01 to 0.05 by .001".'),
    click.option("--pcomit", type=int, metavar="M", help="In place of ridge, omit M components."),
    click.option(
        "--outest", type=Path, metavar="FILE", callback=rows_path, help="Write SAS's OUTEST table."
    ),
    click.option("--outseb", is_flag=True, help="Add standard errors to OUTEST."),
    click.option("--outstb", is_flag=True, help="Add standardised estimates to OUTEST."),
    plot_option,
)


@click.command()
@model_options
@ridge_options
@click.option(
    "--components",
    metavar="N",
    help="In place of ridge, keep N principal components; or, by cross-validation, min or 1se.",
)
@keep_option
@fold_options
@save_option
@output_options
def ridge(
    k: str | None,
    max_vif: float | None,
    trace: str | None,
    pcomit: int | None,
    components: str | None,
    outest: Path | None,
    outseb: bool,
    outstb: bool,
    decimal_comma: bool,
    plot: Path | None,
    save: Path | None,
    output: Path | None,
    as_json: bool,
    **model: Any,
) -> None:
    """Remedy collinearity by ridge, or by principal components.

    \b
    esquadro ridge herd_simulated.csv "PESNAS ~ . - gc" --k vif-weighted
    esquadro ridge MODEL.json --trace "0 to 0.05 by .001" --plot trace.png
    """
    from esquadro.cli.model import fitted
    from esquadro.shrinkage import api

    of_components = components if pcomit is None else pcomit
    api.require_one_remedy(of_components, k, max_vif, trace)
    if (outseb or outstb) and not outest:
        raise EsquadroError("--outseb and --outstb add rows to --outest FILE. Give that too.")
    own = {key: model.pop(key) for key in ("keep", "folds", "seed")}
    fit = fitted([outest, plot, save, output], may_be_wide=True, folds=own["folds"], **model)
    limit: dict[str, Any] = {} if max_vif is None else {"max_vif": max_vif}
    result = (
        api.ridge(fit, k, trace=trace, **limit, **own)
        if of_components is None
        else api.pcr(fit, pcomit, components=components, **own)
    )
    write_biased(result, outest, outseb, outstb, decimal_comma, plot)
    if save:
        result.save(save)
    show(result, as_json, output, decimal_comma)


def write_biased(
    model: "Ridge | Pcr",
    outest: Path | None,
    outseb: bool,
    outstb: bool,
    decimal_comma: bool,
    plot: Path | None,
) -> None:
    from esquadro.document.export import write_rows

    if outest and not hasattr(model, "outest"):
        raise EsquadroError(
            "OUTEST needs least squares beside the estimates. Write them with -o FILE.csv."
        )
    if plot and not isinstance(model, Illustrated):
        raise EsquadroError(
            "A given number of components has no plot. See {option.components:min}."
        )
    if outest:
        write_rows([model.outest(seb=outseb, stb=outstb)], outest, model.inputs, decimal_comma)
    if plot and isinstance(model, Illustrated):
        model.plot(plot)
