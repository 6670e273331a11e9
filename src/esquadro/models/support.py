"""What an analysis may need of a model. A model lists what it has, and is refused for the rest."""

from enum import Enum

from esquadro.errors import AbsentError
from esquadro.message import Message


class Support(Enum):
    """Each value is the refusal, which may name the {analysis} and the model's {kind}."""

    COMBINATIONS = Message("{analysis} needs tests of the estimates, which {kind} do not have.")
    """Linear combinations of the estimates have t and F tests."""
    PROJECTION = Message("{analysis} takes a least-squares fit, not {kind}.")
    """It is a `Fit`: its residuals and covariance are in the orthonormal basis of its design."""
    LEAST_SQUARES = Message("{analysis} is for least squares, not {kind}.")
    """It minimises a sum of squares, so that its residuals are orthogonal to its terms."""
    INDEPENDENT_ROWS = Message(
        "With correlated errors no row can be left out alone. Use the plain fit."
    )
    ROWS = Message("This needs the rows, and a saved model holds no rows. Fit the data again.")
    MERGING = Message(
        "Robust errors, GLS and instruments depend on every residual, so such a fit cannot "
        "take in more rows. Merge plain fits, or fit all the rows together."
    )


_OF_SOME_KINDS = {
    "update": Message("least squares"),
    "with_cov": Message("least squares and instruments"),
    "effects": Message("absorbed factors, mixed models and path analysis"),
    "covariance": Message("models whose estimates have tests"),
    "outest": Message("ridge and principal components that have standard errors"),
    "plot": Message("every model but one of a given number of components"),
}


def lacking(model: object, name: str) -> object:
    """As the `__getattr__` of a model: it says which kinds have what this one lacks."""
    if name in _OF_SOME_KINDS and not hasattr(type(model), name):
        raise AbsentError(
            "This kind of model has no {name}. That is for {kinds}.",
            name=name,
            kinds=_OF_SOME_KINDS[name],
        )
    # Python drops a property's own refusal on its way here, so it is raised again.
    return object.__getattribute__(model, name)
