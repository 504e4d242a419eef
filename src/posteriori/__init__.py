"""Fast, exactly explained generative classifiers: naive Bayes of every kind, LDA and QDA."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names are imported on first use, so that the command line's help need not wait for scikit-learn.
_HOMES = {
    "data.examples": ["Dataset"],
    "estimators.auto": ["AutoBayes"],
    "estimators.discriminant": ["LinearDiscriminantAnalysis", "QuadraticDiscriminantAnalysis"],
    "estimators.drop_in": ["BernoulliNB", "CategoricalNB", "ComplementNB", "GaussianNB", "MultinomialNB"],
    "estimators.loading": ["load"],
    "estimators.naive": ["NaiveBayes"],
    "estimators.results": ["Evaluation", "Explanation", "cross_validate", "evaluate"],
    "families.categorical": ["Categorical", "MEstimate"],
    "families.counts": ["Bernoulli", "Complement", "Multinomial", "Poisson"],
    "families.distribution": ["Distribution"],
    "families.family": ["Family"],
    "families.gaussian": ["Gaussian"],
    "families.histogram": ["Histogram"],
    "families.kernel": ["KernelDensity"],
    "families.loess": ["Loess"],
    "families.multivariate": ["MultivariateGaussian"],
    "families.robust": ["RobustGaussian"],
    "families.text": ["Text"],
    "files": ["Files", "ReadOptions"],
    "runtime.errors": [
        "DataError",
        "DataWarning",
        "LimitError",
        "ModelFileError",
        "ParameterError",
        "PosterioriError",
    ],
}
_HOME_OF = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'posteriori' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"posteriori.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
