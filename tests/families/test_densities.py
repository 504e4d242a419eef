"""The families of single numbers, against sums and fits written out with SciPy."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import Laplace
from scipy import optimize, stats
from scipy.special import logsumexp, softmax
from sklearn.datasets import load_breast_cancer

import posteriori as po


def fitted(family, *samples, weights=None):
    """A model of one column, with one class for each sample."""
    labels = np.repeat(np.arange(len(samples)), list(map(len, samples)))
    return po.NaiveBayes(numeric=family).fit(np.concatenate(samples)[:, None], labels, weights)


def proba(model, values):
    return model.predict_proba(np.reshape(values, (-1, 1)))


def exact_kernel_sums(samples, query, width=None):
    """The log of the prior times the density, of shape (values, classes)."""
    sums = []
    for own in samples:
        rule = 0.9 * (min(own.std(ddof=1), stats.iqr(own) / 1.34) or own.std(ddof=1)) * len(own) ** -0.2
        sums.append(logsumexp(stats.norm.logpdf(query[:, None], own, width or rule), axis=1))
    return np.transpose(sums) - np.log(sum(map(len, samples)))


DRAWS = {
    "normal": lambda random, rows: random.normal(size=rows),
    "skewed": lambda random, rows: random.lognormal(size=rows),
    "offset": lambda random, rows: 1e9 + random.normal(size=rows),
    "counts": lambda random, rows: random.poisson(3, rows).astype(float),
    "mostly 0": lambda random, rows: random.exponential(size=rows) * (random.random(rows) < 0.2),
    "heavy tails": lambda random, rows: random.standard_cauchy(rows),
    "far apart": lambda random, rows: random.normal(size=rows) + 1000 * (random.random(rows) < 0.1),
}


@pytest.mark.parametrize("draw", DRAWS)
@pytest.mark.parametrize("rows", [20, 1000])
def test_kernel_posteriors_match_the_exact_sum(draw, rows):
    random = np.random.default_rng(0)
    samples = [DRAWS[draw](random, rows) + label / 2 for label in range(3)]
    query = np.append(DRAWS[draw](random, 100), np.linspace(np.min(samples) - 3, np.max(samples) + 3, 100))
    expected = softmax(exact_kernel_sums(samples, query), axis=1)
    assert_allclose(proba(fitted(po.KernelDensity(), *samples), query), expected, atol=1e-3)


@pytest.mark.parametrize("draw", ["normal", "skewed", "offset", "mostly 0"])
def test_kernel_posteriors_match_past_the_cap_of_the_sketch(draw):
    random = np.random.default_rng(0)
    samples, query = [DRAWS[draw](random, 25_000) + shift for shift in (0, 0.5)], DRAWS[draw](random, 40)
    expected = softmax(exact_kernel_sums(samples, query), axis=1)
    assert_allclose(proba(fitted(po.KernelDensity(), *samples), query), expected, atol=1e-3)


@pytest.mark.parametrize("width", [None, 0.3])
def test_kernel_tails_keep_decaying(width):
    samples, query = [np.array([1.0, 2, 4]), np.array([3.0, 7, 8, 12])], np.array([-1e4, -50, 30, 1e3, 1e6])
    model = fitted(po.KernelDensity(width or "nrd0"), *samples)
    assert_allclose(
        model.predict_joint_log_proba(query[:, None]), exact_kernel_sums(samples, query, width), 1e-6
    )


@pytest.mark.parametrize("seed", range(3))
def test_robust_fit_shrugs_off_cells_ten_times_too_large(seed):
    X, y = load_breast_cancer(return_X_y=True)
    spoilt = X * np.where(np.random.default_rng(seed).random(X.shape) < 0.02, 10, 1)

    def loss(family):
        clean, dirty = (
            po.cross_validate(po.NaiveBayes(numeric=family), own, y).accuracy for own in (X, spoilt)
        )
        return clean - dirty

    assert loss(po.RobustGaussian()) <= 0.02
    assert loss(po.Gaussian()) > 0.1


@pytest.mark.parametrize(("rows", "within"), [(60, 1e-5), (30_000, 2e-3)])
def test_robust_fit_is_least_squares_on_the_distribution_function(rows, within):
    sample = np.random.default_rng(0).standard_t(3, rows) * 2 + 5
    heights = (stats.rankdata(sample) - 0.5) / rows
    expected = optimize.curve_fit(stats.norm.cdf, sample, heights, (5, 2), xtol=1e-12, ftol=1e-12)[0]
    assert_allclose(fitted(po.RobustGaussian(), sample, -sample).tables_[0].loc[0], expected, within)
    by_median = [np.median(sample), 1.4826 * stats.median_abs_deviation(sample)]
    assert_allclose(fitted(po.RobustGaussian("mad"), sample, -sample).tables_[0].loc[0], by_median, within)


def test_a_wild_value_carries_no_evidence_under_the_robust_family():
    assert_allclose(proba(fitted(po.RobustGaussian(), [1.0, 2, 4], [3.0, 7, 8, 12]), 1e6), [[3 / 7, 4 / 7]])


SKETCHED = [po.RobustGaussian(), po.KernelDensity(), po.Histogram(3), po.Histogram("supervised"), po.Loess()]
small_samples = st.lists(st.integers(-20, 20).map(float), min_size=1, max_size=12).map(np.array)


@pytest.mark.filterwarnings("ignore:.*only one row:posteriori.DataWarning")
@pytest.mark.parametrize("family", SKETCHED, ids=repr)
@given(first=small_samples, second=small_samples, unit=st.sampled_from([2.0**-40, 2.0**40]))
def test_units_do_not_matter_even_for_degenerate_samples(family, first, second, unit):
    query = np.linspace(-30.1, 30.1, 14)
    plain = proba(fitted(family, first, second), query)
    assert_allclose(plain.sum(axis=1), 1)
    assert_allclose(proba(fitted(family, first * unit, second * unit), query * unit), plain, atol=1e-4)


@pytest.mark.parametrize(
    ("law", "first", "second", "fixed"),
    [
        (stats.gamma, (2, 0, 1), (5, 0, 0.7), {"floc": 0}),
        (stats.gamma, (2, -5, 1), (4, -5, 1), {}),
        (stats.lognorm, (0.5, 0, 1e-6), (1, 0, 2e-6), {"floc": 0}),
        (stats.beta, (2, 5), (3, 2), {"floc": 0, "fscale": 1}),
        (stats.t, (3, 0, 1), (8, 1, 2), {}),
        (stats.gumbel_r, (0, 1), (1, 2), {}),
        (stats.vonmises, (2, 0), (3, 1), {"fscale": 1}),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
@pytest.mark.parametrize(("rows", "within"), [(200, 1e-6), (6000, 1e-3)])
def test_distributions_match_scipy(law, first, second, fixed, rows, within):
    samples = [law.rvs(*own, size=rows, random_state=seed) for seed, own in enumerate([first, second])]
    query = np.ravel(samples)[:: rows // 20]
    expected = softmax([law.logpdf(query, *law.fit(own, **fixed)) for own in samples], axis=0).T
    assert_allclose(proba(fitted(po.Distribution(law), *samples), query), expected, atol=within)


@pytest.mark.parametrize(
    ("name", "estimate"),
    [
        ("poisson", lambda mean: [mean]),
        ("geom", lambda mean: [1 / mean]),
        ("binom", lambda mean: [9, mean / 9]),
    ],
)
def test_discrete_distributions_match_their_closed_forms(name, estimate):
    samples, query = [np.array([1.0, 1, 2, 3, 4]), np.array([2.0, 5, 6, 8, 9])], np.arange(1, 10)
    expected = softmax(
        [getattr(stats, name).logpmf(query, *estimate(own.mean())) for own in samples], axis=0
    ).T
    assert_allclose(proba(fitted(po.Distribution(name), *samples), query), expected, atol=1e-6)


def test_a_value_outside_every_support_carries_no_evidence():
    model = fitted(po.Distribution("uniform"), [0.0, 1, 2], [1.0, 5])
    assert_allclose(proba(model, [0.5, 1.5, 3, 9]), [[1, 0], [0.75, 0.25], [0, 1], [0.6, 0.4]], atol=1e-9)
    with pytest.raises(po.DataError, match="cannot fit gamma to column 0"):
        fitted(po.Distribution("gamma", {"loc": 0}), [-1.0, 1, 2], [1.0, 5])


def test_given_edges_and_names():
    family = po.Histogram(edges=[18, 65], names=["child", "adult", "senior"])
    model = fitted(family, [3, 17, 18], [18, 64, 65, 90])
    assert model.tables_[0].columns.tolist() == ["child", "adult", "senior"]
    assert_allclose(model.tables_[0], [np.array([3, 2, 1]) / 6, np.array([1, 3, 3]) / 7])
    assert model.predict([[17.9], [18], [1e9]]).tolist() == [0, 1, 1]


@pytest.mark.filterwarnings("ignore:.*only one class:posteriori.DataWarning")
def test_quantile_and_equal_width_bins():
    values = np.random.default_rng(0).lognormal(size=400)
    assert_allclose(fitted(po.Histogram(8, alpha=0), values).tables_[0], 1 / 8)
    by_width = fitted(po.Histogram(8, strategy="uniform", alpha=0), values).tables_[0]
    assert_allclose(by_width.loc[0], np.histogram(values, 8)[0] / 400)


@pytest.mark.parametrize("rows", [600, 60_000])
def test_supervised_bins_cut_where_the_class_changes_and_nowhere_else(rows):
    random = np.random.default_rng(0)
    table = random.uniform(0, 10, (rows, 2))
    labels = ((table[:, 0] > 3) & (table[:, 0] < 7)) ^ (random.random(rows) < 0.05)
    model = po.NaiveBayes(numeric=po.Histogram("supervised")).fit(table, labels)
    assert [own.shape[1] for own in model.tables_.values()] == [3, 1]
    assert model.predict([[2.9, 0], [3.1, 0], [6.9, 0], [7.1, 0]]).tolist() == [False, True, True, False]


def test_loess_is_a_tricube_weighted_line_through_the_nearest_half():
    random = np.random.default_rng(0)
    samples = random.normal(0, 1, 20), random.normal(0.5, 1, 20)
    values, is_second, lines = np.concatenate(samples), np.arange(40) >= 20, []
    for point in values:
        distance = np.abs(values - point)
        closeness = (1 - (distance / np.sort(distance)[19]) ** 3).clip(0) ** 3
        lines.append(np.polyfit(values - point, is_second, 1, w=np.sqrt(closeness))[1])
    unsquashed = (np.array(lines) > 0.1) & (np.array(lines) < 0.9)
    model = fitted(po.Loess(), *samples)
    assert_allclose(proba(model, values)[unsquashed, 1], np.array(lines)[unsquashed], atol=1e-6)
    assert_allclose(proba(model, [-1e6, 1e6]), proba(model, [values.min(), values.max()]), atol=1e-6)
    assert_allclose(
        proba(fitted(po.Loess(), *samples, weights=np.full(40, 0.01)), values), proba(model, values)
    )


def test_a_family_of_ones_own_scores_by_its_density():
    samples, query = [[1.0, 2, 6], [3.0, 7, 8, 12, 20]], np.array([-1e5, 0, 2, 7.5, 8, 100])
    scales = np.array([5 / 3, 22 / 5])
    expected = np.log([3 / 8, 5 / 8]) - np.abs(query[:, None] - [2, 8]) / scales - np.log(2 * scales)
    assert_allclose(fitted(Laplace(), *samples).predict_joint_log_proba(query[:, None]), expected, 1e-7)


def test_the_parameters_of_ones_own_family_may_be_arrays():
    class Bumps(po.Family):
        def parameters(self, values, weights):
            return {"centres": values, "width": 1.0}

        def log_density(self, x, centres, width):
            return logsumexp(stats.norm.logpdf(x[:, None], centres, width), axis=1, b=1 / len(centres))

    samples, query = [np.array([1.0, 2, 16]), np.array([3.0, 7])], np.linspace(-5, 20, 30)
    model = fitted(Bumps(), *samples)
    assert_allclose(proba(model, query), softmax(exact_kernel_sums(samples, query, 1), axis=1), atol=1e-6)
    assert model.tables_[0].columns.tolist() == ["width"]


LOADER = """
import sys, posteriori as po
model = po.load(sys.argv[1])
print(model.predict_proba([[4.0]])[0, 0], "samples" in sys.modules)
model.partial_fit([[1.0]], [0])
"""


def test_loading_never_imports_the_module_of_a_family(tmp_path):
    model = fitted(Laplace(), [1.0, 2, 6], [3.0, 7, 8])
    model.save(tmp_path / "own.bayes")
    command = [sys.executable, "-c", LOADER, tmp_path / "own.bayes"]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, timeout=120)
    probability, imported = run.stdout.split()
    assert_array_equal(float(probability), proba(model, 4.0)[0, 0])
    assert imported == "False"
    assert "needs its family samples.Laplace" in run.stderr


@pytest.mark.parametrize(
    ("family", "named"),
    [
        (po.RobustGaussian("huber"), "method"),
        (po.RobustGaussian(outliers=1), "outliers"),
        (po.KernelDensity(0), "bandwidth"),
        (po.KernelDensity("scott"), "bandwidth"),
        (po.Histogram(2.5), "bins"),
        (po.Histogram([18, 65]), "bins"),
        (po.Histogram(np.array([18, 65])), "bins"),
        (po.Histogram(edges=[2, 1]), "edges"),
        (po.Histogram(edges=[1], names=["low"]), "names"),
        (po.Loess(window=2), "window"),
        (po.Distribution("describe"), "distribution"),
        (po.Distribution(stats.norm(0, 1)), "distribution"),
        (po.Distribution("gamma", {"shape": 1}), "fixed"),
        (po.MultivariateGaussian(shrinkage=2), "shrinkage"),
        (po.Text(ngrams=0), "ngrams"),
        (po.Family(), "log_density"),
    ],
)
def test_bad_settings_are_named(family, named):
    with pytest.raises(po.ParameterError, match=named):
        fitted(family, [1.0, 2], [3.0, 5])
