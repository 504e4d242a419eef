"""scikit-learn's base classes. The stub beside this file gives their types.

scikit-learn has no annotations, and type checkers accept any attribute of a class whose base they cannot see.
"""

from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin

__all__ = ["BaseEstimator", "ClassifierMixin", "TransformerMixin"]
