"""The script that a pandas and scikit-learn user writes in place of ``posteriori fit`` and ``predict``.

Usage: processes_peer.py fit DATA TARGET MODEL, or processes_peer.py predict MODEL DATA OUTPUT
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder


def fit(data: str, target: str, model: str) -> None:
    table = pd.read_csv(data)
    labels = table.pop(target).astype("category")
    numbers, strings = table.select_dtypes("number"), table.select_dtypes(exclude="number")
    numeric = make_pipeline(SimpleImputer(), GaussianNB()).fit(numbers, labels.cat.codes)
    categorical = make_pipeline(OrdinalEncoder(), CategoricalNB()).fit(strings.fillna(""), labels.cat.codes)
    Path(model).write_bytes(pickle.dumps((labels.cat.categories, numeric, categorical)))


def predict(model: str, data: str, output: str) -> None:
    classes, numeric, categorical = pickle.loads(Path(model).read_bytes())
    table = pd.read_csv(data)
    scores = numeric.predict_log_proba(table[numeric.feature_names_in_])
    scores += categorical.predict_log_proba(table[categorical.feature_names_in_].fillna(""))
    proba = softmax(scores - np.log(numeric[-1].class_prior_), axis=1)
    result = pd.DataFrame(proba, columns=[f"p_{label}" for label in classes])
    result.insert(0, "prediction", classes[proba.argmax(axis=1)])
    result.to_csv(output, index=False)


if __name__ == "__main__":
    {"fit": fit, "predict": predict}[sys.argv[1]](*sys.argv[2:])
