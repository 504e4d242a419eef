"""The model that chooses its own terms."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Self

from sklearn.utils import check_random_state

from posteriori.auto.recipe import AutoRecipe
from posteriori.auto.terms.token_matrix import UndeclaredText
from posteriori.engine.decisions import Costs
from posteriori.engine.planning import Rules
from posteriori.estimators.model import Model
from posteriori.families.categorical import Categorical
from posteriori.families.family import Family
from posteriori.families.gaussian import Gaussian
from posteriori.runtime.errors import ParameterError


class AutoBayes(Model):
    """A weighted sum of evidence, as accurate as gradient boosting and calibrated, with nothing to tune.

    It offers terms for each column, for pairs and for whole rows, and keeps those that predict rows which
    they did not learn from. That structure and its weights come from a sample, and the terms' summaries
    from all rows. ``partial_fit`` and ``merge`` keep the structure and update the summaries.

    Parameters
    ----------
    columns : mapping, optional
        Says what a column holds, by a family that reads it: ``Categorical()`` for codes, ``Text()`` for
        free text, ``Gaussian()`` for numbers. The terms are still AutoBayes's own.
    interactions : bool, default True
        ``False`` keeps to terms of one column, so that the model is strictly naive.
    priors : sequence, mapping, "uniform" or "laplace", optional
        By default, the weighted shares of the classes.
    positive : label, optional
        The class of interest, to which ``threshold``, ROC curves, lift and log odds refer. By default, the
        second of two classes.
    threshold : number, "f1", "balanced" or "accuracy", optional
        Predict the positive class from this probability on. ``"f1"`` and ``"balanced"`` (balanced accuracy)
        tune it on held-out scores from five folds, and ``"accuracy"`` on the training rows.
    costs : mapping, optional
        The cost of each ``(true, predicted)`` pair of labels. The class of least expected cost is predicted.
        A mistake that is not listed costs 1, and a right answer 0.
    random_state : int, RandomState or None, default 0
        Chooses the sample and its folds.
    n_jobs : int, optional
        The most threads to use. By default, all the cores that an outer joblib loop has not taken.

    Examples
    --------
    >>> import posteriori as po
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> po.AutoBayes().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95
    True
    """

    def __init__(
        self,
        *,
        columns: Mapping[Any, Family] | None = None,
        interactions: bool = True,
        priors: Any = None,
        positive: Any = None,
        threshold: float | str | None = None,
        costs: Costs | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.columns = columns
        self.interactions = interactions
        self.priors = priors
        self.positive = positive
        self.threshold = threshold
        self.costs = costs
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _recipe(self) -> AutoRecipe:
        if self.interactions not in (True, False):
            raise ParameterError(f"interactions must be True or False, not {self.interactions!r}.")
        try:
            seed = int(check_random_state(self.random_state).randint(2**31))
        except ValueError:
            raise ParameterError(f"random_state must be a whole number, not {self.random_state!r}.") from None
        rules = Rules(Gaussian(), Categorical(), UndeclaredText(), self.columns)
        return AutoRecipe(type(self).__name__, rules, self._settings(), bool(self.interactions), seed)

    def refit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """A new model with this one's terms and weights, whose summaries come from these rows alone.

        Models made in this way share a structure, so they can be merged.
        """
        model = self._current_model
        refitted = self._recipe().refit(model, model.open_labelled(X, y, sample_weight))
        return copy(self)._adopt_whole_fit(refitted)
