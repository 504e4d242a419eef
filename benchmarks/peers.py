"""The models that AutoBayes is measured against, where their defaults are not enough."""

from typing import Any, Self

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, early_stopping
from sklearn.base import BaseEstimator
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC


class TunedLightGBM(BaseEstimator):
    """The better of small and large trees, each stopped early on 15% of the rows."""

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        training, held_out, labels, held_out_labels = train_test_split(
            X, y, test_size=0.15, stratify=y, random_state=0
        )
        settings: dict[str, Any] = {
            "learning_rate": 0.07,
            "colsample_bytree": 0.6,
            "reg_lambda": 3,
            "cat_smooth": 30,
        }
        models = [
            LGBMClassifier(n_estimators=1000, num_leaves=leaves, verbose=-1, **settings).fit(
                training,
                labels,
                eval_set=[(held_out, held_out_labels)],
                callbacks=[early_stopping(30, verbose=False)],
            )
            for leaves in (12, 96)
        ]
        self.best_ = min(models, key=lambda model: min(model.best_score_["valid_0"].values()))
        return self

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.best_.predict_proba(X))


def _encoder() -> Any:
    return make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
    )


def logistic() -> Any:
    return make_pipeline(_encoder(), LogisticRegression(max_iter=300))


def _words_and_characters() -> Any:
    return make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 4), sublinear_tf=True),
    )


def text_svm() -> Any:
    return make_pipeline(_words_and_characters(), LinearSVC())


def calibrated_text_svm() -> Any:
    """The same, with probabilities from one temperature, which is fitted on held-out scores."""
    calibrated = CalibratedClassifierCV(LinearSVC(), method="temperature", cv=3, ensemble=False)
    return make_pipeline(_words_and_characters(), calibrated)


def tuned_ridge() -> Any:
    """Logistic regression whose penalty is chosen by cross-validation."""
    return make_pipeline(
        _encoder(), LogisticRegressionCV(Cs=np.logspace(-3, 0, 7), cv=4, scoring="neg_log_loss")
    )
