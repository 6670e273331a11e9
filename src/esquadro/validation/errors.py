"""The errors of some fits on the folds that each was not fitted to."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from esquadro.arrays import Floats, Integers, Mask
from esquadro.errors import EsquadroError
from esquadro.message import Message, listed
from esquadro.parallel import ordered_map, single_blas_thread, thread_count
from esquadro.progress import progress
from esquadro.validation.folds import Folds
from esquadro.validation.training import Solutions, Training, squared_errors

Value = TypeVar("Value")
_NO_COLUMNS = np.zeros(0, np.int64)
Method = Callable[[Training], Solutions]
"""It gives a fit for each setting, the simplest first."""

_FEWEST_THREADED = 40


class Validation(NamedTuple):
    errors: Floats
    """The mean squared error of each setting, with a row for each fold."""
    weights: Floats
    """Of the folds."""
    description: Message
    lone_columns: Sequence[int] = ()
    """Those that vary in one fold alone, and are constant without it."""

    @property
    def mean(self) -> Floats:
        mean: Floats = self.weights @ self.errors / self.weights.sum()
        return mean

    @property
    def std_error(self) -> Floats:
        """From the spread of the folds, as glmnet's."""
        spread = self.weights @ np.square(self.errors - self.mean) / self.weights.sum()
        std_error: Floats = np.sqrt(spread / (len(self.weights) - 1))
        return std_error

    @property
    def best(self) -> int:
        """Of those that differ only by rounding, the simplest."""
        return int(np.argmax(self.mean <= self.mean.min() * (1 + 1e-10)))

    @property
    def simplest_good(self) -> int:
        """Within one standard error of the best."""
        return int(np.argmax(self.mean <= (self.mean + self.std_error)[self.best]))

    def notes(self, labels: Sequence[str]) -> Iterator[Message]:
        yield Message("Cross-validation: {folds}.", folds=self.description)
        if self.lone_columns:
            text = (
                "These vary in one fold alone, which is therefore predicted without them: {names}."
            )
            yield Message(text, names=listed(labels[j] for j in self.lone_columns))


def whole_of(folds: Folds, kept: Integers = _NO_COLUMNS) -> Training:
    return Training(folds, np.ones(len(folds), bool), kept)


def for_each_set(work: Callable[[Mask], Value], folds: Folds, sets: Sequence[Mask]) -> list[Value]:
    threads = thread_count() if folds.width >= _FEWEST_THREADED else 1
    found = []
    with progress(Message("Fitting to the folds")) as bar, single_blas_thread(threads > 1):
        for own in ordered_map(work, sets, threads):
            found.append(own)
            bar.reach(len(found) / len(sets))
    return found


def require_folds(folds: Folds, least: int = 2) -> None:
    if len(folds) < least:
        raise EsquadroError(
            "This needs at least {least} folds, and the rows used make {count}. Choose other "
            "{option.folds}.",
            least=least,
            count=len(folds),
        )


def errors_on(training: Training, solutions: Solutions) -> Floats:
    """A row for each fold that it left out."""
    left_out = np.flatnonzero(~training.chosen).tolist()
    folds = training.folds
    equations = training.equations(solutions)
    return np.array(
        [squared_errors(equations, folds.left_out(f)) / folds.weights[f] for f in left_out]
    )


def error_of_no_slope(whole: Training) -> float:
    """What an error of prediction is measured against."""
    if whole.folds.absorption is None or len(whole.folds) < 2:
        return whole.deviation**2
    none = Solutions(np.zeros((1, 0)), np.zeros(0, np.int64))
    return float(
        validated(Training(whole.folds, whole.chosen, whole.kept[:0]), lambda _: none).mean[0]
    )


def lone_columns(are_constant: Sequence[Mask]) -> list[int]:
    """Those that are constant in some training sets, and not in all."""
    places: list[int] = np.flatnonzero(
        np.any(are_constant, axis=0) & ~np.all(are_constant, axis=0)
    ).tolist()
    return places


def validated(whole: Training, method: Method) -> Validation:
    """From the fits to each training set."""
    return _validation(whole, method, with_whole=False)[1]


def cross_validated(whole: Training, method: Method) -> tuple[Solutions, Validation]:
    """With the fits to all the rows, which are made alongside."""
    (solutions,), validation = _validation(whole, method, with_whole=True)
    return solutions, validation


def _validation(
    whole: Training, method: Method, with_whole: bool
) -> tuple[list[Solutions], Validation]:
    folds = whole.folds
    require_folds(folds)
    of_whole = []

    def work(chosen: Mask) -> tuple[Floats, Mask] | None:
        if chosen.all():
            of_whole.append(method(whole))
            return None
        training = Training(folds, chosen, whole.kept)
        return errors_on(training, method(training)), training.is_constant

    sets = [*[whole.chosen] * with_whole, *~np.eye(len(folds), dtype=bool)]
    errors, are_constant = zip(*filter(None, for_each_set(work, folds, sets)), strict=True)
    lone = lone_columns(are_constant)
    return of_whole, Validation(np.vstack(errors), folds.weights, folds.description, lone)
