"""Opening a saved model."""

import os

from posteriori.estimators.auto import AutoBayes
from posteriori.estimators.discrete import BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB
from posteriori.estimators.discriminant import QuadraticDiscriminantAnalysis
from posteriori.estimators.drop_in import GaussianNB
from posteriori.estimators.linear_discriminant import LinearDiscriminantAnalysis
from posteriori.estimators.model import Model
from posteriori.estimators.naive import NaiveBayes
from posteriori.estimators.scorecard import Scorecard
from posteriori.export.model_file import archive

# A file names its estimator by its public name.
_ESTIMATORS: dict[str, type[Model]] = {
    "AutoBayes": AutoBayes,
    "NaiveBayes": NaiveBayes,
    "Scorecard": Scorecard,
    "LinearDiscriminantAnalysis": LinearDiscriminantAnalysis,
    "QuadraticDiscriminantAnalysis": QuadraticDiscriminantAnalysis,
    "GaussianNB": GaussianNB,
    "MultinomialNB": MultinomialNB,
    "ComplementNB": ComplementNB,
    "BernoulliNB": BernoulliNB,
    "CategoricalNB": CategoricalNB,
}


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model that ``save`` wrote, in this release or an earlier one. No code is run.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    estimator
        The model, which predicts as it did when it was saved and can go on learning.

    Raises
    ------
    ModelFileError
        If the file is foreign, damaged, or from a later release.

    Examples
    --------
    >>> import posteriori as po
    >>> po.GaussianNB().fit([[1], [2], [8], [9]], ["a", "a", "b", "b"]).save("small.bayes")
    >>> po.load("small.bayes").predict([[7]]).tolist()
    ['b']
    """
    saved = archive.read(path)
    with archive.reporting_damage(path):
        estimator = _ESTIMATORS[saved.estimator](**saved.parameters)
        estimator._settings()  # which checks the parameters that apply without another fit
    return estimator._adopt(saved.model, warnings_given=set(saved.model.warnings_so_far))
