"""LDA and QDA on awkward tables, against normal densities written out with SciPy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax
from sklearn import discriminant_analysis
from sklearn.datasets import load_breast_cancer

import posteriori as po

LDA, QDA = po.LinearDiscriminantAnalysis, po.QuadraticDiscriminantAnalysis
both = pytest.mark.parametrize("model", [LDA, QDA])


def correlated(rows, columns, classes=3, seed=0):
    random = np.random.default_rng(seed)
    labels, mixing = (
        np.arange(rows) % classes,
        np.eye(columns) + random.normal(0, 0.4 / columns**0.5, (columns,) * 2),
    )
    means = random.normal(0, 2 / columns**0.5, (classes, columns))
    return (random.normal(size=(rows, columns)) + means[labels]) @ mixing, labels


def with_blanks(table, share, seed=0):
    return np.where(np.random.default_rng(seed).random(table.shape) < share, np.nan, table)


def joint_log_densities(model, X, y, query):
    groups = [X[y == label] for label in np.unique(y)]
    priors = np.bincount(y) / len(y)
    covariances = np.array([np.atleast_2d(np.cov(group.T, ddof=0)) for group in groups])
    if model is LDA:
        covariances[:] = np.tensordot(priors, covariances, 1)
    scores = np.tile(np.log(priors), (len(query), 1))
    for row, own in zip(query, scores, strict=True):
        if (known := ~np.isnan(row)).any():
            for label, group in enumerate(groups):
                normal = stats.multivariate_normal(
                    group.mean(axis=0)[known], covariances[label][known][:, known]
                )
                own[label] += normal.logpdf(row[known])
    return scores


@both
@given(
    columns=st.integers(1, 20), classes=st.integers(2, 10), rows=st.integers(1, 7), seed=st.integers(0, 99)
)
def test_blanks_at_prediction_are_marginalised_out(model, columns, classes, rows, seed):
    X, y = correlated(40 * classes + 1, columns, classes, seed)
    query = with_blanks(X[:rows], [0, 0.05, 0.5][seed % 3], seed)
    fitted, expected = model().fit(X, y), joint_log_densities(model, X, y, query)
    assert_allclose(fitted.predict_joint_log_proba(query), expected, 1e-8, 1e-8)
    assert_allclose(fitted.predict_proba(query), softmax(expected, axis=1), atol=1e-9)


@both
@pytest.mark.parametrize(("rows", "columns"), [(40_000, 17), (3000, 140)])
def test_large_tables_in_any_layout_match_scikit_learn(model, rows, columns):
    X, y = correlated(rows, columns)
    expected = getattr(discriminant_analysis, model.__name__)(solver="eigen").fit(X, y).predict_proba(X)
    for table in X, np.asfortranarray(X):
        assert_allclose(model().fit(table, y).predict_proba(table), expected, atol=1e-9)


@both
def test_collinear_columns_change_nothing(model):
    X, y = correlated(200, 4)
    wider = np.column_stack([X[:, :2], X[:, 0] - 3 * X[:, 1], X[:, 2:], X[:, 3] * 1e6, np.ones(200)])
    with pytest.warns(po.DataWarning, match="Column 2, 5 is collinear with the columns 0, 1, 4"):
        fitted = model().fit(wider, y)
    assert_allclose(fitted.predict_proba(wider), model().fit(X, y).predict_proba(X), atol=1e-6)


@both
def test_more_columns_than_rows_still_classifies_new_rows(model):
    X, y = correlated(440, 100, classes=2)
    X[:, :10] += 2 * y[:, None]
    with pytest.warns(po.DataWarning, match="shrunk toward 0"):
        assert model().fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.9


@pytest.mark.filterwarnings("ignore:.*is singular:posteriori.DataWarning")
def test_a_class_with_barely_enough_rows_does_not_lose_to_a_shrunken_one():
    X, y = correlated(1000, 40, classes=2)
    train = np.concatenate(
        [np.arange(0, 40, 2), np.arange(1, 90, 2)]
    )  # 20 rows of one class and 45 of the other
    assert QDA().fit(X[train], y[train]).score(X[90:], y[90:]) > 0.75


@both
def test_a_few_incomplete_rows_count_only_in_the_priors(model):
    X, y = correlated(300, 4)
    holed = with_blanks(X, 0.05)
    complete = ~np.isnan(holed).any(axis=1)
    with pytest.warns(po.DataWarning, match=f"{(~complete).sum()} row.*left out"):
        fitted = model().fit(holed, y)
    expected = model(priors="uniform").fit(X[complete], y[complete])
    assert_allclose(fitted.predict_proba(X), expected.predict_proba(X), atol=1e-9)


@both
@pytest.mark.parametrize("share", [0.1, 0.3])
def test_scattered_blanks_in_a_wide_table_cost_little_accuracy(model, share):
    X, y = load_breast_cancer(return_X_y=True)
    holed = with_blanks(X[::2], share)
    with pytest.warns(po.DataWarning, match="use every known cell"):
        fitted = model().fit(holed, y[::2])
    assert fitted.score(X[1::2], y[1::2]) > model().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) - 0.025
    assert_allclose(fitted.means_, pd.DataFrame(holed).groupby(y[::2]).mean())


@pytest.mark.filterwarnings("ignore:.*too few complete rows:posteriori.DataWarning")
@both
def test_with_many_rows_single_cells_give_the_pairwise_covariance(model):
    X, y = correlated(4000, 30, classes=2)
    holed = pd.DataFrame(with_blanks(X, 0.3))
    expected = np.array([own.cov() for _, own in holed.groupby(y)])
    found = model().fit(holed + 1e9, y).covariance_
    assert_allclose(found, expected.mean(axis=0) if model is LDA else expected, atol=0.01)


@pytest.mark.filterwarnings("ignore:.*too few complete rows:posteriori.DataWarning")
@pytest.mark.parametrize("model", [LDA(), LDA(shrinkage="auto"), QDA()], ids=repr)
def test_single_cells_merge_weigh_and_save_like_whole_rows(model, tmp_path):
    X, y = correlated(90, 8)
    table = pd.DataFrame(with_blanks(X, 0.3)).add_prefix("x")
    table["kind"] = [None] * 10 + ["p", "q", None] * 10 + ["r", "q", "p", "s", None] * 10
    weights = np.arange(90) % 4
    expected = model.fit(table.loc[table.index.repeat(weights)], y.repeat(weights)).predict_proba(table)
    model.fit(table[40:], y[40:], weights[40:]).save(tmp_path / "part.bayes")
    model = po.load(tmp_path / "part.bayes")
    for rows in slice(10), slice(10, 40):
        model.partial_fit(table[rows], y[rows], sample_weight=weights[rows])
    assert_allclose(model.predict_proba(table), expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore:.*too few complete rows:posteriori.DataWarning")
@both
@pytest.mark.parametrize("blank", [np.nan, None])
def test_a_wholly_missing_column_is_ignored(model, blank):
    X, y = correlated(60, 3)
    table = pd.DataFrame(X).assign(nothing=blank)
    assert_allclose(model().fit(table, y).predict_proba(table), model().fit(X, y).predict_proba(X), atol=1e-9)


@pytest.fixture
def coloured():
    X, y = correlated(150, 2)
    colour = np.array(["red", "green", "blue"])[(y + np.random.default_rng(0).poisson(1, 150)) % 3]
    return pd.DataFrame({"x": X[:, 0], "colour": colour, "z": X[:, 1]}), y


@pytest.mark.filterwarnings("ignore:.*not seen in training:posteriori.DataWarning")
def test_lda_takes_categories_as_indicators(coloured):
    table, y = coloured
    indicators = pd.get_dummies(table, drop_first=True, dtype=float)
    expected = discriminant_analysis.LinearDiscriminantAnalysis("lsqr").fit(indicators, y)
    fitted = LDA().fit(table, y)
    assert_allclose(fitted.predict_proba(table), expected.predict_proba(indicators), atol=1e-9)
    unseen = fitted.predict_proba(table.assign(colour="violet"))
    assert_allclose(unseen, LDA().fit(table[["x", "z"]], y).predict_proba(table), atol=1e-9)


def test_qda_scores_categories_as_independent_terms(coloured):
    table, y = coloured
    counts, numbers = pd.crosstab(table["colour"], y) + 1, table[["x", "z"]].to_numpy()
    expected = (
        joint_log_densities(QDA, numbers, y, numbers) + np.log(counts / counts.sum()).loc[table["colour"]]
    )
    assert_allclose(QDA().fit(table, y).predict_joint_log_proba(table), expected)


def test_transform_gives_a_blank_its_expected_value():
    X, y = correlated(200, 3)
    fitted = LDA().fit(X, y)
    covariance, centre = fitted.covariance_, X.mean(axis=0)
    filled = X[:5].copy()
    filled[:, 0] = centre[0] + (X[:5, 1:] - centre[1:]) @ np.linalg.solve(
        covariance[1:, 1:], covariance[1:, 0]
    )
    assert_allclose(fitted.transform(X[:5] * [np.nan, 1, 1]), fitted.transform(filled))


@both
@pytest.mark.parametrize("value", [np.inf, 1e200])
@pytest.mark.parametrize("beside", [0, np.nan])
def test_a_vast_value_is_named_even_beside_a_blank(model, value, beside):
    X, y = correlated(60, 3)
    X[7] = beside, 0, value
    with pytest.raises(po.DataError, match=r"Column 2 has .* in row 8"):
        model().fit(X, y)


def test_too_many_dimensions_are_refused_at_once():
    with pytest.raises(po.LimitError, match="15,000 dimensions"):
        LDA().fit(np.zeros((2, 15_000)), [0, 1])
