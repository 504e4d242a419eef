"""Which features are related to the class, and how far to believe what each seems to say.

Each feature gets a Bayes factor against having no effect. Unlike a chi-square test, that stays honest with
sparse cells and a rare class, and it uses no folds, so the seed has no say. The share of real features is
then learnt from all of them together (Scott and Berger, "Bayes and empirical-Bayes multiplicity adjustment
in the variable-selection problem", 2010): among many idle columns, a weak one is probably idle too.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln, logit, logsumexp, softmax

from posteriori.auto.selection.ranks import Cut, Feature
from posteriori.auto.selection.sample import Sample
from posteriori.encoding.cells import FIRST
from posteriori.runtime.records import Array, offsets_of

# Standard deviations of a real effect, in log odds, from slight to overwhelming, and how common each is.
_EFFECT_SIZES = np.array([0.1, 0.2, 0.4, 0.8, 1.6])
_EFFECT_PRIOR = np.array([0.2, 0.4, 0.3, 0.08, 0.02])
# One level can differ far more than a unit of a number.
_CATEGORY_PRIOR = np.array([0.1, 0.15, 0.3, 0.3, 0.15])
# An ordered feature's effect is a trend, or differs freely over a few ranges, over some, or over all of them.
_RESOLUTIONS = (3, 10)
_SHAPE_PRIOR = np.array([0.6, 0.15, 0.15, 0.1])
_BUILT_IN_PULL = 4  # about the observations by which a term's own estimate is already shrunk
_NOTHING_PRIOR = 0.2  # the chance beforehand that no feature at all is real
_HOPELESS = 0.8  # past this chance of that, no feature is believed

# From `_MANY_ROWS` on, a real feature shows itself, so reasons can be held to a low rate of false discoveries.
# Under `_FEW_ROWS`, a test would throw out most real features, so they all stay and are shrunk instead.
_FEW_ROWS, _MANY_ROWS = 500, 1500
_FALSE_DISCOVERIES = 0.01
_LEAST_PROBABILITY = 0.05  # a feature that is less likely to be real would get next to no weight


class Relevance(NamedTuple):
    """What the rows say about each of some features."""

    log_factor: Array  # the log Bayes factor for an effect
    probability: Array  # that the feature is real
    # The shares of its apparent trend, and of its cells' apparent differences, that should hold in new rows.
    beliefs: Array
    chance_of_nothing: float  # that no feature is real

    @property
    def finds_nothing(self) -> bool:
        """Whether the rows speak against any feature being real."""
        return self.chance_of_nothing > 1.25 * _NOTHING_PRIOR

    def admitted(self, strictness: float) -> Array:
        """The positions of the features to use, strongest first.

        They are as many as keep the expected share of false ones within bounds (Newton and others, 2004).
        """
        order = np.argsort(-self.log_factor.round(6), kind="stable")
        probability = self.probability[order]
        false_share = np.cumsum(1 - probability) / np.arange(1, len(order) + 1)
        is_likely = probability > max(_LEAST_PROBABILITY, strictness / 2)
        return order[is_likely & (strictness * false_share <= _FALSE_DISCOVERIES)]


def strictness_of(sample: Sample) -> float:
    """From 0, where rows are too few to test anything, to 1, where whatever is used must have passed a test."""
    return float(
        np.clip((sample.independent_weights.sum() - _FEW_ROWS) / (_MANY_ROWS - _FEW_ROWS), 0, 1) ** 2
    )


def relevance_of(sample: Sample, cuts: Sequence[Cut], passed_over: int) -> Relevance:
    """``passed_over`` features were left out beforehand for looking idle, and count as such."""
    if not cuts:
        return Relevance(np.zeros(0), np.zeros(0), np.zeros((0, 2)), _NOTHING_PRIOR)
    weights = sample.independent_weights
    shares = np.bincount(sample.labels, weights) / weights.sum()
    counts = np.concatenate([cell_counts(cut, sample.labels, weights, len(shares)) for cut in cuts])
    offsets = offsets_of([cut.width for cut in cuts])
    log_factors, shrinkage = _hypotheses(counts, offsets, shares)

    ordered_prior = np.outer(_SHAPE_PRIOR, _EFFECT_PRIOR)
    category_prior = np.outer([0, 0, 0, 1], _CATEGORY_PRIOR)
    prior = np.array([ordered_prior if cut.feature.is_ordered else category_prior for cut in cuts])
    with np.errstate(divide="ignore"):
        log_joint = log_factors + np.log(prior)
    log_factor = logsumexp(log_joint, axis=(1, 2))
    probability, chance_of_nothing = _probability_of_effect(log_factor, passed_over)
    # Real tables have more faint effects than none at all, so a doubtful feature keeps the root of its probability.
    by_shape = (softmax(log_joint, axis=(1, 2)) * shrinkage).sum(axis=2) * np.sqrt(probability)[:, None]
    beliefs = np.transpose([by_shape[:, 0], by_shape[:, 1:].sum(axis=1)])
    return Relevance(log_factor, probability, beliefs * (chance_of_nothing < _HOPELESS), chance_of_nothing)


def cell_counts(cut: Cut, labels: Array, weights: Array, class_count: int) -> Array:
    """Of shape (cells, classes)."""
    counts = np.bincount(cut.codes * class_count + labels, weights, cut.width * class_count)
    return counts.reshape(cut.width, class_count)


def _hypotheses(counts: Array, offsets: Array, shares: Array) -> tuple[Array, Array]:
    """Log Bayes factors and shrinkage factors, both of shape (features, shapes, effect sizes)."""
    feature_count = len(offsets) - 1
    owner = np.repeat(np.arange(feature_count), np.diff(offsets))
    place = np.arange(len(counts)) - offsets[owner]
    is_range = place >= FIRST

    known = counts.sum(axis=1) * is_range
    up_to = np.cumsum(known)
    below_middle = up_to - known / 2 - up_to[offsets[:-1]][owner]
    mid_rank = below_middle / np.maximum(np.bincount(owner, known)[owner], 1e-300)

    # The information that one row holds about a class's log odds: p(1 - p), for the average class.
    information = (1 - shares @ shares) / len(shares)
    trend = np.sqrt(12) * (mid_rank - 0.5) * is_range  # with a variance of 1 if there are no ties
    results = [_trend(counts, offsets, trend, shares, information)]
    for resolution in _RESOLUTIONS:
        merged_place = np.where(is_range, FIRST + (mid_rank * resolution + 1e-9).astype(np.int64), place)
        is_start = (place == 0) | (np.diff(merged_place, prepend=0) != 0)
        merged = np.add.reduceat(counts, np.flatnonzero(is_start))
        results.append(_free_cells(merged, owner[is_start], shares, information))
    results.append(_free_cells(counts, owner, shares, information))
    log_factors, beliefs = np.transpose(results, (1, 2, 0, 3))
    return log_factors, beliefs


def _trend(counts: Array, offsets: Array, trend: Array, shares: Array, information: float) -> Array:
    """For slopes with a normal prior, by Wakefield's approximation (2009)."""
    totals, starts = counts.sum(axis=1), offsets[:-1]
    squares = np.add.reduceat(totals * trend**2, starts)
    scores = np.add.reduceat(trend[:, None] * (counts - np.outer(totals, shares)), starts)
    chi_square = (scores**2 / shares).sum(axis=1) / np.maximum(squares, 1e-9)
    signal_to_noise = np.outer(squares * information, _EFFECT_SIZES**2)
    belief = signal_to_noise / (1 + signal_to_noise)
    log_factor = (chi_square[:, None] * belief - (len(shares) - 1) * np.log1p(signal_to_noise)) / 2
    return np.array([log_factor, belief])


