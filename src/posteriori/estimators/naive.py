"""The textbook model."""

from collections.abc import Mapping
from typing import Any, Self

from posteriori.engine.decisions import Costs
from posteriori.engine.planning import Rules
from posteriori.estimators.model import Model
from posteriori.families.categorical import Categorical
from posteriori.families.family import Family
from posteriori.families.flags import GaussianOrFlag
from posteriori.families.text import Text


class NaiveBayes(Model):
    """Naive Bayes on a table as it is, in one pass, with a family of your choice for any column.

    Parameters
    ----------
    numeric : Family, optional
        The family of numbers and dates. By default ``Gaussian()``, except that a column of only 0 and 1 is a
        yes or no, as a boolean column is.
    categorical : Family, optional
        The family of strings, booleans and categoricals, by default ``Categorical()``. Free text gets ``Text()``.
    columns : mapping, optional
        A family for a column's name or position, or ``"drop"`` to leave it out. A tuple of names gives one
        family several columns.
    priors : sequence, mapping, "uniform" or "laplace", optional
        By default, the weighted shares of the classes.
    positive : label, optional
        The class of interest, to which ``threshold``, ROC curves, lift and log odds refer. By default, the
        second of two classes.
    threshold : float, "f1", "balanced" or "accuracy", optional
        Predict the positive class from this probability on. ``"f1"`` and ``"balanced"`` (balanced accuracy)
        tune it on held-out scores from five folds, and ``"accuracy"`` on the training rows.
    costs : mapping, optional
        The cost of each ``(true, predicted)`` pair of labels. The class of least expected cost is predicted.
        A mistake that is not listed costs 1, and a right answer 0.
    min_probability : float, optional
        No class's probability falls below this.
    max_evidence : float, optional
        The most that one column may add to the log odds between two classes.
    keep_data : bool, default=False
        Keep a reference to the data given to ``fit``, for plots and reports. It is never saved.
    n_jobs : int, optional
        The most threads to use. By default, all the cores that an outer joblib loop has not taken.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_, class_prior_ : ndarray of shape (n_classes,)
        The total weight and the prior probability of each class.
    families_ : dict
        Each column's family, or a string that says why the column is left out.
    tables_ : mapping
        For each column, a frame of its fitted parameters with one row for each class.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's mean absolute evidence, as shares.
    threshold_ : float or None
        The probability from which the positive class is predicted.

    See Also
    --------
    AutoBayes : Weighs its terms, and is much more accurate where columns are correlated.

    Examples
    --------
    >>> import posteriori as po
    >>> table = {"size": [1.0, 2.0, 8.0, None, 9.0], "coat": ["short", "long", "long", "long", None]}
    >>> model = po.NaiveBayes().fit(table, ["cat", "cat", "dog", "dog", "dog"])
    >>> model.predict({"size": 7.5, "coat": "long"}).tolist()
    ['dog']
    """

    def __init__(
        self,
        *,
        numeric: Family | None = None,
        categorical: Family | None = None,
        columns: Mapping[Any, Family | str] | None = None,
        priors: Any = None,
        positive: Any = None,
        threshold: float | str | None = None,
        costs: Costs | None = None,
        min_probability: float | None = None,
        max_evidence: float | None = None,
        keep_data: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.numeric = numeric
        self.categorical = categorical
        self.columns = columns
        self.priors = priors
        self.positive = positive
        self.threshold = threshold
        self.costs = costs
        self.min_probability = min_probability
        self.max_evidence = max_evidence
        self.keep_data = keep_data
        self.n_jobs = n_jobs

    def set_params(self, **params: Any) -> Self:
        """Change some parameters. Those of a family, such as ``numeric__ddof``, also reach the default one.

        Parameters
        ----------
        **params
            New values, named as ``get_params`` names them.

        Returns
        -------
        self
            This estimator.
        """
        for role, default in (("numeric", GaussianOrFlag), ("categorical", Categorical)):
            if getattr(self, role) is None and any(name.startswith(f"{role}__") for name in params):
                params[role] = params.get(role) or default()
        return super().set_params(**params)

    def _rules(self) -> Rules:
        return Rules(
            self.numeric or GaussianOrFlag(), self.categorical or Categorical(), Text(), self.columns
        )
