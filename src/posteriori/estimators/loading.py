"""Opening a saved model."""

import os

from posteriori.estimators.auto import AutoBayes
from posteriori.estimators.discriminant import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from posteriori.estimators.drop_in import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MultinomialNB
from posteriori.estimators.model import Model
from posteriori.estimators.naive import NaiveBayes
from posteriori.export.model_file import archive

# A file names its estimator by its public name.
_ESTIMATORS: dict[str, type[Model]] = {
    "AutoBayes": AutoBayes,
    "NaiveBayes": NaiveBayes,
    "LinearDiscriminantAnalysis": LinearDiscriminantAnalysis,
    "QuadraticDiscriminantAnalysis": QuadraticDiscriminantAnalysis,
    "GaussianNB": GaussianNB,
    "MultinomialNB": MultinomialNB,
    "ComplementNB": ComplementNB,
    "BernoulliNB": BernoulliNB,
    "CategoricalNB": CategoricalNB,
}


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model that ``save`` wrote. It predicts as before and can go on learning. No code is run."""
    saved = archive.read(path)
    with archive.reporting_damage(path):
        estimator = _ESTIMATORS[saved.estimator](**saved.parameters)
        estimator._settings()  # which checks the parameters that apply without another fit
    return estimator._adopt(saved.model, warnings_given=set(saved.model.warnings_so_far))
