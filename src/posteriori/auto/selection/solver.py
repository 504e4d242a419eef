"""Non-negative weights for terms of evidence, by penalised log loss."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array

_INTERCEPT_RIDGE = 1.0
_CLASS_RIDGE = 20.0  # pulls each class's weight toward the shared one


@dataclass(frozen=True)
class ValidationRows:
    """The rows whose log loss is to be least. Arrays of scores have the shape (classes, judges)."""

    labels: Array
    weights: Array
    classes: int

    @cached_property
    def prior(self) -> Array:
        return np.bincount(self.labels, self.weights, self.classes) / self.weights.sum()

    @cached_property
    def _truth(self) -> Array:
        return self.labels.astype(np.int64) * len(self.labels) + np.arange(len(self.labels))

    def loss(self, scores: Array) -> tuple[float, Array]:
        """The summed log loss, and the probabilities."""
        scores = scores - scores.max(axis=0)
        proba = np.exp(np.maximum(scores, np.float32(-40)))  # smaller numbers only slow the processor
        total = proba.sum(axis=0)
        proba /= total
        return float(self.weights @ (np.log(total) - scores.take(self._truth))), proba

    def residuals(self, proba: Array) -> Array:
        """The gradient of the loss in the scores."""
        residuals = proba.copy()
        residuals.ravel()[self._truth] -= 1
        return residuals * self.weights.astype(np.float32)

    def scores(self, evidence: Array, weights: Array, intercept: Array) -> Array:
        total = weights.astype(np.float32) @ evidence.reshape(len(evidence), self.classes * len(self.labels))
        return total.reshape(self.classes, -1) + (np.log(self.prior) + intercept).astype(np.float32)[:, None]


class Problem(NamedTuple):
    judges: ValidationRows
    evidence: Array  # float32 of shape (terms, classes, judges)
    cost: Array  # each term's penalty is cost * weight + ridge * weight ** 2 / 2
    ridge: Array


class Solution(NamedTuple):
    weights: Array
    intercept: Array
    loss: float
    proba: Array
    hessian: Array  # in the weights above 0, and then the intercepts


def solve(problem: Problem, weights: Array, intercept: Array) -> Solution:
    """One weight for each term, by Newton steps from these values."""
    judges, evidence, cost, ridge = problem
    count, flat = len(weights), evidence.reshape(len(evidence), judges.classes * len(judges.labels))
    point = np.concatenate([weights, intercept])
    cost = np.concatenate([cost, np.zeros(judges.classes)])
    ridge = np.concatenate([ridge, np.full(judges.classes, _INTERCEPT_RIDGE)])

    def evaluate(point: Array) -> tuple[float, Array]:
        loss, proba = judges.loss(judges.scores(evidence, point[:count], point[count:]))
        return loss + point @ (cost + ridge * point / 2), proba

    (value, proba), is_intercept = evaluate(point), np.arange(len(point)) >= count
    for _ in range(25):
        residuals = judges.residuals(proba)
        gradient = np.concatenate([flat @ residuals.ravel(), residuals.sum(axis=1)]) + cost + ridge * point
        # A term at 0 that would not help is left there for this step.
        free = np.flatnonzero((point > 0) | (gradient < 0) | is_intercept)
        hessian = _curvature(evidence, free[: -judges.classes], proba, judges.weights) + np.diag(ridge[free])
        step = np.zeros(len(point))
        step[free] = _bounded_step(hessian, gradient[free], np.where(is_intercept, -np.inf, -point)[free])
        before = value
        for length in 0.5 ** np.arange(12):
            if (tried := evaluate(point + length * step))[0] < value:
                point, (value, proba) = point + length * step, tried
                break
        if before - value < 5e-4 * value:
            break
    active = np.flatnonzero((point > 0)[free] | is_intercept[free])
    return Solution(point[:count].clip(0), point[count:], value, proba, hessian[np.ix_(active, active)])


def _curvature(evidence: Array, terms: Array, proba: Array, weights: Array) -> Array:
    """The loss's Hessian, from some hundreds of rows that are picked in proportion to their doubt."""
    doubt = weights * (proba * (1 - proba)).sum(axis=0) + 1e-12
    reach = np.cumsum(doubt)
    picks = 150 + 1500 // len(proba)
    rows, times = np.unique(
        np.searchsorted(reach, (np.arange(picks) + 0.5) * reach[-1] / picks), return_counts=True
    )
    weights = weights[rows] * times * reach[-1] / picks / doubt[rows]
    proba = proba.take(rows, axis=1)
    root = np.sqrt(proba * weights, dtype=np.float32)
    own = _centred(evidence, terms, rows, proba, root)
    across = (own.swapaxes(0, 1) @ root[:, :, None])[:, :, 0].T
    own = own.reshape(len(own), root.size)
    intercepts = np.diag(proba @ weights) - (proba * weights) @ proba.T
    return np.block([[own @ own.T, across], [across.T, intercepts]])


