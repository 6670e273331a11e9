"""A mixed model by its n × n covariance, V = Σ variance · part, straight from the textbook."""

import numpy as np


def parts_of(groups, *columns):
    """dV by each variance, then each covariance, of a grouping's effects."""
    same = np.equal.outer(groups, groups)
    crossed = (np.outer(a, b) for i, a in enumerate(columns) for b in columns[i + 1 :])
    return [same * np.outer(own, own) for own in columns] + [same * (c + c.T) for c in crossed]


class Dense:
    def __init__(self, x, y, parts, variances):
        self.x, self.y, self.parts = x, y, parts
        self.v = np.tensordot(variances, parts, 1)
        self.inverse = np.linalg.inv(self.v)
        self.covariance = np.linalg.inv(x.T @ self.inverse @ x)
        self.gain = self.covariance @ x.T @ self.inverse
        self.estimates = self.gain @ y
        self.p = self.inverse - self.inverse @ x @ self.gain

    def restricted_log_likelihood(self):
        determinants = np.linalg.slogdet(self.v)[1] - np.linalg.slogdet(self.covariance)[1]
        df = len(self.y) - self.x.shape[1]
        return -(determinants + self.y @ self.p @ self.y + df * np.log(2 * np.pi)) / 2

    def score(self):
        py = self.p @ self.y
        return np.array([py @ part @ py - np.sum(self.p * part) for part in self.parts]) / 2

    def observed_information(self):
        products = [self.p @ part for part in self.parts]
        moved = np.array([part @ self.p @ self.y for part in self.parts])
        expected = np.array([[np.sum(a * b.T) for a in products] for b in products]) / 2
        return moved @ self.p @ moved.T - expected

    def satterthwaite(self):
        slopes = np.array([np.diag(self.gain @ part @ self.gain.T) for part in self.parts])
        variances = np.sum(slopes * np.linalg.solve(self.observed_information(), slopes), axis=0)
        return 2 * np.diag(self.covariance) ** 2 / variances
