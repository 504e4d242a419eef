"""Non-negative weights for terms of evidence, by penalised log loss.

This is stacking (Wolpert, 1992) with Breiman's constraint (1996) that no weight is negative, which keeps each
term's meaning: evidence for a class never counts against it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array

_INTERCEPT_RIDGE = 1.0  # the log prior is already in the scores, so an intercept should be small
_CLASS_RIDGE = 20.0  # keeps each class's weight within about a fifth of the shared one, unless rows insist
_OVERLAP = 0.8  # the share of two terms' covariance that is believed; few rows overstate it
_MOST_STEPS, _MOST_HALVINGS = 25, 12  # safeguards, since a handful of full steps is usual
_TOLERANCE = 5e-4  # of the loss; a smaller gain does not show on new rows
_LOWEST_SCORE = np.float32(-40)  # the exp of anything lower counts for nothing, and slows the processor


@dataclass(frozen=True)
class ValidationRows:
    """The rows whose log loss is to be least. Arrays of scores have the shape (classes, rows)."""

    labels: Array
    weights: Array
    classes: int

    @cached_property
    def prior(self) -> Array:
        return np.bincount(self.labels, self.weights, self.classes) / self.weights.sum()

    @cached_property
    def _true_entries(self) -> Array:
        """Where each row's true class lies in a flattened array of scores."""
        return self.labels.astype(np.int64) * len(self.labels) + np.arange(len(self.labels))

    def loss(self, scores: Array) -> tuple[float, Array]:
        """The summed log loss, and the probabilities."""
        scores = scores - scores.max(axis=0)
        proba = np.exp(np.maximum(scores, _LOWEST_SCORE))
        totals = proba.sum(axis=0)
        proba /= totals
        row_losses = np.log(totals) - scores.take(self._true_entries)
        return float(self.weights @ row_losses), proba

    def residuals(self, proba: Array) -> Array:
        """The gradient of the loss in the scores."""
        residuals = proba.copy()
        residuals.ravel()[self._true_entries] -= 1
        return residuals * self.weights.astype(np.float32)

    def scores(self, evidence: Array, weights: Array, intercept: Array) -> Array:
        """The log prior and the intercept, plus the weighted sum of evidence (terms, classes, rows)."""
        by_term = evidence.reshape(len(evidence), self.classes * len(self.labels))
        weighted_sum = (weights.astype(np.float32) @ by_term).reshape(self.classes, -1)
        baseline = np.log(self.prior) + intercept
        return weighted_sum + baseline.astype(np.float32)[:, None]


class Problem(NamedTuple):
    """Each term's penalty is ``cost * weight + ridge * weight ** 2 / 2``. A negative cost draws it above 0."""

    validation: ValidationRows
    evidence: Array  # float32 of shape (terms, classes, rows)
    cost: Array
    ridge: Array


class Solution(NamedTuple):
    weights: Array
    intercept: Array
    loss: float  # with the penalties
    proba: Array
    hessian: Array  # in the weights above 0, and then the intercepts


def solve(problem: Problem, weights: Array, intercept: Array) -> Solution:
    """One weight for each term, by projected Newton steps (Bertsekas, 1982) from these values."""
    validation, evidence = problem.validation, problem.evidence
    term_count, class_count = len(weights), validation.classes
    by_term = evidence.reshape(term_count, class_count * len(validation.labels))
    point = np.concatenate([weights, intercept])
    is_intercept = np.arange(len(point)) >= term_count
    cost = np.concatenate([problem.cost, np.zeros(class_count)])
    ridge = np.concatenate([problem.ridge, np.full(class_count, _INTERCEPT_RIDGE)])

    def evaluate(point: Array) -> tuple[float, Array]:
        loss, proba = validation.loss(validation.scores(evidence, point[:term_count], point[term_count:]))
        return loss + point @ (cost + ridge * point / 2), proba

    loss, proba = evaluate(point)
    for _ in range(_MOST_STEPS):
        residuals = validation.residuals(proba)
        gradient = np.concatenate([by_term @ residuals.ravel(), residuals.sum(axis=1)])
        gradient = gradient + cost + ridge * point
        # A term at 0 that would not help is left there for this step.
        free = np.flatnonzero((point > 0) | (gradient < 0) | is_intercept)
        hessian = _hessian(evidence, free[:-class_count], proba, validation.weights) + np.diag(ridge[free])
        lowest_step = np.where(is_intercept, -np.inf, -point)
        step = np.zeros(len(point))
        step[free] = _bounded_step(hessian, gradient[free], lowest_step[free])

        loss_before = loss
        for length in 0.5 ** np.arange(_MOST_HALVINGS):
            new_loss, new_proba = evaluate(point + length * step)
            if new_loss < loss:
                point, loss, proba = point + length * step, new_loss, new_proba
                break
        if loss_before - loss < _TOLERANCE * abs(loss):
            break
    active = np.flatnonzero((point > 0)[free] | is_intercept[free])
    weights, intercept = point[:term_count].clip(0), point[term_count:]
    return Solution(weights, intercept, loss, proba, hessian[np.ix_(active, active)])


