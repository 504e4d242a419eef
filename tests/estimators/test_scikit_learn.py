"""The same numbers and the same manners as scikit-learn."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import discriminant_analysis, naive_bayes
from sklearn.datasets import load_iris, load_wine
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import posteriori as po
from posteriori.runtime import threads

LDA, QDA = "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"
NAMES = ["GaussianNB", "MultinomialNB", "BernoulliNB", "CategoricalNB", "ComplementNB", LDA, QDA]
RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(3, size=300)
COUNTS = RANDOM.poisson(0.4 + LABELS[:, None] * RANDOM.random(11))
WINE = load_wine(return_X_y=True)
METHODS = ["predict_proba", "predict_log_proba", "predict_joint_log_proba", "decision_function"]


@parametrize_with_checks([getattr(po, name)() for name in [*NAMES, "NaiveBayes"]])
@pytest.mark.filterwarnings("ignore::posteriori.DataWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


def pair(name, **settings):
    return getattr(po, name)(**settings), getattr(
        naive_bayes if "NB" in name else discriminant_analysis, name
    )(**settings)


def assert_alike(ours, theirs, table, skipped=()):
    assert_array_equal(ours.predict(table), theirs.predict(table))
    for method in METHODS:
        if hasattr(theirs, method):
            assert_allclose(
                getattr(ours, method)(table), getattr(theirs, method)(table), 1e-7, 1e-7, err_msg=method
            )
    for name in {name for name in vars(theirs) if name.endswith("_") and name[0] != "_"} - {*skipped}:
        for mine, expected in zip(
            *(
                np.atleast_1d(value) if not isinstance(value, list) else value
                for value in (getattr(ours, name), getattr(theirs, name))
            ),
            strict=True,
        ):
            assert_allclose(mine, expected, 1e-7, 1e-9, err_msg=name)


@pytest.mark.parametrize("weights", [None, RANDOM.random(300) * 3])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("GaussianNB", {"var_smoothing": 0}),
        ("GaussianNB", {"var_smoothing": 0, "priors": [0.2, 0.3, 0.5]}),
        ("MultinomialNB", {}),
        ("MultinomialNB", {"alpha": np.linspace(0.1, 2, 11), "fit_prior": False}),
        ("MultinomialNB", {"alpha": 0, "force_alpha": False, "class_prior": [0.1, 0.1, 0.8]}),
        ("BernoulliNB", {}),
        ("BernoulliNB", {"binarize": 1.5, "alpha": 0.3}),
        ("ComplementNB", {}),
        ("ComplementNB", {"norm": True}),
        ("CategoricalNB", {}),
        ("CategoricalNB", {"min_categories": 14, "alpha": 0.5}),
    ],
)
def test_naive_bayes_numbers(name, settings, weights):
    ours, theirs = pair(name, **settings)
    theirs.fit(COUNTS, LABELS, weights)
    for layout in np.asarray, np.float32, np.asfortranarray, pd.DataFrame, sparse.csr_array, sparse.csc_array:
        assert_alike(ours.fit(layout(COUNTS), LABELS, weights), theirs, COUNTS)
        assert_allclose(ours.predict_proba(layout(COUNTS)), theirs.predict_proba(COUNTS), atol=1e-9)


def test_explicit_var_smoothing_follows_scikit_learn():
    ours, theirs = pair("GaussianNB", var_smoothing=1e-3)
    assert_alike(ours.fit(*WINE), theirs.fit(*WINE), WINE[0])


@pytest.mark.parametrize("name", NAMES[:5])
def test_declared_classes_wait_for_their_rows(name):
    ours, theirs = pair(name)
    known = LABELS < 2
    for model in ours, theirs:
        model.partial_fit(COUNTS[known], LABELS[known], [0, 1, 2])
    assert ours.predict_proba(COUNTS).shape == (300, 3)
    for model in ours, theirs:
        model.partial_fit(COUNTS[~known], LABELS[~known])
    assert_allclose(ours.predict_proba(COUNTS), theirs.predict_proba(COUNTS), atol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        (LDA, {"store_covariance": True}),
        (LDA, {"priors": True}),
        (LDA, {"solver": "lsqr", "priors": True}),
        (LDA, {"solver": "lsqr", "shrinkage": 0.3}),
        (LDA, {"solver": "lsqr", "shrinkage": "auto"}),
        (LDA, {"solver": "eigen"}),
        (LDA, {"solver": "eigen", "shrinkage": "auto", "priors": True}),
        (QDA, {"store_covariance": True}),
        (QDA, {"reg_param": 0.2, "priors": True}),
        (QDA, {"solver": "eigen", "shrinkage": 0.1}),
        (QDA, {"solver": "eigen", "shrinkage": "auto"}),
    ],
)
def test_discriminant_numbers(name, settings, classes):
    table, labels = (part[WINE[1] < classes] for part in WINE)
    if "priors" in settings:
        settings = settings | {"priors": np.arange(1, classes + 1) / sum(range(classes + 1))}
    ours, theirs = pair(name, **settings)
    ours.partial_fit(table[::2], labels[::2]).partial_fit(table[1::2], labels[1::2])
    theirs.fit(table, labels)
    assert_allclose(ours.predict_proba(table), theirs.predict_proba(table), atol=1e-8)
    assert_allclose(ours.decision_function(table), theirs.decision_function(table), 1e-6, 1e-7)
    for attribute in (
        "coef_",
        "intercept_",
        "means_",
        "priors_",
        "xbar_",
        "covariance_",
        "explained_variance_ratio_",
    ):
        if hasattr(theirs, attribute):
            assert_allclose(
                getattr(ours, attribute), getattr(theirs, attribute), 1e-6, 1e-9, err_msg=attribute
            )
    if name == QDA:
        assert_allclose(ours.scalings_, theirs.scalings_, 1e-5)
        assert_allclose(np.abs(ours.rotations_), np.abs(theirs.rotations_), atol=1e-5)
    if name == LDA and theirs.solver != "lsqr":  # an axis is defined only up to its sign
        assert_allclose(abs(ours.transform(table)), abs(theirs.transform(table)), atol=1e-7)
        assert ours.scalings_.shape == theirs.scalings_.shape
        axes = slice(classes - 1)  # any others are arbitrary
        assert_allclose(abs(ours.scalings_[:, axes]), abs(theirs.scalings_[:, axes]), atol=1e-7)


@pytest.mark.parametrize("ngrams", [1, 3])
@pytest.mark.parametrize("model", ["multinomial", "bernoulli", "complement"])
def test_text_equals_a_vectorizer_and_a_count_model(model, ngrams):
    words = np.array(["Über", "naïve", "ПРИВЕТ", "sale,", "NOW!", "team_2", "x", "42", "don't"])
    texts = [" ".join(RANDOM.choice(words[label : label + 7], RANDOM.integers(12))) for label in LABELS]
    vectorizer = CountVectorizer(token_pattern=r"\w+", ngram_range=(1, ngrams))
    theirs = make_pipeline(vectorizer, getattr(naive_bayes, f"{model.title()}NB")()).fit(
        texts[:200], LABELS[:200]
    )
    ours = po.NaiveBayes(columns={0: po.Text(model, ngrams)}).fit(texts[:200], LABELS[:200])
    assert_allclose(
        ours.predict_joint_log_proba(texts), theirs[1].predict_joint_log_proba(vectorizer.transform(texts))
    )


def test_pipeline_and_grid_search():
    pipeline = make_pipeline(StandardScaler(), po.NaiveBayes(numeric=po.Histogram()))
    search = GridSearchCV(pipeline, {"naivebayes__numeric__bins": [1, 6]}, n_jobs=2).fit(
        *load_iris(return_X_y=True)
    )
    assert search.best_params_ == {"naivebayes__numeric__bins": 6}
    assert search.best_score_ > 0.85


def large_posteriors(n_jobs=None):
    random = np.random.default_rng(1)
    table, labels = random.normal(size=(60_000, 20)), random.integers(3, size=60_000)
    return po.LinearDiscriminantAnalysis(n_jobs=n_jobs).fit(table, labels).predict_proba(table)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_threads_and_forked_workers():
    expected = large_posteriors()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(large_posteriors, [None, 1, 2]))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        results.append(pool.apply_async(large_posteriors).get(60))
    assert_allclose(results, [expected] * 4, atol=1e-12)


def test_n_jobs_and_outer_loops_bound_the_threads():
    with threads.thread_limit(1):
        assert set(threads.parallel_map(lambda _: threading.get_ident(), range(9))) == {threading.get_ident()}
    inside = joblib.Parallel(2, backend="threading")(joblib.delayed(threads.thread_count)() for _ in range(2))
    assert inside == [1, 1]
    in_processes = joblib.Parallel(2)(joblib.delayed(threads.thread_count)() for _ in range(2))
    assert max(in_processes) <= max(1, joblib.cpu_count() // 2)
