"""Every analysis, by what a researcher wants to know, with how to run it and to repeat it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import esquadro as eq
from esquadro.app.bench import Bench
from esquadro.app.fields import MisplacedError, blaming
from esquadro.app.rows import DataView, PredictedRows, rows_from
from esquadro.document import Result
from esquadro.errors import EsquadroError
from esquadro.grouped.api import fit_groups
from esquadro.linear.estimators import LEAST_SQUARES
from esquadro.message import Message
from esquadro.models.model import Model
from esquadro.models.remedy import Remedy, further, python_call, refit
from esquadro.models.request import Request
from esquadro.multilevel.api import on_the_same_rows
from esquadro.regularised.api import lasso_of, pls_of
from esquadro.reporting.followed import followed
from esquadro.sources import NameFinder, open_source
from esquadro.validation.assigning import folding_of

Options = Mapping[str, Any]
_SHOWN_ROWS = 12
_MOST_COPIED = 20


class Outcome(NamedTuple):
    result: Result
    commands: Sequence[Remedy]
    """What a shell would run for the same."""
    python: Sequence[str]


Runner = Callable[[Bench, Request, Options], Outcome]


class Analysis(NamedTuple):
    title: Message
    run: Runner
    usual: str = ""
    """The names of its fields."""
    rare: str = ""
    is_by_response: bool = True
    """Whether it is run for each request. If not, it is given one with no formula."""

    @property
    def fields(self) -> list[str]:
        return f"{self.usual} {self.rare}".split()


def _fitting(request: Request, name: str = "fit") -> str:
    return f"{name} = {refit(request).in_python()}"


def _of_fit(function: str, command: str = "", **flags: Any) -> Runner:
    """For one that Python and the command line both give with the same options."""

    def run(bench: Bench, request: Request, options: Options) -> Outcome:
        folds = folding_of(options.get("folds"), 0).more
        request = request.without(folds)
        result = getattr(eq, function)(bench.fitted(request, tuple(folds)), **options)
        again = further(request, command or function, **flags, **options)
        return Outcome(
            result, [again], [_fitting(request), python_call(f"eq.{function}", "fit", **options)]
        )

    return run


def _of_input(function: str, wanting: Message) -> Runner:
    def run(bench: Bench, request: Request, options: Options) -> Outcome:
        bench.fitted(request)
        if not (name := options.get("of") or bench.likeliest(function)):
            raise MisplacedError("hint", EsquadroError("{text}", text=wanting))
        return _of_fit(function)(bench, request, {**options, "of": name})

    return run


def _data(bench: Bench, request: Request, options: Options) -> Outcome:
    with blaming("file"):
        reading = eq.read(request.data, **request.reading)
        rows = rows_from(bench.source, options.get("first_row", 1), _SHOWN_ROWS)
    python = python_call("eq.read", repr(bench.shelf.name), **request.reading)
    return Outcome(DataView(reading, rows), [further(request, "inspect")], [python])


def _fit(bench: Bench, request: Request, options: Options) -> Outcome:
    fit = bench.fitted(request)
    steps = options.get("steps", False)
    texts = options.get("test", ())
    result = followed(fit, steps, texts, blaming)
    python = [
        _fitting(request),
        *(["eq.steps(fit)"] if steps else []),
        *(python_call("eq.test", "fit", repr(text)) for text in texts),
    ]
    return Outcome(result if result.more else fit, [further(request, "fit", **options)], python)


def _anova(bench: Bench, request: Request, options: Options) -> Outcome:
    if not (against := options.get("against")):
        kind = {"type": int(options["type"])} if options.get("type") in ("1", "3") else {}
        return _of_fit("anova")(bench, request, kind)
    fit = bench.fitted(request)
    with blaming("against"):
        result = eq.anova(*on_the_same_rows(fit, against))
    python = [
        _fitting(request),
        _fitting(request._replace(formula=against), "other"),
        "eq.anova(fit, other)",
    ]
    return Outcome(result, [further(request, "anova", against=against)], python)


def _groups(_: Bench, request: Request, options: Options) -> Outcome:
    if "by" not in options:
        raise MisplacedError("hint", EsquadroError("Choose the column that makes the groups."))
    own = request._replace(by=options["by"])
    python = python_call(
        "eq.ols_by",
        repr(request.formula),
        repr(request.data.name),
        **options,
        **request.keywords(),
        **request.reading,
    )
    return Outcome(fit_groups(own, own.opened()), [further(request, "fit", **options)], [python])


def _trial(bench: Bench, request: Request, options: Options) -> Outcome:
    model = bench.state.model
    if model.typed:
        raise MisplacedError(
            "formula",
            EsquadroError("A trial goes by the roles, and not by a formula. Go back to them."),
        )
    roles = {
        "treatment": "factor",
        "dose": "dose",
        "block": "block",
        "covariate": "predictor",
        "replicate": "replicate",
    }
    given: dict[str, Any] = {
        key: names for key, role in roles.items() if (names := model.named(role))
    }
    if not (model.responses() and given.keys() & {"treatment", "dose"}):
        text = (
            "A trial goes by the roles of the columns. Choose a response, its treatments or doses, "
            "and any blocks."
        )
        raise MisplacedError("hint", EsquadroError(text))
    own = model.request("y ~ 1", bench.shelf, bench.reading)
    has_more = own.keywords().keys() - {"where", "level"} or model.named("absorbed", "random")
    if (
        has_more
        or model.has_rest
        or any(model.shapes.get(name) for name in model.named("predictor"))
    ):
        raise EsquadroError(
            "A trial takes plain treatments, doses, blocks and predictors, with a filter and a "
            "confidence level. Clear the model's other choices."
        )
    split = {"main_plot": model.main_plot} if model.main_plot else {}
    given = {"response": model.responses(), **given, **split, **options}
    again = further(request._replace(where=own.where, level=own.level), "trial", **given)
    result = eq.trial(bench.shelf, **given, **own.keywords(), **bench.reading)
    return Outcome(result, [again], [again.in_python()])


def _pcr(bench: Bench, request: Request, options: Options) -> Outcome:
    return _of_fit("pcr", "ridge")(bench, request, {"components": "min", **options})


def _penalised(function: str) -> Runner:
    def run(_: Bench, request: Request, options: Options) -> Outcome:
        folding = folding_of(options.get("folds"), options.get("seed", 0))
        shared = (request, request.opened(folding.more), folding, options.get("keep", ()))
        result = (
            lasso_of(*shared, options.get("penalty"), options.get("mix", 1.0))
            if function == "lasso"
            else pls_of(*shared, options.get("components"))
        )
        settings = {
            name: value
            for name, value in request.settings().items()
            if name in ("where", "weights", "freq")
        }
        python = python_call(
            f"eq.{function}",
            repr(request.formula),
            repr(request.data.name),
            **options,
            **settings,
            **request.reading,
        )
        return Outcome(result, [further(request, function, **options)], [python])

    return run


def _predict(bench: Bench, request: Request, options: Options) -> Outcome:
    fit = bench.fitted(request)
    with blaming("new"):
        new = bench.cabinet.shelf(options["new"]) if "new" in options else bench.shelf
    reading = dict(request.reading) if new is bench.shelf else {}
    shown: list[str] = []
    interval = {"interval": options["interval"]} if "interval" in options else {}
    with suppress(EsquadroError):  # So that the rows can be told apart.
        names = NameFinder(open_source(new, reading).names)
        shown = [own for name in bench.inputs[:_MOST_COPIED] for own in names.matches(name)]
    saving = further(request, "fit", save="model.json")
    predicting = Remedy(
        Request("", ["model.json", new.name], LEAST_SQUARES, reading=reading),
        "predict",
        {**interval, "id": shown},
    )
    python = python_call("fit.predict", repr(new.name), **interval, keep=shown, **reading)
    return Outcome(
        PredictedRows(fit, new, options.get("interval"), shown, reading),
        [saving, predicting],
        [_fitting(request), python],
    )


def _merge(bench: Bench, request: Request, options: Options) -> Outcome:
    if "new" not in options:
        raise MisplacedError(
            "hint", EsquadroError("Choose a file that has more rows of the same columns.")
        )
    fit = bench.fitted(request)
    try:
        other = request._replace(data=bench.cabinet.shelf(options["new"]))
        result = eq.merge(fit, bench.fitted(other))
    except EsquadroError as error:
        raise MisplacedError("new", error) from None
    adding = Remedy(Request("", ["model.json"], LEAST_SQUARES), "merge", {"add": other.data.name})
    python = [_fitting(request), _fitting(other, "more"), "eq.merge(fit, more)"]
    return Outcome(result, [further(request, "fit", save="model.json"), adding], python)


def _compare(bench: Bench, _: Request, options: Options) -> Outcome:
    if not bench.state.kept:
        raise MisplacedError(
            "hint",
            EsquadroError(
                "Keep a model, change it, and keep it again. They are set side by side here."
            ),
        )
    requests: dict[str, Request] = {}
    for name, model in bench.state.kept.items():
        each = bench.requests(model)
        requests |= {
            f"{name}.{place}" if each[1:] else name: own for place, own in enumerate(each, start=1)
        }
    models: dict[str, Model] = {name: bench.fitted(own) for name, own in requests.items()}
    files = [f"model{place}.json" for place in range(1, len(models) + 1)]
    commands = [
        further(own, "fit", save=file) for own, file in zip(requests.values(), files, strict=True)
    ]
    commands.append(
        Remedy(Request("", files, LEAST_SQUARES), "compare", {"name": list(models), **options})
    )
    python = ["fits = {}", *(_fitting(own, f"fits[{name!r}]") for name, own in requests.items())]
    return Outcome(
        eq.compare(models, **options),
        commands,
        [*python, python_call("eq.compare", "fits", **options)],
    )


def _report(bench: Bench, request: Request, options: Options) -> Outcome:
    found = _of_fit("report")(bench, request, options)
    again = replace(found.commands[0], options={**options, "output": "report.docx"})
    return found._replace(
        commands=[again],
        python=[_fitting(request), python_call("eq.report", "fit", "'report.docx'", **options)],
    )


_FOLDS = "folds seed"
QUESTIONS: list[tuple[Message, dict[str, Analysis]]] = [
    (
        Message("What is in the file?"),
        {"data": Analysis(Message("The data"), _data, "first_row", is_by_response=False)},
    ),
    (
        Message("What explains it?"),
        {
            "fit": Analysis(Message("Coefficients"), _fit, rare="test steps"),
            "anova": Analysis(Message("Analysis of variance"), _anova, "type", "against"),
            "curve": Analysis(
                Message("Curve and optimum"),
                _of_input("curve", Message("A curve needs a numeric predictor, or a dose.")),
                "of within",
                "degree at",
            ),
            "slopes": Analysis(
                Message("Average slopes"),
                _of_input("slopes", Message("Slopes need a numeric predictor.")),
                "of within",
                "at compare control",
            ),
            "path": Analysis(Message("Path analysis"), _of_fit("path"), "k", "max_vif"),
            "groups": Analysis(Message("A fit for each group"), _groups, "by"),
        },
    ),
    (
        Message("Which treatments differ?"),
        {
            "trial": Analysis(
                Message("Field trial"),
                _trial,
                "compare",
                "control degree response",
                False,
            ),
            "means": Analysis(
                Message("Adjusted means"),
                _of_input("means", Message("Means need a factor, or a dose.")),
                "of within compare",
                "control at contrast",
            ),
        },
    ),
    (
        Message("Can I trust the fit?"),
        {
            "check": Analysis(Message("Assumptions"), _of_fit("check"), rare="break_at"),
            "influence": Analysis(
                Message("Influential rows"), _of_fit("influence"), rare="id dfbetas"
            ),
            "collinearity": Analysis(
                Message("Multicollinearity"), _of_fit("collinearity"), rare="matrices"
            ),
        },
    ),
    (
        Message("Too many terms?"),
        {
            "remedies": Analysis(
                Message("Which remedy?"),
                _of_fit("remedies", "collinearity", remedies=True),
                rare=_FOLDS,
            ),
            "select": Analysis(
                Message("Choosing terms"),
                _of_fit("select"),
                "method criterion",
                f"keep best enter stay max_vif {_FOLDS}",
            ),
            "ridge": Analysis(
                Message("Ridge"), _of_fit("ridge"), "k", f"max_vif trace keep {_FOLDS}"
            ),
            "pcr": Analysis(Message("Principal components"), _pcr, "components", f"keep {_FOLDS}"),
            "lasso": Analysis(
                Message("Lasso"), _penalised("lasso"), "penalty", f"mix keep {_FOLDS}"
            ),
            "pls": Analysis(Message("PLS"), _penalised("pls"), "components", f"keep {_FOLDS}"),
        },
    ),
    (
        Message("To use and to publish"),
        {
            "report": Analysis(
                Message("Full report"), _report, rare="test by k max_vif trace id break_at steps"
            ),
            "compare": Analysis(
                Message("Models side by side"), _compare, "digits", is_by_response=False
            ),
            "predict": Analysis(Message("Predictions"), _predict, "new interval"),
            "merge": Analysis(Message("Adding rows"), _merge, "new"),
        },
    ),
]
ANALYSES = {key: analysis for _, each in QUESTIONS for key, analysis in each.items()}
