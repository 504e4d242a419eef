"""Whether character n-grams earn their place beside the words of a text.

They make a model and its exports several times slower, and its reasons harder to read. So they must win clearly,
in a quick trial on some of the rows.
"""

import numpy as np
from scipy.special import log_softmax

from posteriori.auto.terms.token_estimates import ESTIMATES, Observations, out_of_fold
from posteriori.auto.terms.token_matrix import CHARACTERS, TokenMatrix
from posteriori.data.sampling import priorities
from posteriori.data.sources.table import Table
from posteriori.encoding.words import Words
from posteriori.runtime.records import Array

CHARACTER_LENGTHS = (2, 4)  # single characters and longer runs added nothing on five corpora

_FEWEST_ROWS = 100  # on fewer, no gain could be told from chance
# The fewer the rows, the more characters help. So a trial takes a fixed part of a large sample.
_TRIAL_ROWS, _TRIAL_SHARE = 1500, 0.2
_SCORED_CELLS, _FEWEST_SCORED = 60_000, 500  # rows times classes, and rows
# What they must take off the log loss: in nats, as a share of it, and in standard errors.
_LEAST_GAIN, _LEAST_SHARE, _LEAST_Z = 0.025, 0.08, 3.0


def characters_help(table: Table, words: Words, rows: Observations, most_tokens: int) -> bool:
    """Whether the column's estimates from counts predict clearly better with the characters of ``words``."""
    if len(table) < _FEWEST_ROWS:
        return False
    chosen, trial = _trial_rows(rows)
    matrix = TokenMatrix.of(table.take(chosen), words).commonest(most_tokens)
    evidence, _ = out_of_fold(matrix, trial, matrix.row_lengths())
    labels, weights = trial.labels[trial.validation], trial.weights[trial.validation]
    weights = weights / weights.sum()
    of_words = _losses(evidence[: CHARACTERS * len(ESTIMATES)], labels, weights)
    gains = of_words - _losses(evidence, labels, weights)
    gain = weights @ gains
    standard_error = np.sqrt(weights**2 @ (gains - gain) ** 2)
    return bool(gain > max(_LEAST_GAIN, _LEAST_SHARE * (weights @ of_words), _LEAST_Z * standard_error))


def _trial_rows(rows: Observations) -> tuple[Array, Observations]:
    """Some rows in a random order, of which the first are scored."""
    count = len(rows.labels)
    chosen = np.argsort(priorities(np.arange(count)))[: max(_TRIAL_ROWS, int(_TRIAL_SHARE * count))]
    scored = np.arange(len(chosen))[: max(_FEWEST_SCORED, _SCORED_CELLS // rows.class_count)]
    return chosen, Observations(
        rows.labels[chosen], rows.weights[chosen], rows.folds[chosen], scored, rows.class_count
    )


def _losses(evidence: Array, labels: Array, row_weights: Array) -> Array:
    """Each row's log loss under the best weights for the evidence, which has the shape (terms, classes, rows)."""
    from scipy.optimize import minimize  # slow to import, and only a search needs it

    _, class_count, row_count = evidence.shape
    log_prior = np.log(np.bincount(labels, row_weights, class_count) + 0.5 / row_count, dtype=np.float32)
    truth = labels, np.arange(row_count)
    # Terms of one scale take the optimiser far fewer steps.
    centred = (evidence - evidence.mean(axis=1, keepdims=True)).reshape(len(evidence), -1)
    terms = centred / (centred.std(axis=1, keepdims=True) + np.float32(1e-6))

    def log_proba(weights: Array) -> Array:
        scores = (weights.astype(np.float32) @ terms).reshape(class_count, row_count)
        return log_softmax(scores + log_prior[:, None], axis=0)

    def loss_and_gradient(weights: Array) -> tuple[float, Array]:
        logs = log_proba(weights)
        residuals = np.exp(logs)
        residuals[truth] -= 1
        residuals *= row_weights.astype(np.float32)
        return -float(row_weights @ logs[truth]), (terms @ residuals.ravel()).astype(np.float64)

    start = np.full(len(terms), 1 / len(terms))
    bounds = [(0, None)] * len(terms)
    best = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options={"maxiter": 20, "ftol": 2e-4})
    return -log_proba(best.x)[truth]
