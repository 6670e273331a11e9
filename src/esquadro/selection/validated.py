"""The size of a model, by cross-validation. The search is made anew in each training set."""

from collections.abc import Sequence

from esquadro.errors import EsquadroError
from esquadro.message import Message
from esquadro.selection.candidates import Candidates
from esquadro.selection.steps import Step, Thresholds, stepwise
from esquadro.validation.assigning import Folding
from esquadro.validation.errors import Validation, validated, whole_of
from esquadro.validation.reading import folds_of_model
from esquadro.validation.training import Solutions, Training

METHODS = ("subsets", "forward", "backward")


def of_each_size(candidates: Candidates, method: str) -> list[Step]:
    if method != "subsets":
        return list(stepwise(candidates, method, Thresholds(None, enter=2.0, stay=-1.0)))
    from esquadro.selection.subsets import best_subsets

    return list(map(Step, best_subsets(candidates, 1) or [candidates.fitted(candidates.kept)]))


def validated_sizes(
    candidates: Candidates, method: str, steps: Sequence[Step], folding: Folding
) -> Validation:
    """In the order of the steps."""
    if not candidates.has_own_columns:
        raise EsquadroError(
            "Cross-validation needs the intercept written out. Take the 0 from the formula."
        )
    folds = folds_of_model(candidates.fit, folding, Message("Cross-validation"))

    def method_on(training: Training) -> Solutions:
        own = candidates.on(training)
        found = [own.kept, *(step.model.terms for step in of_each_size(own, method))]
        sizes = (len(step.model.terms) for step in steps)
        models = [max((one for one in found if len(one) <= size), key=len) for size in sizes]
        return own.solutions(training, models)

    return validated(whole_of(folds), method_on)
