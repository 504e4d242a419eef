"""Intervals against DeLong's formula, SciPy and the jackknife. benchmarks/intervals.py measures their coverage."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics

import posteriori as po


def sample(rows, seed):
    random = np.random.default_rng(seed)
    labels = random.random(rows) < 0.3
    return pd.DataFrame({"x": random.normal(labels).round(1), "z": random.normal(0.5 * labels), "y": labels})


MODEL = po.NaiveBayes().fit(sample(500, 0), "y ~ x")
TEST = sample(600, 1)


def placements(labels, scores):
    wins = (np.sign(scores[labels, None] - scores[~labels]) + 1) / 2
    return wins.mean(axis=1), wins.mean(axis=0)


def delong_margin(of_positives, of_negatives):
    return 1.96 * np.sqrt(sum(side.var(ddof=1) / len(side) for side in (of_positives, of_negatives)))


def test_auc_has_delong_s_variance():
    low, high = po.evaluate(MODEL, TEST).interval("auc")
    expected = delong_margin(*placements(TEST["y"].to_numpy(), MODEL.predict_proba(TEST)[:, 1]))
    assert (high - low) / 2 == pytest.approx(expected, rel=0.01)


def test_a_difference_of_aucs_has_delong_s_paired_variance():
    models = {"naive": po.NaiveBayes(), "binned": po.NaiveBayes(numeric=po.Histogram(4))}
    comparison = po.compare(models, TEST, "y")
    first, second = (placements(TEST["y"].to_numpy(), comparison[name].proba[:, 1]) for name in models)
    difference, _, high = comparison.difference("binned", "naive")
    assert_allclose(difference, second[0].mean() - first[0].mean())
    assert high - difference == pytest.approx(
        delong_margin(second[0] - first[0], second[1] - first[1]), rel=0.01
    )


def test_accuracy_has_wilson_s_interval():
    right = int((MODEL.predict(TEST) == TEST["y"]).sum())
    expected = stats.binomtest(right, len(TEST)).proportion_ci(method="wilson")
    assert_allclose(po.evaluate(MODEL, TEST).interval("accuracy"), expected, atol=2e-4)


@pytest.mark.parametrize(
    ("measure", "metric"),
    [("average_precision", metrics.average_precision_score), ("brier", metrics.brier_score_loss)],
)
def test_other_widths_agree_with_the_jackknife(measure, metric):
    table = TEST[:300]
    labels, scores = table["y"].to_numpy(), MODEL.predict_proba(table)[:, 1]
    without_each = [metric(np.delete(labels, row), np.delete(scores, row)) for row in range(300)]
    width = np.ptp(po.evaluate(MODEL, table).interval(measure))
    assert width == pytest.approx(2 * 1.96 * np.sqrt(299 * np.var(without_each)), rel=0.06)


def test_whole_weights_are_cases_and_the_scale_of_other_weights_does_not_matter():
    def interval(table, weights=None):
        return po.evaluate(MODEL, table, sample_weight=weights).interval("auc")

    assert_allclose(interval(TEST, np.full(600, 3)), interval(pd.concat([TEST] * 3)))
    assert_allclose(interval(TEST, np.full(600, 100.5)), interval(TEST))


def test_copies_of_a_customer_do_not_narrow_the_interval():
    copies = pd.concat([TEST] * 5).reset_index(names="customer")
    result = po.cross_validate(po.NaiveBayes(), copies, "y", groups="customer")
    expected = po.cross_validate(po.NaiveBayes(), TEST, "y")
    assert np.ptp(result.interval("auc")) == pytest.approx(np.ptp(expected.interval("auc")), rel=0.05)


def test_a_perfect_score_on_few_rows_is_not_called_certain():
    low, high = po.evaluate(MODEL, {"x": [0, 0, 0, 2, 2, 2], "y": [False] * 3 + [True] * 3}).interval("auc")
    assert low < 0.6
    assert high == 1


def test_one_positive_row_says_nothing_of_the_ranking():
    table = pd.concat([TEST[~TEST["y"]], TEST[TEST["y"]][:1]])
    assert po.evaluate(MODEL, table).interval("auc") == (0, 1)


def test_intervals_cover_the_truth_about_95_times_in_100():
    measures = "auc", "average_precision", "log_loss", "recall"
    population = po.evaluate(MODEL, sample(300_000, 2))
    truths = np.array([getattr(population, measure) for measure in measures])
    covered = np.zeros(len(measures))
    for seed in range(200):
        result = po.evaluate(MODEL, sample(400, 10 + seed))
        low, high = np.transpose([result.interval(measure) for measure in measures])
        covered += (low <= truths) & (truths <= high)
    assert_allclose(covered / 200, 0.95, atol=0.04)
