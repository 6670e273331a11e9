"""Opening a saved model of any kind."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from esquadro.errors import EsquadroError, path_of
from esquadro.linear.fit import Fit
from esquadro.linear.restoring import restored, restored_fit
from esquadro.message import Message
from esquadro.multilevel.result import Mixed, restored_mixed
from esquadro.output import reason_of
from esquadro.regularised.lasso import restored_lasso
from esquadro.regularised.model import Regularised
from esquadro.regularised.pls import restored_pls
from esquadro.regularised.solved import restored_solved
from esquadro.resistance.result import Resistant, restored_resistant
from esquadro.shrinkage.restoring import restored_biased
from esquadro.shrinkage.results import Pcr, Ridge
from esquadro.shrinkage.wide_pcr import restored_wide_pcr
from esquadro.shrinkage.wide_ridge import restored_wide_ridge

Loaded = Fit | Ridge | Pcr | Resistant | Mixed | Regularised
_OF_EQUATIONS: dict[str, Callable[..., Regularised]] = {
    "lasso": restored_lasso,
    "pls": restored_pls,
    "ridge": restored_wide_ridge,
    "pcr": restored_wide_pcr,
}


def load(path: str | PathLike[str]) -> Loaded:
    """The model that `save` wrote. It answers all that needs no rows."""
    path = path_of(path)
    try:
        with path.open("rb") as stream:
            # A data file given by mistake may be huge.
            head = stream.read(1024)
            text = head + stream.read() if b"{" in head[:16] else head
    except OSError as error:
        message = 'Cannot read "{path}": {reason}.'
        raise EsquadroError(message, path=path, reason=reason_of(error)) from error
    return _model(text, f'"{path}"', ())


def loads(text: str | bytes, inputs: Sequence[str] = ()) -> Loaded:
    """The same from the file's content. No output of the model will overwrite the `inputs`."""
    return _model(text, Message("The text"), inputs)


def _model(text: str | bytes, label: object, inputs: Sequence[str]) -> Loaded:
    def build(saved: dict[str, Any]) -> Loaded:
        paths = list(map(Path, inputs))
        if equation := saved.get("equation"):
            method = equation["method"]
            return _OF_EQUATIONS[method](*restored_solved(saved, paths), equation[method])
        fit = replace(restored_fit(saved), earlier_files=paths)
        if "mixed" in saved:
            return restored_mixed(fit, saved["mixed"])
        if "resistant" in saved:
            return restored_resistant(fit, saved["resistant"])
        return fit if saved["shrinkage"] is None else restored_biased(fit, saved["shrinkage"])

    return restored(text, label, build)
