"""What analyses, and users, may ask of a model of any kind."""

import math
import pkgutil
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from operator import call
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack

import polars as pl

from esquadro.arrays import Floats
from esquadro.document import Result
from esquadro.errors import EsquadroError, path_of
from esquadro.formula.design import Design
from esquadro.formula.layout import Layout
from esquadro.inference.combinations import Combinations
from esquadro.inference.covariances import CLASSICAL
from esquadro.inference.estimates import Estimates
from esquadro.message import Message, listed, quoted
from esquadro.models.naming import Naming, titles_of
from esquadro.models.prediction import Interval, Predictor, ProjectedPredictions
from esquadro.models.predictions import Predictions
from esquadro.models.request import Request
from esquadro.models.support import Support, lacking
from esquadro.output import atomic_write
from esquadro.sources import NameFinder, ReadOptions, Source, augmented


class Coefficient(NamedTuple):
    """One row of `coefficients`, with NaN for a figure that does not exist."""

    term: str
    estimate: float
    std_error: float
    t: float
    p_value: float
    ci_low: float
    ci_high: float
    df: float


class UnknownTermError(EsquadroError, KeyError):
    pass


class Model(Result):
    """An estimated equation. A new kind fills in the abstract methods, and lists its `support`."""

    request: Request
    source: Source | None
    """The rows, for the questions that need them. A loaded model has none."""

    _PLUMBING = (
        *Result._PLUMBING,
        *(
            "combinations",
            "design",
            "figures",
            "kind",
            "layout",
            "predictor",
            "predictions",
            "refusal",
            "request",
            "rows",
        ),
        *("abbreviation", "saved", "source", "support", "supports", "term_dfs", "titles"),
    )

    @property
    @abstractmethod
    def layout(self) -> Layout: ...

    @property
    @abstractmethod
    def kind(self) -> Message:
        """What it is, for a refusal, as a plural noun: "instruments"."""

    @property
    @abstractmethod
    def abbreviation(self) -> Message:
        """Of its method, to head a narrow column."""

    @property
    @abstractmethod
    def support(self) -> Collection[Support]:
        """All but `Support.ROWS`, which goes by the source."""

    @property
    @abstractmethod
    def n(self) -> int:
        """The number of observations."""

    @property
    @abstractmethod
    def coefficients(self) -> pl.DataFrame:
        """A row for each term, which begins with term, estimate and std_error."""

    @property
    @abstractmethod
    def std_errors(self) -> Floats: ...

    @property
    @abstractmethod
    def estimates(self) -> Floats:
        """In the order of `terms`."""

    @property
    @abstractmethod
    def sigma(self) -> float:
        """The residual standard deviation."""

    @abstractmethod
    def term_dfs(self) -> Sequence[float | None]:
        """The degrees of freedom of each coefficient's t, where it has one."""

    @abstractmethod
    def figures(self) -> Estimates:
        """Of each coefficient."""

    @abstractmethod
    def residuals(self) -> pl.DataFrame:
        """For each row used: its number in the data, and observed, fitted and residual values."""

    @abstractmethod
    def at_level(self, level: float) -> Self:
        """The same model with intervals of another confidence level."""

    def predictor(self) -> Predictor:
        """For a model in the basis of least squares. Any other has its own `predictions`."""
        raise NotImplementedError

    def predictions(
        self, data: Any, interval: str | None, keep: Sequence[str], options: Mapping[str, Any]
    ) -> Predictions:
        return ProjectedPredictions(self.predictor(), data, interval, keep, options)

    def refusal(self, analysis: Message, need: Support) -> EsquadroError:
        return EsquadroError("{text}", text=need.value.filled(analysis=analysis, kind=self.kind))

    @abstractmethod
    def saved(self) -> str:
        """The text of its file."""

    def combinations(self, weights: Floats, constants: Floats) -> Combinations:
        """weights·estimates − constants, under `Support.COMBINATIONS`."""
        raise self.refusal(Message("This"), Support.COMBINATIONS)

    def supports(self, need: Support) -> bool:
        return self.source is not None if need is Support.ROWS else need in self.support

    def rows(self) -> Source:
        if self.source is None:
            raise self.refusal(Message("This"), Support.ROWS)
        return self.source

    @property
    def design(self) -> Design:
        return self.layout.design

    @property
    def formula(self) -> str:
        return self.design.formula

    @property
    def level(self) -> float:
        """The confidence level of its intervals."""
        return self.request.level

    @property
    def cov(self) -> str:
        """The name of the covariance of its estimates."""
        return CLASSICAL

    @property
    def terms(self) -> list[str]:
        """The name of each coefficient."""
        return list(self.layout.labels)

    @property
    def titles(self) -> Mapping[str, str]:
        """The labels that the file has for its columns."""
        return titles_of(self.design, self.source)

    def paper_names(self, labels: Mapping[str, str]) -> dict[str, str]:
        naming = Naming(self.design, self.titles, labels)
        return naming.names(self.layout.columns, self.source.names if self.source else ())

    def __getitem__(self, term: str) -> Coefficient:
        """The figures of one coefficient: ``fit["educ"].p_value``."""
        terms = self.terms
        matches = NameFinder(terms).matches(str(term))
        if len(matches) != 1:
            raise UnknownTermError(
                "There is no coefficient {name}. The coefficients are {names}.",
                name=quoted(term),
                names=listed(terms, 20),
            )
        place = terms.index(matches[0])
        own = {name: float(values[place]) for name, values in self.figures()._asdict().items()}
        df = self.term_dfs()[place]
        return Coefficient(matches[0], **own, df=math.nan if df is None else df)

    def __contains__(self, term: object) -> bool:
        return len(NameFinder(self.terms).matches(str(term))) == 1

    __iter__ = None  # Or Python would iterate by asking for the terms 0, 1, 2 and so on.

    if not TYPE_CHECKING:  # Or no misspelt name would be an error of type.
        __getattr__ = lacking

    def _ipython_key_completions_(self) -> list[str]:
        return self.terms

    def predict(
        self,
        new: Any = None,
        interval: Interval | None = None,
        level: float | None = None,
        keep: Sequence[str] = (),
        **options: Unpack[ReadOptions],
    ) -> pl.DataFrame:
        """`row` and `predicted` for each new row; with an interval, `std_error`, `lower`, `upper`.

        `new` is any data, or one row as a dict of values or a pandas Series. Without it, the rows
        are those fitted. A "confidence" interval is for the mean response, a "prediction" one for
        one observation. The columns named in `keep` are copied from the data.

        `outside` marks new rows beyond those fitted. A transformed response also comes back on its
        own scale: `median`, `smeared_mean`, `original_lower` and `original_upper`.
        """
        model = self if level is None else self.at_level(level)
        rows = self.rows() if new is None else new
        predictions = model.predictions(rows, interval, keep, options)
        return pl.concat(predictions, how="vertical_relaxed")

    def fitted(self) -> pl.DataFrame:
        """For each row used: its number in the data, and its fitted value."""
        return self.residuals().select("row", "fitted")

    def augment(self, fitted: str = "fitted", residual: str = "residual") -> Any:
        """The whole of the data, as the kind of table that was given, with two more columns.

        They are null for the rows that were not used. Files give a Polars table.
        """
        if not (isinstance(fitted, str) and isinstance(residual, str)):
            raise EsquadroError("augment() takes only names. For other rows, use predict().")
        found = self.residuals()
        more = [found["fitted"].alias(fitted), found["residual"].alias(residual)]
        return augmented(self.rows(), found["row"].to_numpy() - 1, more)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON, with no rows in it. `esquadro.load` reads it back."""
        path = path_of(path)
        text = self.saved()
        with atomic_write(path, self.inputs) as stream:
            stream.write(text.encode() + b"\n")

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the saved model and one public name, so no change of ours can break it."""
        return call, (_Public("loads"), self.saved(), [str(path) for path in self.inputs])

    def _reduce_for_workers(self) -> tuple[Any, ...]:
        without_rows = {"source": None, "request": self.request._replace(data=None, client=None)}
        return object.__new__, (type(self),), vars(self) | without_rows


class _Public(NamedTuple):
    name: str

    def __reduce_ex__(self, _protocol: object) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (f"esquadro:{self.name}",)


class OfModel(Result):
    """The result of an analysis of one model."""

    fit: Model

    @property
    def inputs(self) -> Sequence[Path]:
        return self.fit.inputs

    def paper_names(self, labels: Mapping[str, str]) -> dict[str, str]:
        return self.fit.paper_names(labels)


def residuals_by_prediction(model: Model, plain: Model) -> pl.DataFrame:
    """For a model that has only its predictions, beside a plain one of the same rows."""
    predictor = model.predictor()._replace(extent=lambda: None)
    fitted = pl.concat(ProjectedPredictions(predictor, model.rows(), None, (), {}))["predicted"]
    observed = plain.residuals().select("row", "observed")
    return observed.with_columns(fitted=fitted, residual=observed["observed"] - fitted)


def require(model: object, analysis: Message, *needs: Support) -> Model:
    if not isinstance(model, Model):
        raise EsquadroError(
            "{analysis} takes a model, such as a least-squares fit, not a {kind}.",
            analysis=analysis,
            kind=type(model).__name__,
        )
    for need in needs:
        if not model.supports(need):
            raise model.refusal(analysis, need)
    return model
