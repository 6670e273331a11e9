"""The methods paragraph: what was done to which data, and how to do it again."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from esquadro.document import Block, Note
from esquadro.document.style import current_style
from esquadro.formula.inputs import read_inputs
from esquadro.inference.covariances import CLASSICAL
from esquadro.linear.fit import Fit
from esquadro.message import Message, quoted
from esquadro.models.remedy import Advice, Remedy
from esquadro.sources import Source, as_series
from esquadro.sources.files import Files
from esquadro.translation import current
from esquadro.version import __version__

_MOST_LISTED = 5


def checksums(fit: Fit) -> list[Message]:
    source = fit.source
    if source is None or (source.cluster and not isinstance(source, Files)):
        return []
    if not isinstance(source, Files):
        digest = _of_columns(source, fit.design.keys)
        return [Message("SHA-256 of the columns used: {digest}", digest=digest)]
    digests = source.digests()
    if len(digests) > _MOST_LISTED:
        digest = hashlib.sha256("".join(digests).encode()).hexdigest()
        return [
            Message(
                "SHA-256 of the {count:,} files' own, in order: {digest}",
                count=len(digests),
                digest=digest,
            )
        ]
    pairs = zip(source.paths, digests, strict=True)
    return [
        Message("SHA-256 of {name}: {digest}", name=quoted(path.name), digest=d)
        for path, d in pairs
    ]


def methods(fit: Fit) -> Message:
    text = (
        "The model {formula} was fitted to {n:,} observations with esquadro {version}. Method: "
        "{method}. Covariance of the estimates: {covariance}. Tests are two-sided, and intervals "
        "are of {level:g}%. At least {digits} digits of each estimate and standard error hold."
    )
    covariance = Message("classical") if fit.cov == CLASSICAL else fit.cov
    values = {
        "formula": fit.formula.replace("`", ""),
        "n": fit.n,
        "version": __version__,
        "digits": fit.digits,
    }
    return Message(text, method=fit.title, covariance=covariance, level=100 * fit.level, **values)


def repeating(again: Remedy, sums: list[Message]) -> Iterator[Block]:
    labels, levels = current_style()
    style = {"labels": dict(labels) or None, "stars": list(levels) or None}
    again = replace(again, options={**again.options, **style, "lang": current()})
    yield Advice(Message("To make this report again:"), again).note
    yield from map(Note, sums)


def _of_columns(source: Source, keys: list[str]) -> str:
    """Column by column, so that the size of the batches changes nothing."""
    digests = [hashlib.sha256(key.encode()) for key in keys]
    for batch in read_inputs(source, keys):
        for key, digest in zip(keys, digests, strict=True):
            values = as_series(batch.columns[key])
            if values.dtype.is_numeric():
                digest.update(values.cast(pl.Float64).to_numpy().tobytes())
            else:
                digest.update(
                    (values.cast(pl.String).fill_null("") + "\0").str.join("").item().encode()
                )
    return hashlib.sha256(b"".join(digest.digest() for digest in digests)).hexdigest()
