"""What an analysis may need of a model. A model lists what it has, and is refused for the rest."""

from enum import Enum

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
