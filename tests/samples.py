"""Tables and models that several test files share."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse
import scipy.stats

import posteriori as po

DATA = Path(__file__).parent / "data"


class Laplace(po.Family):
    """A user's own family."""

    def parameters(self, values, weights):
        centre = values[np.searchsorted(np.cumsum(weights), weights.sum() / 2)]
        return {"centre": centre, "scale": np.average(np.abs(values - centre), weights=weights)}

    def log_density(self, x, centre, scale):
        return -np.abs(x - centre) / scale - np.log(2 * scale)


NUMBERS, COUNTS, CATEGORIES = ["x", "z"], ["n", "m"], ["colour", "flag"]
FAMILIES = {
    "gaussian": (po.Gaussian(), NUMBERS),
    "robust": (po.RobustGaussian(), NUMBERS),
    "mad": (po.RobustGaussian("mad", outliers=0), NUMBERS),
    "kernel": (po.KernelDensity(), NUMBERS),
    "histogram": (po.Histogram(4), NUMBERS),
    "uniform": (po.Histogram(4, strategy="uniform"), NUMBERS),
    "edges": (po.Histogram(edges=[3, 5]), NUMBERS),
    "supervised": (po.Histogram("supervised"), NUMBERS),
    "loess": (po.Loess(), NUMBERS),
    "gamma": (po.Distribution(scipy.stats.gamma), NUMBERS),
    "own": (Laplace(), NUMBERS),
    "lda": (po.MultivariateGaussian(), NUMBERS),
    "lda-indicators": (po.MultivariateGaussian(), [*NUMBERS, "colour"]),
    "lda-shrunk": (po.MultivariateGaussian(shrinkage="auto"), NUMBERS),
    "qda": (po.MultivariateGaussian(shared=False), NUMBERS),
    "poisson": (po.Poisson(), COUNTS),
    "multinomial": (po.Multinomial(), COUNTS),
    "bernoulli": (po.Bernoulli(), COUNTS),
    "complement": (po.Complement(), COUNTS),
    "categorical": (po.Categorical(), CATEGORIES),
    "m-estimate": (po.MEstimate(), CATEGORIES),
    "text": (po.Text(ngrams=2), ["note"]),
    "text-bernoulli": (po.Text("bernoulli"), ["note"]),
    "text-complement": (po.Text("complement"), ["note"]),
}


def model_of(name, **settings):
    """A model with one family, and the columns that it takes."""
    family, columns = FAMILIES[name]
    return po.NaiveBayes(columns={tuple(columns): family}, **settings), columns


def mixed_table(rows=120, seed=0, blanks=0.08):
    random = np.random.default_rng(seed)
    label = np.arange(rows) % 3
    words = np.array(["red", "green", "blue", "café", "größe", "猫", "sale", "team", "lunch", "now"])
    table = pd.DataFrame(
        {
            "x": random.gamma(6 + 3 * label, 0.5).round(2),
            "z": random.gamma(12 - 3 * label, 0.5).round(2),
            "n": random.poisson(0.5 + label).astype(float),
            "m": random.poisson(2.5 - label).astype(float),
            "colour": np.array(["red", "green", "blue", "o'range"])[(label + random.poisson(0.7, rows)) % 4],
            "flag": pd.array(random.random(rows) < 0.2 + 0.3 * label, "boolean"),
            "note": [" ".join(words[(3 * own + random.poisson(2, 6)) % 10]) for own in label],
        }
    )
    return table.mask(random.random(table.shape) < blanks).assign(label=np.array(["a", "b", "c"])[label])


def dated_table(rows=120, seed=0, blanks=0.08):
    """A mixed table with a day, and a column ``knot`` that only the calendar and interactions explain."""
    table = mixed_table(rows, seed, blanks)
    days = np.random.default_rng(seed).integers(0, 700, rows)
    table["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D")
    is_crossed = (table["x"] > 4.3) ^ (table["z"] > 4.3)
    is_deep = (table["n"] > 1) & (table["m"] > 1) & (table["colour"] != "red").fillna(False).astype(bool)
    table["knot"] = (table["day"].dt.day_of_week == 2) | (is_crossed ^ is_deep)
    return table


def wide_counts():
    """A sparse matrix wide enough to be read as tokens, and its labels."""
    label = np.arange(200) % 2
    share = np.where(np.arange(3000) % 2 == label[:, None], 0.012, 0.004)
    is_present = np.random.RandomState(0).random(share.shape) < share  # the stream that NumPy never changes
    return scipy.sparse.csr_matrix(is_present.astype(float)), label


def saved_models():
    """Fitted models that between them hold every part that a model file can."""
    with warnings.catch_warnings():
        # The table has missing values in every column, on purpose.
        for message in (".*left out of the means and covariances", ".*have no label in column 'flag'"):
            warnings.filterwarnings("ignore", message, po.DataWarning)
        return _fit_every_kind()


def _fit_every_kind():
    table, numbers, counts = mixed_table(90), "label ~ x + z", "label ~ n + m"
    models = {
        name: model_of(name)[0].fit(table, f"label ~ {' + '.join(columns)}")
        for name, (_, columns) in FAMILIES.items()
    }
    settings = {"priors": {"a": 0.5, "b": 0.3, "c": 0.2}, "max_evidence": 2, "min_probability": 0.01}
    return models | {
        "settings": po.NaiveBayes(**settings).fit(table, "label"),
        "threshold": po.NaiveBayes(threshold="accuracy").fit(table, "flag ~ x + z"),
        "auto": po.AutoBayes(columns={"note": po.Text()}).fit(mixed_table(240), "label"),
        "auto-knot": po.AutoBayes().fit(dated_table(1500), "knot ~ x + z + n + m + colour + day"),
        "auto-counts": po.AutoBayes(columns={tuple(COUNTS): po.Multinomial()}).fit(mixed_table(240), counts),
        "scorecard": po.Scorecard().fit(mixed_table(600), "flag ~ x + z + colour"),
        "drop-in-unrounded": po.BernoulliNB(binarize=None).fit(table.assign(n=table["n"] / 9), "label ~ n"),
        "drop-in-gaussian": po.GaussianNB().fit(table, numbers),
        "drop-in-multinomial": po.MultinomialNB(alpha=0.5).fit(table, counts),
        "drop-in-complement": po.ComplementNB(norm=True).fit(table, counts),
        "drop-in-bernoulli": po.BernoulliNB(binarize=1).fit(table, counts),
        "drop-in-categorical": po.CategoricalNB(min_categories=9).fit(table, counts),
        "drop-in-lda": po.LinearDiscriminantAnalysis().fit(table, numbers),
        "drop-in-qda": po.QuadraticDiscriminantAnalysis(reg_param=0.1).fit(table, "label ~ x + z + colour"),
    }
