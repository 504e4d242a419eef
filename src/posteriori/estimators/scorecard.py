"""The scorecard as an estimator."""

import os
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from posteriori.engine.decisions import Costs
from posteriori.engine.planning import Rules
from posteriori.estimators.model import Model
from posteriori.families.categorical import Categorical
from posteriori.families.family import Family
from posteriori.families.gaussian import Gaussian
from posteriori.families.text import Text
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.records import Array
from posteriori.scorecard.card import Card, card_of
from posteriori.scorecard.recipe import ScorecardRecipe
from posteriori.scorecard.terms import PointsScale


class Scorecard(Model):
    """A card of whole points for two classes, which can be added up by hand.

    Each column is cut into at most ten ranges, and one for missing values. A range's points are its weight of
    evidence times a weight for the column, which is never negative. ``partial_fit`` keeps the ranges and the
    weights, and updates the counts.

    Parameters
    ----------
    monotone : "auto", 0 or mapping, default="auto"
        ``"auto"`` makes each number's effect monotone unless the data plainly turn, and 0 leaves all free.
        A mapping gives some columns 1 (the positive class gets likelier as it rises), -1 or 0.
    bins : mapping, optional
        Edges for some columns, which are kept as they are. ``{"age": [25, 60]}`` puts 25 in the second range.
    points : float, default=600
        The score at ``odds`` to 1 against the positive class.
    odds : float, default=50
        See ``points``.
    double_every : float, default=20
        The points by which those odds double.
    positive : label, optional
        The class of interest, such as a default. A higher score makes it less likely. By default the
        card is about the rarer class or, if neither is under 40% of the rows, the second.
    threshold : float, "f1", "balanced" or "accuracy", optional
        Predict the positive class from this probability on, or tune that, as in ``NaiveBayes``.
    costs : mapping, optional
        The cost of each ``(true, predicted)`` pair of labels, as in ``NaiveBayes``.
    columns : mapping, optional
        ``Categorical()`` for a column of codes, ``Gaussian()`` for one of numbers, or ``"drop"``.
    priors : sequence, mapping, "uniform" or "laplace", optional
        The shares of the classes in use, if the training rows have others. It shifts every score alike.
    n_jobs : int, optional
        The most threads to use. By default, all the cores that an outer joblib loop has not taken.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels, sorted.
    table_ : pandas.DataFrame
        A line for each range: ``column``, ``range``, ``rows``, the positive class's ``rate``, ``woe`` (the log
        of the range's share of the other class over its share of the positive one), its part of the
        information value ``iv``, and ``points``.

    Examples
    --------
    >>> import posteriori as po
    >>> loans = {"arrears": [0, 0, 3, 3], "outcome": ["good", "bad", "good", "bad"], "count": [800, 10, 150, 40]}
    >>> card = po.Scorecard(positive="bad").fit(loans, "outcome", sample_weight="count")
    >>> card.table_[["range", "rows", "points"]].values.tolist()
    [['under 3', 810, 610], ['3 and over', 190, 527], ['missing', 0, 571]]
    """

    def __init__(
        self,
        monotone: Literal["auto", 0] | Mapping[Any, int] = "auto",
        bins: Mapping[Any, Sequence[float]] | None = None,
        points: float = 600,
        odds: float = 50,
        double_every: float = 20,
        positive: Any = None,
        *,
        threshold: float | str | None = None,
        costs: Costs | None = None,
        columns: Mapping[Any, Family | str] | None = None,
        priors: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.monotone = monotone
        self.bins = bins
        self.points = points
        self.odds = odds
        self.double_every = double_every
        self.positive = positive
        self.threshold = threshold
        self.costs = costs
        self.columns = columns
        self.priors = priors
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _recipe(self) -> ScorecardRecipe:
        rules = Rules(Gaussian(), Categorical(), Text(), self.columns)
        default_direction, directions = _checked_directions(self.monotone)
        name, edges = type(self).__name__, _checked_edges(self.bins)
        return ScorecardRecipe(
            name, rules, self._settings(), default_direction, directions, edges, self._scale()
        )

    def _scale(self) -> PointsScale:
        for name, lowest in (("points", -np.inf), ("odds", 0), ("double_every", 0)):
            value = getattr(self, name)
            if not (isinstance(value, Real) and lowest < float(value) < np.inf):
                expected = "a number above 0" if lowest == 0 else "a number"
                raise ParameterError(f"{name} must be {expected}, not {value!r}.")
        return PointsScale(float(self.points), float(self.odds), float(self.double_every))

    @property
    def _card(self) -> Card:
        card = card_of(self.fitted_model_)
        assert card is not None
        return card

    @property
    def table_(self) -> pd.DataFrame:
        """The card, with a line for each range."""
        return self._card.table()

    def score_points(self, X: Any) -> Array:
        """Add up each row's points.

        Parameters
        ----------
        X : table-like
            Rows, in any form that ``predict`` takes.

        Returns
        -------
        ndarray of shape (n_rows,)
            The sum of the points in ``table_``, as whole numbers. For Dask input it is lazy.
        """
        card = self._card
        return card.model.collect(card.model.open(X), card.total, dtype=np.int64)

    def to_excel(self, path: str | os.PathLike[str]) -> None:
        """Write the card as a workbook.

        Parameters
        ----------
        path : str or path-like
            A name that ends in ``.xlsx``. An existing file is replaced only once the new one is complete.
        """
        from posteriori.export.card_workbook import write_card

        write_card(self._card, path)


def _checked_directions(monotone: Any) -> tuple[int | None, Mapping[Any, int]]:
    """The direction of columns that are not named, where None leaves it to the data, and those of the others."""
    if isinstance(monotone, Mapping) and all(direction in (1, -1, 0) for direction in monotone.values()):
        return None, {name: int(direction) for name, direction in monotone.items()}
    if isinstance(monotone, str | int) and monotone in ("auto", 0):
        return (None if monotone == "auto" else 0), {}
    raise ParameterError(
        f"monotone must be 'auto', 0, or a mapping of columns to 1, -1 or 0, not {monotone!r}."
    )


def _checked_edges(bins: Any) -> dict[Any, Array]:
    if bins is not None and not isinstance(bins, Mapping):
        raise ParameterError(
            f"bins must map columns to their edges, as in {{'age': [25, 60]}}, not {bins!r}."
        )
    checked = {}
    for name, given in (bins or {}).items():
        edges = np.asarray(given)
        if edges.dtype.kind not in "fiu" or edges.ndim != 1 or not (np.diff(edges) > 0).all():
            raise ParameterError(f"bins for column {name!r} must be numbers in rising order, not {given!r}.")
        checked[name] = edges[np.isfinite(edges)].astype(np.float64)
    return checked
