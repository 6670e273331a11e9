"""Opening a saved model of any kind."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from esquadro.errors import EsquadroError, path_of
from esquadro.linear.fit import Fit
from esquadro.linear.restoring import restored
from esquadro.message import Message
from esquadro.multilevel.result import Mixed, restored_mixed
from esquadro.output import reason_of
from esquadro.resistance.result import Resistant, restored_resistant
from esquadro.shrinkage.restoring import restored_biased
from esquadro.shrinkage.results import Pcr, Ridge

Loaded = Fit | Ridge | Pcr | Resistant | Mixed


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
    def build(fit: Fit, saved: dict[str, Any]) -> Loaded:
        fit = replace(fit, earlier_files=list(map(Path, inputs)))
        if "mixed" in saved:
            return restored_mixed(fit, saved["mixed"])
        if "resistant" in saved:
            return restored_resistant(fit, saved["resistant"])
        return fit if saved["shrinkage"] is None else restored_biased(fit, saved["shrinkage"])

    return restored(text, label, build)
