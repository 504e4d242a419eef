"""With its defaults, each drop-in gives scikit-learn's numbers and shapes on the tables that people bring."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import discriminant_analysis, naive_bayes
from sklearn.datasets import load_digits, load_iris
from sklearn.feature_selection import SelectFromModel
from sklearn.pipeline import make_pipeline

import posteriori as po

LDA, QDA = "LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"
RANDOM = np.random.default_rng(0)
IRIS, SPECIES = load_iris(return_X_y=True, as_frame=True)
GROUPED = IRIS.assign(
    group=np.array(list("abc"))[np.where(RANDOM.random(150) < 0.6, SPECIES, np.arange(150) % 3)]
)
TABLES = {
    "dummies": pd.get_dummies(GROUPED, drop_first=True),
    "booleans": RANDOM.random((150, 4)) < 0.2 + 0.2 * SPECIES.to_numpy()[:, None],
    "row numbers": IRIS.assign(id=RANDOM.permutation(150)),
}
ATTRIBUTES = "coef_", "intercept_", "means_", "theta_", "var_", "feature_log_prob_", "class_count_"


def assert_same(name, X, y, asked=None, weights=None, **parameters):
    theirs = getattr(naive_bayes if name.endswith("NB") else discriminant_analysis, name)(**parameters)
    ours = getattr(po, name)(**parameters)
    for model in ours, theirs:
        model.fit(X, y, **({} if weights is None else {"sample_weight": weights}))
    asked = X if asked is None else asked
    assert_array_equal(ours.classes_, theirs.classes_)
    assert_allclose(ours.predict_proba(asked), theirs.predict_proba(asked), atol=1e-6)
    if hasattr(theirs, "decision_function"):
        assert_allclose(ours.decision_function(asked), theirs.decision_function(asked), 1e-6, 1e-6)
    for attribute in filter(lambda attribute: hasattr(theirs, attribute), ATTRIBUTES):
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), 1e-6, 1e-6, err_msg=attribute)


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("name", ["GaussianNB", "MultinomialNB", "BernoulliNB", "ComplementNB", LDA, QDA])
def test_numbers_and_booleans(name, table):
    assert_same(name, TABLES[table], SPECIES)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("GaussianNB", {}),
        (LDA, {}),
        (LDA, {"solver": "lsqr", "shrinkage": 0.2}),
        (QDA, {"reg_param": 0.1}),
        (QDA, {"solver": "eigen", "shrinkage": 0.2}),
    ],
)
def test_pixels_that_never_vary(name, parameters):
    X, y = load_digits(return_X_y=True)
    assert_same(name, X, y, **parameters)


def test_collinear_dummies_share_their_coefficients():
    X = pd.get_dummies(GROUPED)
    with pytest.warns(po.DataWarning, match="'group_c' is collinear.*share one effect"):
        assert_same(LDA, X, SPECIES, asked=X.assign(group_a=False, group_b=False, group_c=False))


def test_bernoulli_takes_fractions_as_they_are():
    assert_same("BernoulliNB", IRIS / 8, SPECIES, binarize=None)


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_a_class_whose_rows_have_no_weight_stays():
    assert_same("MultinomialNB", IRIS, SPECIES, weights=(SPECIES != 1).to_numpy(float))


def test_rounded_priors_are_taken():
    assert_same("MultinomialNB", IRIS, SPECIES, class_prior=[0.33, 0.33, 0.33])
    with pytest.warns(UserWarning, match="sum to"):
        assert_same(LDA, IRIS, SPECIES, priors=[1, 1, 2])


def test_lda_serves_as_a_selector_and_as_a_routed_step():
    X = TABLES["dummies"]
    ours, theirs = (
        SelectFromModel(getattr(side, LDA)()).fit(X, SPECIES) for side in (po, discriminant_analysis)
    )
    assert_array_equal(ours.get_support(), theirs.get_support())
    with sklearn.config_context(enable_metadata_routing=True):
        ours, theirs = (
            make_pipeline(getattr(side, LDA)(), naive_bayes.GaussianNB().set_fit_request(sample_weight=True))
            .fit(X, SPECIES, sample_weight=np.linspace(0.5, 2, 150))
            .predict_proba(X)
            for side in (po, discriminant_analysis)
        )
    assert_allclose(ours, theirs, atol=1e-9)


def test_the_summary_of_lda_shows_its_coefficients():
    X, y = IRIS[50:], SPECIES[50:]
    theirs = discriminant_analysis.LinearDiscriminantAnalysis().fit(X, y)
    summary = po.LinearDiscriminantAnalysis().fit(X, y).summary()
    assert "Coefficients of the log odds of" in summary
    assert all(f"{value:.4g}" in summary for value in [*theirs.coef_[0], *theirs.intercept_])


@pytest.mark.parametrize("name", [LDA, QDA])
def test_kept_rows_are_drawn(name):
    def marks(keep_data):
        figure = getattr(po, name)(keep_data=keep_data).fit(IRIS, SPECIES).plot("boundary")
        return sum(len(axes.collections) + len(axes.lines) for axes in figure.axes)

    assert marks(True) > marks(False)
