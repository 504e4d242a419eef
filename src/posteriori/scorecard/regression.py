"""Logistic regression with weights that cannot be negative."""

import numpy as np
import scipy

from posteriori.runtime.records import Array

# A normal prior of standard deviation 0.6 on each weight, which matters only on small tables.
_RIDGE = 3.0
# Rates are measured on the rows that they are weighed on, so even noise seems to gain about a nat for each
# range and unit of weight. This price takes that back.
_COST_A_RANGE = 1.0
_MOST_STEPS = 25
_CLOSE_ENOUGH = 1e-4  # in any weight; it moves a score by a small part of a point


def fit_weights(
    log_ratios: Array, labels: Array, row_weights: Array, range_counts: Array
) -> tuple[Array, float]:
    """Logistic regression on ``log_ratios`` (characteristics, rows), with no weight below 0.

    A negative weight would give more points to a riskier range. ``range_counts`` is each characteristic's
    number of ranges. Returns the weights, and what to add to the prior log odds.
    The method is iteratively reweighted least squares, with bounds at each step.
    """
    design = np.vstack([log_ratios, np.ones(len(labels))])
    prior = scipy.special.logit(np.average(labels, weights=row_weights))
    lowest = np.append(np.zeros(len(log_ratios)), -np.inf)

    cost = np.append(_COST_A_RANGE * (range_counts - 1), 0)

    def penalised_loss(coefficients: Array) -> float:
        log_odds = prior + coefficients @ design
        losses = np.logaddexp(0, log_odds) - labels * log_odds
        return float(row_weights @ losses + coefficients @ (cost + _RIDGE * coefficients / 2))

    coefficients = np.zeros(len(design))
    loss = penalised_loss(coefficients)
    for _ in range(_MOST_STEPS):
        proba = scipy.special.expit(prior + coefficients @ design)
        gradient = design @ (row_weights * (proba - labels)) + cost + _RIDGE * coefficients
        scaled = design * np.sqrt(row_weights * proba * (1 - proba))
        factor = np.linalg.cholesky(scaled @ scaled.T + _RIDGE * np.eye(len(design)))
        target = factor.T @ coefficients - np.linalg.solve(factor, gradient)
        proposal = scipy.optimize.lsq_linear(factor.T, target, (lowest, np.inf), "bvls").x
        # With a rare class a full step can overshoot, so it is halved until it helps.
        while (proposed_loss := penalised_loss(proposal)) > loss and not _is_close(proposal, coefficients):
            proposal = (proposal + coefficients) / 2
        is_done = _is_close(proposal, coefficients)
        coefficients, loss = proposal, proposed_loss
        if is_done:
            break
    return coefficients[:-1], float(coefficients[-1])


def _is_close(first: Array, second: Array) -> bool:
    return bool(np.abs(first - second).max() < _CLOSE_ENOUGH)
