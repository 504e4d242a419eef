"""The model that chooses its own terms."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from posteriori.auto.recipe import AutoRecipe
from posteriori.auto.terms.token_matrix import UndeclaredText
from posteriori.auto.updates.memory import RowMemory
from posteriori.auto.updates.recovery import RecoveringRecipe
from posteriori.engine.decisions import Costs
from posteriori.engine.online import few_rows
from posteriori.engine.planning import Rules
from posteriori.engine.recipe import Recipe
from posteriori.estimators.model import Model
from posteriori.families.categorical import Categorical
from posteriori.families.family import Family
from posteriori.families.gaussian import Gaussian
from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.mentions import mention
from posteriori.runtime.parameters import changed_params


class AutoBayes(Model):
    """A weighted sum of evidence, as accurate as gradient boosting and calibrated, with nothing to tune.

    It finds the columns that are related to the class, and gives them terms: alone, in pairs, as whole rows and
    in trees. Each term gets the weight that it earns on rows which it did not learn from. That structure comes
    from a sample of up to 300,000 rows, and the terms' summaries from all of them, so the model can be updated,
    merged and explained like any other. With few rows it shrinks every column's evidence instead of testing it.

    Parameters
    ----------
    columns : mapping, optional
        Says what a column holds, by a family that reads it: ``Categorical()`` for codes, ``Text()`` for free
        text, ``Gaussian()`` for numbers, or ``"drop"`` to leave it out. The terms are still AutoBayes's own, so
        the only setting that a family may have is ``Text(characters=...)``.
    interactions : bool, default=True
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
    random_state : int, RandomState or None, default=0
        Chooses the sample, its folds and the trees' rows. The number of threads never changes the model.
    n_jobs : int, optional
        The most threads to use. By default, all the cores that an outer joblib loop has not taken.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    class_count_, class_prior_ : ndarray of shape (n_classes,)
        The total weight and the prior probability of each class.
    families_ : dict
        The family of each column's own term, or a string that says why the column is left out.
    tables_ : mapping
        For each column, a frame of its own term's evidence with one row for each class.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's mean absolute evidence, as shares.
    threshold_ : float or None
        The probability from which the positive class is predicted.

    Warns
    -----
    DataWarning
        From ``fit``, if no column clearly predicts the class.

    See Also
    --------
    NaiveBayes : Fits in one pass, with a family of your choice for any column.

    Notes
    -----
    Text gets character n-grams where they clearly help. ``columns={name: Text()}`` keeps it to words.

    The estimator holds up to 128 MB of its rows, so that ``partial_fit`` can search for terms again when it
    meets a new class, a column that was empty, values past the known range or many more rows. They are never
    saved, pickled or copied, and ``forget`` lets go of them all.

    Examples
    --------
    >>> import posteriori as po
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> po.AutoBayes().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.95
    True
    """

    _memory: RowMemory | None = None

    def __init__(
        self,
        *,
        columns: Mapping[Any, Family | str] | None = None,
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
        if isinstance(self.columns, Mapping):
            for name, family in self.columns.items():
                _check_has_no_settings(name, family)
        rules = Rules(Gaussian(), Categorical(), UndeclaredText(), self.columns)
        return AutoRecipe(type(self).__name__, rules, self._settings(), bool(self.interactions), seed)

    # The rows that it holds, so that an update can search again

    @contextmanager
    def _learning(self, *, afresh: bool = False) -> Iterator[Recipe]:
        memory = RowMemory() if afresh else self._row_memory
        yield RecoveringRecipe(**vars(self._recipe()), memory=memory)
        self._memory = memory

    @property
    def _row_memory(self) -> RowMemory:
        if self._memory is None:
            self._memory = RowMemory()
        return self._memory

    def _update_online(self, X: Any, y: Any, sample_weight: Any, sign: float, classes: Any = None) -> bool:
        """Single rows are held too, and those that call for a search are left to the general path."""
        model, memory, arrival = self._model, self._row_memory, None
        if sign > 0 and model is not None and memory.is_of_use(model):
            few = few_rows(model, X, y, sample_weight, classes)
            if few is None:
                return False
            table, labels, weights = few
            known_labels = model.classes[[model.class_positions[label] for label in labels]]
            arrival = memory.receive(model, table, known_labels, np.array(weights))
            if arrival.due:
                return False
        if not super()._update_online(X, y, sample_weight, sign, classes):
            return False
        if arrival is None:
            memory.clear()
        else:
            memory.add(arrival)
        return True

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("_memory", None)
        return state

    def refit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Make a new model with this one's terms and weights, whose summaries come from these rows alone.

        Models made in this way share a structure, so they can be merged.

        Parameters
        ----------
        X : table, array, sparse matrix or path
            The rows, in any form that ``fit`` takes.
        y : array-like or column name, optional
            The labels. By default, the column that held them in training.
        sample_weight : array-like or column name, optional
            How many times each row counts.

        Returns
        -------
        AutoBayes
            The new model. This one is left as it was.

        Examples
        --------
        >>> import posteriori as po
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> model = po.AutoBayes().fit(X, y)
        >>> model.refit(X[::2], y[::2]).merge(model.refit(X[1::2], y[1::2])).class_count_.tolist()
        [59.0, 71.0, 48.0]
        """
        model = self._current_model
        refitted = self._recipe().refit(model, model.open_labelled(X, y, sample_weight))
        return copy(self)._adopt_whole_fit(refitted)


def _check_has_no_settings(column: Any, family: object) -> None:
    """A family only says what its column holds, so a setting would be ignored without a word."""
    if not isinstance(family, Family):
        return
    if ignored := [name for name in changed_params(family) if name != "characters"]:
        raise ParameterError(
            f"AutoBayes makes its own terms, so it cannot honour {listing(ignored)} of {family!r} for column "
            f"{column!r}. Give the family without settings, or use {mention('NaiveBayes')}."
        )