def _free_cells(counts: Array, owner: Array, shares: Array, information: float) -> Array:
    """For class shares that each cell draws from a Dirichlet distribution about the overall ones (Good, 1965)."""
    totals = counts.sum(axis=1)
    cell, label = np.nonzero(counts)
    seen, feature_count = counts[cell, label], owner[-1] + 1
    log_null = np.bincount(owner[cell], seen * np.log(shares)[label], feature_count)
    # A cell's say in the evidence: little if it is nearly empty, and little if it holds nearly every row.
    say = totals / (totals + _BUILT_IN_PULL) * (1 - totals / np.bincount(owner, totals)[owner]) + 1e-12
    log_factors, beliefs = [], []
    for concentration in 1 / (information * _EFFECT_SIZES**2):
        prior = concentration * shares
        of_classes = gammaln(prior[label] + seen) - gammaln(prior)[label]
        of_cells = gammaln(concentration) - gammaln(concentration + totals)
        log_marginal = np.bincount(owner[cell], of_classes, feature_count) + np.bincount(owner, of_cells)
        log_factors.append(log_marginal - log_null)
        kept = np.minimum((totals + _BUILT_IN_PULL) / (totals + concentration), 1)
        beliefs.append(np.bincount(owner, say * kept) / np.bincount(owner, say))
    return np.transpose([log_factors, beliefs], (0, 2, 1))


def _probability_of_effect(log_factor: Array, passed_over: int) -> tuple[Array, float]:
    """Each feature's, and the probability that none has one. The share of real features is integrated out."""
    feature_count = len(log_factor) + passed_over
    # Any share is as likely as any other, and so is, less often, any order of magnitude.
    real_share = np.concatenate([np.linspace(0.025, 0.975, 20), np.geomspace(0.5 / feature_count, 0.5, 10)])
    share_prior = (1 - _NOTHING_PRIOR) * np.repeat([0.8 / 20, 0.2 / 10], [20, 10])
    log_odds = logit(real_share)[:, None] + log_factor
    log_likelihood = np.logaddexp(0, log_odds).sum(axis=1) + feature_count * np.log1p(-real_share)
    posterior = softmax(np.append(log_likelihood + np.log(share_prior), np.log(_NOTHING_PRIOR)))
    return posterior[:-1] @ expit(log_odds), float(posterior[-1])


def association(feature: Feature, labels: Array, weights: Array, class_count: int) -> float:
    """Pearson's chi-square between the class and a feature's cells, as a z-score. It is a quick first look."""
    counts = cell_counts(feature.cut(4 if feature.is_ordered else 50), labels, weights, class_count)
    counts = counts[counts.any(axis=1)]
    freedom = (len(counts) - 1) * (class_count - 1)
    if not freedom:
        return -np.inf
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    chi_square = ((counts - expected) ** 2 / expected).sum()
    return float((chi_square - freedom) / np.sqrt(2 * freedom))
