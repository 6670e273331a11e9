"""`esquadro lasso`, `pls` and `path`."""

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
    save_option,
    together,
)
from esquadro.cli.terminal import show

if TYPE_CHECKING:
    from esquadro.models.model import Model

_outputs = together(save_option, plot_option, output_options)


class _Outputs:
    """It takes its own options from among the others."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.paths: list[Path | None] = [options.pop(key) for key in ("save", "plot", "output")]
        self._as_json = options.pop("as_json")
        self._decimal_comma = options.pop("decimal_comma")

    def write(self, model: "Model") -> None:
        save, plot, output = self.paths
        if save:
            model.save(save)
        show(model, self._as_json, output, self._decimal_comma, plot)


@click.command()
@model_options
@click.option(
    "--penalty",
    metavar="LAMBDA",
    help="A number; or, by cross-validation, min (the default) or 1se.",
)
@click.option(
    "--mix",
    metavar="ALPHA",
    default="1",
    callback=number,
    help="1 for the lasso, and less for the elastic net.",
)
@keep_option
@fold_options
@_outputs
def lasso(
    penalty: str | None,
    mix: float,
    keep: tuple[str, ...],
    folds: str | None,
    seed: int,
    **model: Any,
) -> None:
    """Shrink and select terms, by the lasso or the elastic net.

    \b
    esquadro lasso herd_simulated.csv "PESNAS ~ . - gc" --folds gc --penalty 1se
    """
    from esquadro.cli.model import requested
    from esquadro.regularised.api import lasso_of
    from esquadro.validation.assigning import folding_of

    outputs = _Outputs(model)
    folding = folding_of(folds, seed)
    request, source = requested(outputs.paths, more=folding.more, **model)
    outputs.write(lasso_of(request, source, folding, keep, penalty, mix))


@click.command()
@model_options
@click.option(
    "--components", metavar="N", help="How many; or, by cross-validation, min (the default) or 1se."
)
@keep_option
@fold_options
@_outputs
def pls(
    components: str | None, keep: tuple[str, ...], folds: str | None, seed: int, **model: Any
) -> None:
    """Fit by partial least squares, as for spectra."""
    from esquadro.cli.model import requested
    from esquadro.regularised.api import pls_of
    from esquadro.validation.assigning import folding_of

    outputs = _Outputs(model)
    folding = folding_of(folds, seed)
    request, source = requested(outputs.paths, more=folding.more, **model)
    outputs.write(pls_of(request, source, folding, keep, components))


@click.command()
@model_options
@click.option("--k", metavar="K", help="A ridge constant, or a rule such as vif; 0 by default.")
@click.option(
    "--max-vif",
    metavar="VIF",
    default="10",
    callback=number,
    help="The limit for the vif rules; 10 by default.",
)
@_outputs
def path(k: str | None, max_vif: float, **model: Any) -> None:
    """Split each correlation with the response into direct and indirect effects."""
    from esquadro.cli.model import fitted
    from esquadro.shrinkage import path_analysis

    outputs = _Outputs(model)
    outputs.write(path_analysis.path(fitted(outputs.paths, **model), k, max_vif=max_vif))
