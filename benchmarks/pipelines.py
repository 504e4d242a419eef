"""What a scikit-learn user must build to run naive Bayes on a table with strings and missing values."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.naive_bayes import CategoricalNB, GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder


def split_columns(frame: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The names of the numeric columns of ``inputs.mixed_frame``, and of those that hold strings."""
    return [name for name in frame.columns if name[0] == "x"], [
        name for name in frame.columns if name[0] == "s"
    ]


def encoder_pipeline(frame: pd.DataFrame) -> Any:
    """The fastest single pipeline. It takes the codes of categories for numbers, so it is the cruder model."""
    numeric, strings = split_columns(frame)
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1)
    return make_pipeline(
        make_column_transformer((SimpleImputer(), numeric), (encoder, strings)), GaussianNB()
    )


class CodedByPandas:
    """GaussianNB plus CategoricalNB, with pandas to encode and impute, which is faster than any pipeline."""

    def fit(self, frame: pd.DataFrame, y: np.ndarray) -> Self:
        self.numeric, self.strings = split_columns(frame)
        self.means = frame[self.numeric].mean()
        codes, self.levels = zip(*(pd.factorize(frame[name]) for name in self.strings), strict=True)
        self.gaussian = GaussianNB().fit(self._imputed(frame), y)
        self.categorical = CategoricalNB().fit(np.array(codes).T + 1, y)
        return self

    def _imputed(self, frame: pd.DataFrame) -> np.ndarray:
        return frame[self.numeric].fillna(self.means).to_numpy()

    def predict_proba(self, frame: pd.DataFrame) -> np.ndarray:
        codes = []
        for name, levels in zip(self.strings, self.levels, strict=True):
            own, found = pd.factorize(frame[name])
            codes.append(np.append(levels.get_indexer(found), -1)[own] + 1)
        scores = self.gaussian.predict_joint_log_proba(self._imputed(frame))
        scores += self.categorical.predict_joint_log_proba(np.array(codes).T)
        return softmax(scores - self.categorical.class_log_prior_, axis=1)


PIPELINE = {"scikit-learn pipeline": encoder_pipeline}
BY_HAND = {"pandas and scikit-learn by hand": lambda _: CodedByPandas()}


def mostly_same_classes(ours: np.ndarray, theirs: np.ndarray) -> None:
    """The peers impute missing values where posteriori skips them, so probabilities differ and close calls may too."""
    assert np.mean(ours.argmax(axis=1) == theirs.argmax(axis=1)) > 0.7
