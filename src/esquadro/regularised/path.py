"""The path of the lasso or the elastic net, on one training set.

The objective is glmnet's: RSS/2n + λ(α Σ √df ‖b_g‖ + (1 − α)‖b‖²/2s), on columns of unit variance,
where s is the response's deviation. A term's columns are first made orthonormal, so that its coding
changes nothing.
"""

from collections.abc import Iterator

import numpy as np

from esquadro.arrays import Floats, Integers
from esquadro.errors import EsquadroError
from esquadro.validation.training import Solutions, Training

PENALTIES = 100
_MOST_FACTORED = 3000
_STRETCH = 5
_CANDIDATES = 150
_NO_DIRECTION = 1e-12


class LassoProblem:
    def __init__(self, training: Training, owners: Integers, mix: float) -> None:
        """`owners` has the term of each column, those of a term being together."""
        self._training = training
        self._mix = mix
        terms = owners[training.free]
        self._starts = np.flatnonzero(np.concatenate([[True], terms[1:] != terms[:-1], [True]]))
        self._widths = np.diff(self._starts)
        self._weights = np.ones(len(self._widths))
        self._columns = training.columns
        self._whitenings: dict[int, Floats] = {}
        if len(self._widths) < len(terms):
            self._columns = self._columns.copy()
            for group in np.flatnonzero(self._widths > 1).tolist():
                self._whiten(group)

    def _whiten(self, group: int) -> None:
        own = slice(*self._starts[group : group + 2])
        whole = np.hstack([self._columns[own], self._training.loadings[own]])
        eigenvalues, vectors = np.linalg.eigh(whole @ whole.T)
        is_real = eigenvalues > _NO_DIRECTION
        whitening = (vectors * is_real / np.sqrt(np.where(is_real, eigenvalues, 1.0))).T
        self._columns[own] = whitening @ self._columns[own]
        self._weights[group] = max(is_real.sum(), 1) ** 0.5
        self._whitenings[group] = whitening

    def penalties(self, is_short: bool) -> Floats:
        """glmnet's: from the least that keeps every term out."""
        largest = float(self._pulls(self._training.target[None]).max()) / self._mix
        return (largest or 1.0) * np.geomspace(1, 1e-2 if is_short else 1e-4, PENALTIES)

    def _pulls(self, residuals: Floats) -> Floats:
        """For each residual and group, the penalty under which that group must be in the model."""
        gradients = residuals @ self._columns.T
        if not self._whitenings:
            return np.abs(gradients, out=gradients)
        pulls: Floats = (
            np.sqrt(np.add.reduceat(gradients**2, self._starts[:-1], axis=1)) / self._weights
        )
        return pulls

    def solved(self, penalties: Floats) -> Solutions:
        """They must fall."""
        unit = self._training.deviation or 1.0
        stretches = list(self._stretches(penalties / unit, unit))
        is_used = np.zeros(len(self._columns), bool)
        for own, shown in stretches:
            is_used[shown[own.any(axis=0)]] = True
        if self._whitenings:
            is_used = np.logical_or.reduceat(is_used, self._starts[:-1]).repeat(self._widths)
        (used,) = np.nonzero(is_used)
        slopes = np.zeros((len(penalties), len(used)))
        start = 0
        for own, shown in stretches:
            places = np.searchsorted(used, shown[is_used[shown]])
            slopes[start : start + len(own), places] = own[:, is_used[shown]]
            start += len(own)
        for group, whitening in self._whitenings.items():
            if is_used[self._starts[group]]:
                first = int(np.searchsorted(used, self._starts[group]))
                part = slopes[:, first : first + len(whitening)]
                part[:] = part @ whitening
        return Solutions(slopes * unit, used)

    def _stretches(self, penalties: Floats, unit: float) -> Iterator[tuple[Floats, Integers]]:
        """Slopes for some penalties, with their columns.

        Of wide data it solves for the likeliest groups, and then checks all the others at once.
        """
        from esquadro.regularised.descent import Descent, follow

        columns = self._columns
        width, height = columns.shape
        room = min(width, 2 * height + 50, _MOST_FACTORED if width > height else width)
        owners = np.arange(len(self._widths)).repeat(self._widths)
        state = Descent(
            columns=columns,
            squares=np.vecdot(columns, columns),
            starts=self._starts,
            weights=self._weights,
            owners=owners,
            slopes=np.zeros(width),
            residual=self._training.target / unit,
            factor=np.empty((room, room)),
            order=np.zeros(room, np.int64),
            size=np.zeros(1, np.int64),
            is_factored=np.zeros(width, np.int64),
            widest=int(self._widths.max()),
        )
        is_screened = len(self._widths) > height + 2 * _CANDIDATES
        pulls = self._pulls(state.residual[None])[0] if is_screened else np.zeros(0)
        is_working = np.full(len(self._widths), not is_screened)
        while len(penalties):
            own = penalties[:_STRETCH] if is_screened else penalties
            if is_screened:
                is_working[owners[state.slopes != 0]] = True
                count = min(_CANDIDATES + int(is_working.sum()) // 2, int((~is_working).sum()))
                is_working[
                    np.argpartition(np.where(is_working, np.inf, -pulls), count - 1)[:count]
                ] = True
            (shown,) = np.nonzero(is_working[owners])
            slopes = np.empty((len(own), len(shown)))
            residuals = np.empty((len(own), height))
            bounds = own * self._mix
            if not follow(
                state, np.flatnonzero(is_working), bounds, own - bounds, shown, slopes, residuals
            ):
                raise EsquadroError(
                    "The lasso did not converge. Give a larger {option.penalty}, or a {option.mix} "
                    "under 1."
                )
            done = len(own)
            if is_screened:
                each = self._pulls(residuals)
                is_broken = (each > bounds[:, None] * (1 + 1e-10)) & ~is_working
                done = int(np.append(is_broken.any(axis=1), True).argmax())
                pulls = each[-1]
                is_working = is_working & (done < len(own)) | is_broken.any(axis=0)
            yield slopes[:done], shown
            penalties = penalties[done:]
