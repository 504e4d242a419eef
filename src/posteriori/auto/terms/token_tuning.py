"""Evidence for tokens that is fitted to all of them together, and so allows for their overlap.

It is a multinomial logistic regression, by a few passes of stochastic gradient descent. Each token moves in
proportion to how informative its counts are, which is the idea of Wang and Manning's NBSVM (2012).
"""

from functools import partial
from typing import Annotated

import numpy as np

from posteriori.auto.selection.sample import FOLDS
from posteriori.auto.terms.token_estimates import Observations
from posteriori.auto.terms.token_matrix import TokenMatrix
from posteriori.data.sampling import priorities
from posteriori.encoding.counts import Counter
from posteriori.encoding.words import Words
from posteriori.runtime.jit import inlined, kernel
from posteriori.runtime.lanes import WIDTH, load, spread, store
from posteriori.runtime.records import Array, Record
from posteriori.runtime.threads import parallel_map

# Stopping early is the only penalty. These were chosen on four corpora, and the log loss is flat around them.
_PASSES = 2
_FIRST_RATE = 6.0  # how far a typical row's score moves for a residual of 1; it falls in a line to 0
_MARGIN = 2.0  # taken off the true class's score, so that rows which are only just right go on teaching
_LEAST_RESIDUAL = 0.03  # a class that is nearer to the truth than this is left alone, which is most of them
_LEAST_INFORMATIVENESS = 0.3  # added to all, since a token that says nothing alone may still correct others
_FEWEST_ROWS = 50  # fewer could not show such evidence to be worth a weight
_HEAVIEST = 4.0  # a row of more weight than this would overshoot


class Tuned(Record):
    """The fitted evidence of the commoner tokens. It does not come from counts, so updates leave it as it is."""

    words: Words | None
    tokens: Annotated[Array, "tuned"]  # positions, where the tokens are columns
    slope: Annotated[Array, "tuned learnt"]

    def rows_of(self, counter: Counter) -> Array:
        """The row of ``slope`` for each of the counter's tokens, or -1."""
        if self.words is not None and isinstance(counter, Words):
            return self.words.positions_of(counter)
        rows = np.full(len(counter), -1, np.int32)
        rows[self.tokens] = np.arange(len(self.tokens))
        return rows


def tuned_slopes(matrix: TokenMatrix, rows: Observations, informativeness: Array) -> tuple[Array, Array]:
    """Fit once without each fold.

    Returns the evidence of the validation rows, of shape (classes, rows), and the mean of the five fits' slopes,
    of shape (tokens, classes). That mean is steadier than a sixth fit to all the rows would be.
    """
    evidence = np.zeros((len(rows.validation), rows.class_count))
    mean_slope = np.zeros((len(matrix.tokens), rows.class_count))
    if len(rows.labels) < _FEWEST_ROWS:
        return evidence.T, mean_slope
    for slope in parallel_map(partial(_fit_without, matrix, rows, informativeness, evidence), range(FOLDS)):
        mean_slope += slope
    mean_slope /= FOLDS
    return evidence.T, mean_slope


def _fit_without(
    matrix: TokenMatrix, rows: Observations, informativeness: Array, evidence: Array, fold: int
) -> Array:
    """The slopes from the other folds. It writes the ``evidence`` of this fold's validation rows."""
    starts, tokens, damping = matrix.present.indptr, matrix.present.indices, matrix.damping()
    training = np.flatnonzero(rows.folds != fold)
    seeds = range(fold * _PASSES, (fold + 1) * _PASSES)
    order = np.concatenate([training[np.argsort(priorities(training, seed))] for seed in seeds])
    class_weight = rows.outside_folds(np.ones(len(rows.labels)))[fold]
    log_prior = np.log(class_weight + 0.5)
    slope = np.zeros((len(matrix.tokens), rows.class_count), np.float32)
    rates = informativeness[fold] + _LEAST_INFORMATIVENESS
    _descend(starts, tokens, damping, rows, order, rates, log_prior, slope)
    _score_fold(starts, tokens, damping, rows, fold, slope, evidence)
    return slope


@inlined
def _score(tokens: Array, damping: float, slope: Array, scores: Array, row: int) -> None:
    """Two registers of classes at a time, which is about one line of the processor's cache."""
    class_count = scores.shape[1]
    for left in range(0, class_count, 2 * WIDTH):
        first = second = spread(0.0)
        has_second = left + WIDTH < class_count
        for token in tokens:
            first = first + load(slope, token, left)
            if has_second:
                second = second + load(slope, token, left + WIDTH)
        store(scores, row, left, first * spread(damping))
        if has_second:
            store(scores, row, left + WIDTH, second * spread(damping))


@inlined
def _to_residuals(scores: Array, log_prior: Array, truth: int) -> None:
    """Turn evidence into the probabilities less the truth."""
    scores[truth] -= _MARGIN
    highest, total = -np.inf, 0.0
    for label in range(len(scores)):
        scores[label] += log_prior[label]
        highest = max(highest, scores[label])
    for label in range(len(scores)):
        scores[label] = np.exp(scores[label] - highest)
        total += scores[label]
    for label in range(len(scores)):
        scores[label] /= total
    scores[truth] -= 1


@kernel
def _descend(
    starts: Array,
    tokens: Array,
    damping: Array,
    rows: Observations,
    order: Array,
    rates: Array,
    log_prior: Array,
    slope: Array,
) -> None:
    """Take one step for each row of ``order``. A row that once needed none is not looked at again."""
    rate_sum = 1e-300
    for token in tokens:
        rate_sum += rates[token]
    first_rate = _FIRST_RATE * len(tokens) / rate_sum
    scores = np.empty((1, rows.class_count))
    residuals = scores[0]
    wrong, changes = np.empty(rows.class_count, np.uint32), np.empty(rows.class_count, np.float32)
    is_learnt = np.zeros(len(damping), np.bool_)
    for step, row in enumerate(order):
        if is_learnt[row]:
            continue
        held = tokens[starts[row] : starts[row + 1]]
        _score(held, damping[row], slope, scores, 0)
        _to_residuals(residuals, log_prior, rows.labels[row])
        is_learnt[row] = -residuals[rows.labels[row]] <= _LEAST_RESIDUAL
        rate = first_rate * (1 - step / len(order)) * damping[row] * min(rows.weights[row], _HEAVIEST)
        wrong_count = 0
        for label in range(rows.class_count):
            if abs(residuals[label]) > _LEAST_RESIDUAL:
                wrong[wrong_count] = label
                changes[wrong_count] = rate * residuals[label]
                wrong_count += 1
        for token in held:
            token_rate = np.float32(rates[np.uint32(token)])
            for index in range(wrong_count):
                slope[np.uint32(token), wrong[index]] -= changes[index] * token_rate


@kernel
def _score_fold(
    starts: Array, tokens: Array, damping: Array, rows: Observations, fold: int, slope: Array, evidence: Array
) -> None:
    for slot, row in enumerate(rows.validation):
        if rows.folds[row] == fold:
            _score(tokens[starts[row] : starts[row + 1]], damping[row], slope, evidence, slot)
