"""A fit with the derivation and the tests that were asked for beside it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from esquadro.document.several import Followed
from esquadro.linear.fit import require_fit
from esquadro.message import Message
from esquadro.models.model import Model


def followed(
    fit: Model,
    steps: bool,
    tests: Sequence[str],
    blaming: Callable[[str], AbstractContextManager[object]] = nullcontext,
) -> Followed:
    """`blaming` is entered with the name of each option, for a front end that places errors."""
    more: dict[str, Any] = {}
    # A plain fit should not wait for these imports.
    if steps:
        from esquadro.reporting import steps as derivation

        with blaming("steps"):
            more["steps"] = derivation.steps(require_fit(fit, Message("The derivation")))
    if tests:
        from esquadro.hypotheses import wald

        with blaming("test"):
            more["tests"] = [wald.test(fit, text) for text in tests]
    return Followed(fit, more)
