"""What every estimator offers besides fitting and predicting. Heavy parts are imported when first used."""

import os
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from posteriori.data.sources.in_memory import joined
from posteriori.estimators import results
from posteriori.estimators.augmenting import augmented
from posteriori.estimators.classifier import Classifier
from posteriori.inspection.explanation import overview
from posteriori.inspection.explanation.explaining import Explainer
from posteriori.inspection.explanation.importance import importances, telling_words
from posteriori.runtime.records import Array, Name
from posteriori.runtime.threads import thread_limit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Model(Classifier):
    """The methods and fitted attributes that all of posteriori's estimators share."""

    keep_data = False
    _kept: tuple[Any, Any, Any] | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        super().fit(X, y, sample_weight)
        if self.keep_data or self._kept is not None:
            self._kept = (X, y, sample_weight) if self.keep_data else None
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Kept rows stay out of pickles and copies."""
        return {name: value for name, value in super().__getstate__().items() if name != "_kept"}

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The weighted share of rows that are classified correctly."""
        return results.evaluate(self, X, y, sample_weight).accuracy

    def augment(self, table: Any) -> Any:
        """The table, of the same kind, with ``prediction`` and one ``p_<class>`` column for each class."""
        return augmented(self.fitted_model_, table)

    @property
    def families_(self) -> dict[Name, Any]:
        """Each column's family, or a string that says why the column is left out."""
        return overview.families(self.fitted_model_)

    @property
    def tables_(self) -> overview.Tables:
        """For each column, a frame of its fitted parameters with one row for each class."""
        return overview.Tables(self.fitted_model_)

    def summary(self) -> overview.Overview:
        """The priors and tables, readable as text and in a notebook."""
        return overview.Overview.of(self.fitted_model_)

    @property
    def feature_importances_(self) -> Array:
        """Each predictor's mean absolute evidence, as shares, in the order of ``feature_names_in_``."""
        return importances(self.fitted_model_).to_numpy(copy=True)

    def telling_words(self, column: Name | None = None, top: int = 10) -> pd.DataFrame:
        """The words of a text column that speak most for each class, with their evidence in log odds."""
        return telling_words(self.fitted_model_, column, top)

    def explain(self, X: Any) -> "results.Explanation":
        """The evidence behind each row's prediction, term by term."""
        model = self.fitted_model_
        with thread_limit(self.n_jobs):
            explainer = Explainer(model, joined(model.open(X), model.request))
            index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
            return results.Explanation(**vars(explainer.explain(model.threshold, index)))

    def _shown(self, data: Any, labels: Any) -> tuple[Any, Any, Any] | None:
        return self._kept if data is None else (data, labels, None)

    def plot(
        self,
        kind: str = "pdf",
        data: Any = None,
        features: Any = None,
        row: Any = None,
        *,
        y: Any = None,
        **style: Any,
    ) -> "Figure":
        """Draw the model, and return the matplotlib figure.

        Parameters
        ----------
        kind : {"pdf", "cdf", "posterior", "log_odds", "boundary", "importance", "axes"}
            ``"axes"`` shows the rows on LDA's discriminant axes.
        data : anything that ``fit`` takes, optional
            Rows to draw beside the model. By default, those kept by ``keep_data``.
        features : name or list of names, optional
            By default, the most important.
        row : position or index label, optional
            A row of ``data`` to mark.
        y : labels or a column name, optional
            The classes of ``data``, if it lacks the model's target column.
        **style
            ``ax``, ``xlabel``, ``ylabel``, ``title``, and properties of lines such as ``linestyle``.
        """
        from posteriori.inspection.plots import plot_model

        return plot_model(self.fitted_model_, kind, self._shown(data, y), features, row, **style)

    def report(
        self, path: str | os.PathLike[str], data: Any = None, *, y: Any = None, held_out: bool = False
    ) -> None:
        """Write one self-contained HTML page about the model.

        Quality is measured by cross-validating the model's settings on ``data``, since those rows may be the
        ones that it learnt from. With ``held_out=True``, the model itself is scored on them.
        """
        from posteriori.inspection.report import write_report

        write_report(self.fitted_model_, self._recipe(), repr(self), path, self._shown(data, y), held_out)

    def to_sql(self, table: str, dialect: str = "duckdb") -> str:
        """A ``SELECT`` of the table's columns plus ``prediction`` and ``p_<class>``.

        ``dialect`` is ``"duckdb"``, ``"sqlite"`` or ``"postgres"``.
        """
        from posteriori.export.sql import select_predictions

        return select_predictions(self.fitted_model_, table, dialect)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that ``posteriori.load`` opens. It can go on learning after that."""
        from posteriori.export.model_file import archive

        # A user's subclass is saved as the estimator that it extends.
        built_in = next(base for base in type(self).__mro__ if base.__module__.startswith("posteriori."))
        archive.write(
            archive.SavedModel(built_in.__name__, self.get_params(deep=False), self._current_model), path
        )