def _hessian(evidence: Array, terms: Array, proba: Array, weights: Array) -> Array:
    """The loss's Hessian in some terms and the intercepts.

    It only steers the steps, so some hundreds of rows are enough, picked in proportion to their part in it.
    """
    uncertainty = weights * (proba * (1 - proba)).sum(axis=0) + 1e-12
    cumulative = np.cumsum(uncertainty)
    pick_count = 150 + 1500 // len(proba)  # with more classes, each row tells more
    spacing = cumulative[-1] / pick_count
    picks = np.searchsorted(cumulative, (np.arange(pick_count) + 0.5) * spacing)
    rows, times_picked = np.unique(picks, return_counts=True)
    weights = weights[rows] * times_picked * spacing / uncertainty[rows]

    proba = proba.take(rows, axis=1)
    scale = np.sqrt(proba * weights, dtype=np.float32)
    centred = _centred(evidence, terms, rows, proba, scale)
    terms_by_intercepts = (centred.swapaxes(0, 1) @ scale[:, :, None])[:, :, 0].T
    by_term = centred.reshape(len(centred), scale.size)
    intercepts = np.diag(proba @ weights) - (proba * weights) @ proba.T
    return np.block([[by_term @ by_term.T, terms_by_intercepts], [terms_by_intercepts.T, intercepts]])


@kernel
def _centred(evidence: Array, terms: Array, rows: Array, proba: Array, scale: Array) -> Array:
    """Some terms' evidence for some rows, less its expectation over the classes, times ``scale``."""
    centred = np.empty((len(terms), len(proba), len(rows)), np.float32)
    mean = np.empty(len(rows), np.float32)
    for place, term in enumerate(terms):
        mean[:] = 0
        for label in range(len(proba)):
            for row in range(len(rows)):
                value = evidence[term, label, np.uint64(rows[row])]
                centred[place, label, row] = value
                mean[row] += value * proba[label, row]
        for label in range(len(proba)):
            for row in range(len(rows)):
                centred[place, label, row] = (centred[place, label, row] - mean[row]) * scale[label, row]
    return centred


@kernel
def _bounded_step(hessian: Array, gradient: Array, lowest: Array) -> Array:
    """The minimum of the quadratic above the bounds, by coordinate descent, until a sweep gains next to nothing."""
    step = np.zeros(len(gradient))
    slope = gradient.copy()
    total_gain = 0.0
    for _ in range(300):
        gain = 0.0
        for j in range(len(step)):
            change = max(-slope[j] / hessian[j, j], lowest[j] - step[j])
            if change != 0:
                gain -= change * (slope[j] + change * hessian[j, j] / 2)
                step[j] += change
                for k in range(len(step)):
                    slope[k] += change * hessian[j, k]
        total_gain += gain
        if gain <= 1e-4 * total_gain:
            break
    return step