@kernel
def _centred(evidence: Array, terms: Array, rows: Array, proba: Array, scale: Array) -> Array:
    """Some terms' evidence for some rows, less its expectation over the classes, times ``scale``."""
    centred, mean = np.empty((len(terms), len(proba), len(rows)), np.float32), np.empty(len(rows), np.float32)
    for at, term in enumerate(terms):
        mean[:] = 0
        for label in range(len(proba)):
            for row in range(len(rows)):
                value = evidence[term, label, np.uint64(rows[row])]
                centred[at, label, row] = value
                mean[row] += value * proba[label, row]
        for label in range(len(proba)):
            for row in range(len(rows)):
                centred[at, label, row] = (centred[at, label, row] - mean[row]) * scale[label, row]
    return centred


@kernel
def _bounded_step(hessian: Array, gradient: Array, lowest: Array) -> Array:
    """The least of the quadratic above the bounds, by coordinate descent."""
    step, slope, gained = np.zeros(len(gradient)), gradient.copy(), 0.0
    for _ in range(300):
        gain = 0.0
        for j in range(len(step)):
            change = max(-slope[j] / hessian[j, j], lowest[j] - step[j])
            if change != 0:
                gain -= change * (slope[j] + change * hessian[j, j] / 2)
                step[j] += change
                for k in range(len(step)):
                    slope[k] += change * hessian[j, k]
        gained += gain
        if gain <= 1e-4 * gained:
            break
    return step


def worth(solution: Solution, terms: Array) -> float:
    """About how much the loss would rise without these terms, once the others have made up for them."""
    active = np.flatnonzero(solution.weights)
    own = np.flatnonzero(np.isin(active, terms))
    spread = np.linalg.solve(solution.hessian, np.eye(len(solution.hessian))[:, own])[own]
    weights = solution.weights[active[own]]
    return float(weights @ np.linalg.solve(spread, weights) / 2)


def by_class(problem: Problem, shared: Solution, ridge: Array) -> tuple[Array, Array]:
    """Weights (terms, classes) near the shared ones, and the intercepts. A term of weight 0 stays out."""
    judges, active = problem.judges, np.flatnonzero(shared.weights)
    weights = np.repeat(shared.weights[:, None], judges.classes, axis=1)
    if judges.classes < 3 or not len(active):
        return weights, shared.intercept
    evidence = np.ones((judges.classes, len(active) + 1, len(judges.labels)), np.float32)
    evidence[:, :-1] = problem.evidence[active].swapaxes(0, 1)
    start = judges.scores(problem.evidence, shared.weights, shared.intercept)
    ridge = np.append(_CLASS_RIDGE * ridge[active], _INTERCEPT_RIDGE)
    doubt = (shared.proba * (1 - shared.proba) * judges.weights).astype(np.float32)
    scale = 1 / np.sqrt(np.array([own**2 @ each for own, each in zip(evidence, doubt, strict=True)]) + ridge)

    def objective(scaled: Array) -> tuple[float, Array]:
        change = scaled.reshape(scale.shape) * scale
        loss, proba = judges.loss(start + (change.astype(np.float32)[:, None] @ evidence)[:, 0])
        gradient = (evidence @ judges.residuals(proba)[:, :, None])[:, :, 0] + ridge * change
        return loss + (ridge * change**2).sum() / 2, (gradient * scale).ravel()

    bounds = Bounds((np.append(-shared.weights[active], -np.inf) / scale).ravel(), np.inf)
    found = minimize(
        objective, np.zeros(scale.size), jac=True, bounds=bounds, options={"maxiter": 12, "ftol": 5e-4}
    )
    change = found.x.reshape(scale.shape) * scale
    weights[active] += change[:, :-1].T
    return weights.clip(0), shared.intercept + change[:, -1]
