"""The names of this package that ``posteriori`` exports."""

from posteriori.estimators.auto import AutoBayes
from posteriori.estimators.discrete import BernoulliNB, CategoricalNB, ComplementNB, MultinomialNB
from posteriori.estimators.discriminant import QuadraticDiscriminantAnalysis
from posteriori.estimators.drop_in import GaussianNB
from posteriori.estimators.linear_discriminant import LinearDiscriminantAnalysis
from posteriori.estimators.loading import load
from posteriori.estimators.naive import NaiveBayes
from posteriori.estimators.scorecard import Scorecard
from posteriori.estimators.validation import compare, cross_validate, evaluate
from posteriori.inspection.evaluation.comparison import Comparison
from posteriori.inspection.evaluation.evaluation import Evaluation
from posteriori.inspection.explanation.explanation import Explanation

__all__ = [
    "AutoBayes",
    "BernoulliNB",
    "CategoricalNB",
    "Comparison",
    "ComplementNB",
    "Evaluation",
    "Explanation",
    "GaussianNB",
    "LinearDiscriminantAnalysis",
    "MultinomialNB",
    "NaiveBayes",
    "QuadraticDiscriminantAnalysis",
    "Scorecard",
    "compare",
    "cross_validate",
    "evaluate",
    "load",
]