def without_overlap(validation: ValidationRows, evidence: Array, alone: Array) -> Array:
    """Weights for some terms together, given the weight that each would deserve alone.

    Terms that say the same share their weight.
    """
    proba = np.repeat(validation.prior[:, None], len(validation.labels), axis=1).astype(np.float32)
    terms = np.arange(len(evidence))
    covariance = _hessian(evidence, terms, proba, validation.weights)[np.ix_(terms, terms)]
    # A term that these rows do not show at all, such as words that each occur once, keeps its weight.
    by_itself = alone * (covariance.diagonal() + 1e-6)
    np.fill_diagonal(covariance, 0)
    by_others = _OVERLAP * (covariance @ alone).clip(0)
    return alone * by_itself / (by_itself + by_others)


def unearning(solution: Solution, groups: Sequence[Array], least: float) -> Array:
    """Which terms to drop: one group after another, while the loss would rise by less than ``least`` without it.

    The rise is half the group's Wald statistic, and the others make up for each group that goes, as in Hassibi
    and Stork's "Optimal brain surgeon" (1993). So of two terms that stand in for each other, one stays.
    """
    active = np.flatnonzero(solution.weights)
    weights = solution.weights[active]
    covariance = np.linalg.inv(solution.hessian)[: len(active), : len(active)]
    is_dropped = np.zeros(len(solution.weights), bool)

    def rise(members: Array) -> float:
        return float(
            weights[members] @ np.linalg.solve(covariance[members][:, members], weights[members]) / 2
        )

    place = np.full(len(solution.weights) + 1, -1)  # the last is for terms given as -1
    place[active] = np.arange(len(active))
    remaining = [members for group in groups if len(members := place[group][place[group] >= 0])]
    # Dropping a group seldom lowers another's rise, so one pass from the weakest up is enough.
    for members in sorted(remaining, key=lambda members: round(rise(members), 6)):
        if rise(members) < least:
            is_dropped[active[members]] = True
            compensation = np.linalg.solve(covariance[members][:, members], covariance[members]).T
            weights = weights - compensation @ weights[members]
            covariance = covariance - compensation @ covariance[members]
    return is_dropped


def weights_by_class(problem: Problem, shared: Solution, stiffness: Array) -> tuple[Array, Array]:
    """Weights (terms, classes) near the shared ones, and the intercepts. A term of weight 0 stays out.

    A term's ``stiffness`` multiplies the penalty on leaving its shared weight.
    """
    validation, active = problem.validation, np.flatnonzero(shared.weights)
    weights = np.repeat(shared.weights[:, None], validation.classes, axis=1)
    if validation.classes < 3 or not len(active):
        return weights, shared.intercept
    from scipy.optimize import Bounds, minimize  # which prediction should not wait for

    # The intercept joins as a last term, whose evidence is always 1.
    evidence = np.ones((validation.classes, len(active) + 1, len(validation.labels)), np.float32)
    for place, term in enumerate(active):
        evidence[:, place] = problem.evidence[term]
    shared_scores = validation.scores(problem.evidence, shared.weights, shared.intercept)
    ridge = np.append(_CLASS_RIDGE * stiffness[active], _INTERCEPT_RIDGE)
    # In units of their standard errors, the changes need only a few steps of L-BFGS.
    uncertainty = (shared.proba * (1 - shared.proba) * validation.weights).astype(np.float32)
    curvature = np.array([terms**2 @ rows for terms, rows in zip(evidence, uncertainty, strict=True)])
    scale = 1 / np.sqrt(curvature + ridge)

    def objective(scaled: Array) -> tuple[float, Array]:
        change = scaled.reshape(scale.shape) * scale
        added_scores = (change.astype(np.float32)[:, None] @ evidence)[:, 0]
        loss, proba = validation.loss(shared_scores + added_scores)
        gradient = (evidence @ validation.residuals(proba)[:, :, None])[:, :, 0] + ridge * change
        return loss + (ridge * change**2).sum() / 2, (gradient * scale).ravel()

    lowest_change = np.append(-shared.weights[active], -np.inf)
    bounds = Bounds((lowest_change / scale).ravel(), np.inf)
    options = {"maxiter": 12, "ftol": _TOLERANCE}
    found = minimize(objective, np.zeros(scale.size), jac=True, bounds=bounds, options=options)
    change = found.x.reshape(scale.shape) * scale
    weights[active] += change[:, :-1].T
    return weights.clip(0), shared.intercept + change[:, -1]
