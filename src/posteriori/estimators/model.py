"""What every estimator offers besides fitting and predicting. Heavy parts are imported when first used."""

import os
from typing import TYPE_CHECKING, Any

import pandas as pd

from posteriori.data.sources.in_memory import joined
from posteriori.estimators.augmenting import augmented
from posteriori.estimators.classifier import Classifier
from posteriori.inspection.evaluation.running import accuracy_of
from posteriori.inspection.evaluation.splitting.scheme import Scheme
from posteriori.inspection.explanation import overview
from posteriori.inspection.explanation.explanation import Explanation
from posteriori.inspection.explanation.importance import importances, telling_words
from posteriori.runtime.records import Array, Name
from posteriori.runtime.threads import thread_limit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Model(Classifier):
    """The methods and fitted attributes that all of posteriori's estimators share."""

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Measure the accuracy on labelled rows.

        Parameters
        ----------
        X : table-like
            Rows, in any form that ``fit`` takes.
        y : array-like of shape (n_rows,) or str, optional
            The labels, or the name of their column. By default, the column that the model was fitted on.
        sample_weight : array-like of shape (n_rows,) or str, optional
            Frequencies, or the name of their column.

        Returns
        -------
        float
            The weighted share of rows that are classified correctly.

        Examples
        --------
        >>> import posteriori as po
        >>> pets = {"kg": [3, 4, 20, 30], "kind": ["cat", "cat", "dog", "dog"]}
        >>> model = po.NaiveBayes().fit(pets, "kind")
        >>> model.score(pets)
        1.0
        """
        model = self.fitted_model_
        return accuracy_of(model, model.open_labelled(X, y, sample_weight))

    def augment(self, table: Any) -> Any:
        """Put the predictions beside the rows that they are for.

        Parameters
        ----------
        table : table-like
            Rows, in any form that ``predict`` takes.

        Returns
        -------
        table
            A table of the same kind, with ``prediction`` and one ``p_<class>`` column for each class.

        Examples
        --------
        >>> import posteriori as po
        >>> pets = {"kg": [3, 4, 20, 30], "kind": ["cat", "cat", "dog", "dog"]}
        >>> model = po.NaiveBayes().fit(pets, "kind")
        >>> list(model.augment({"kg": 25}))
        ['kg', 'prediction', 'p_cat', 'p_dog']
        """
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
        """Describe the fitted model.

        Returns
        -------
        str
            The priors and each column's table. A notebook shows them as HTML.

        Examples
        --------
        >>> import posteriori as po
        >>> pets = {"kg": [3, 4, 20, 30], "kind": ["cat", "cat", "dog", "dog"]}
        >>> model = po.NaiveBayes().fit(pets, "kind")
        >>> model.summary().splitlines()[0]
        'NaiveBayes of kind: 4 rows, 1 column, 2 classes'
        """
        return overview.Overview.of(self.fitted_model_)

    @property
    def feature_importances_(self) -> Array:
        """Each predictor's mean absolute evidence, as shares, in the order of ``feature_names_in_``."""
        return importances(self.fitted_model_).to_numpy(copy=True)

    def telling_words(self, column: Name | None = None, top: int = 10) -> pd.DataFrame:
        """List the words of a text column that speak most for each class.

        Parameters
        ----------
        column : str, optional
            It may be left out if the model has only one text column.
        top : int, default=10
            How many words to give for each class.

        Returns
        -------
        pandas.DataFrame
            The words, with their class and their evidence in log odds.

        Examples
        --------
        >>> import posteriori as po
        >>> model = po.NaiveBayes().fit(["sale sale now", "lunch lunch now"], ["ad", "note"])
        >>> model.telling_words(top=1)["word"].tolist()
        ['sale', 'lunch']
        """
        return telling_words(self.fitted_model_, column, top)

    def explain(self, X: Any) -> Explanation:
        """Split each row's prediction into the evidence of its terms.

        Parameters
        ----------
        X : table-like
            Rows, in any form that ``predict`` takes.

        Returns
        -------
        Explanation
            The terms, which add up exactly to the prediction, and the strongest of them as reasons.

        Examples
        --------
        >>> import posteriori as po
        >>> pets = {"kg": [3, 4, 20, 30], "kind": ["cat", "cat", "dog", "dog"]}
        >>> model = po.NaiveBayes().fit(pets, "kind")
        >>> model.explain({"kg": 25}).predictions.tolist()
        ['dog']
        """
        model = self.fitted_model_
        with thread_limit(self.n_jobs):
            table = joined(model.open(X), model.request)
        return Explanation(model, table, X.index if isinstance(X, pd.DataFrame | pd.Series) else None)

    def drift(self, X: Any, *, report: str | os.PathLike[str] | None = None) -> pd.DataFrame:
        """Compare new rows with those that the model learnt from.

        It takes one pass, and needs neither labels nor the training data.

        Parameters
        ----------
        X : table-like
            Rows, in any form that ``predict`` takes. They are weighted if they have the model's weight column.
        report : str or path-like, optional
            Where to write the result as an HTML page too.

        Returns
        -------
        pandas.DataFrame
            A line for each column that the model uses, with those that move the predictions most on top.
            ``psi`` is the population stability index. ``missing``, ``unseen`` and ``outside`` are the shares of
            the rows with no value, a new category, or a number outside the training range. ``effect`` is how
            far the column's evidence has moved, in log odds. ``drifted`` says whether the change is both large
            and beyond chance, and ``change`` then puts the main part of it into words.

        Examples
        --------
        >>> import posteriori as po
        >>> pets = {"kg": [3, 6, 6, 30] * 25, "kind": ["cat", "cat", "dog", "dog"] * 25}
        >>> model = po.NaiveBayes().fit(pets, "kind")
        >>> model.drift({"kg": [3000, 6000, 6000, 30000] * 25})["drifted"].to_dict()
        {'kg': True}
        """
        from posteriori.inspection.drift.drift import Drift

        drift = Drift.of(self.fitted_model_, X)
        if report is not None:
            from posteriori.inspection.drift.page import write_page

            write_page(drift, report)
        return drift.table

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
        """Draw the model.

        Parameters
        ----------
        kind : {"pdf", "cdf", "posterior", "pairs", "log_odds", "boundary", "importance", "axes"}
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

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not shown or saved yet.

        Examples
        --------
        >>> import posteriori as po
        >>> pets = {"kg": [3, 4, 20, 30], "kind": ["cat", "cat", "dog", "dog"]}
        >>> model = po.NaiveBayes().fit(pets, "kind")
        >>> model.plot("posterior", pets).savefig("pets.png")
        """
        from posteriori.inspection.plots import plot_model

        return plot_model(self.fitted_model_, kind, self._shown(data, y), features, row, **style)

    def report(
        self,
        path: str | os.PathLike[str],
        data: Any = None,
        *,
        y: Any = None,
        held_out: bool = False,
        folds: Any = None,
        time: Any = None,
        groups: Any = None,
        repeats: int = 1,
    ) -> None:
        """Write one self-contained HTML page about the model.

        Quality is measured by cross-validating the model's settings on ``data``, since those rows may be the
        ones that it learnt from.

        Parameters
        ----------
        path : str or path-like
            Where to write the page. An existing file is replaced only once the new one is complete.
        data : table-like, optional
            Labelled rows to measure and draw. By default, those kept by ``keep_data``.
        y : array-like of shape (n_rows,) or str, optional
            The classes of ``data``, if it lacks the model's target column.
        held_out : bool, default=False
            Say that the model never saw ``data``, so that it is scored on them as it is.
        folds : int, array-like of shape (n_rows,), (train, test) pairs or splitter, optional
            As in ``cross_validate``. By default five, or one split for a model that is slow to fit.
        time : str or array-like of shape (n_rows,), optional
            Train on the past and test on what follows, as in ``cross_validate``.
        groups : str or array-like of shape (n_rows,), optional
            Keep the rows of each group in one fold.
        repeats : int, default=1
            Cross-validate so many times with other random folds, and average.

        Examples
        --------
        >>> import posteriori as po
        >>> pets = {"kg": [3, 4, 20, 30], "kind": ["cat", "cat", "dog", "dog"]}
        >>> model = po.NaiveBayes().fit(pets, "kind")
        >>> model.report("pets.html")
        """
        from posteriori.inspection.report import write_report

        scheme = Scheme(folds, time, groups, repeats)
        write_report(
            self.fitted_model_, self._recipe(), repr(self), path, self._shown(data, y), held_out, scheme
        )

    def to_sql(self, table: str, dialect: str = "duckdb") -> str:
        """Write the model as a query.

        Parameters
        ----------
        table : str
            The table or view to score.
        dialect : {"duckdb", "sqlite", "postgres"}, default="duckdb"
            The database that will run it.

        Returns
        -------
        str
            A ``SELECT`` of the table's columns, plus ``prediction`` and one ``p_<class>`` for each class.

        Examples
        --------
        >>> import posteriori as po
        >>> pets = {"kg": [3, 4, 20, 30], "kind": ["cat", "cat", "dog", "dog"]}
        >>> model = po.NaiveBayes().fit(pets, "kind")
        >>> "p_dog" in model.to_sql("pets", dialect="sqlite")
        True
        """
        from posteriori.export.sql import select_predictions

        return select_predictions(self.fitted_model_, table, dialect)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the model as an ONNX file, which ONNX Runtime scores from any language.

        It has one input of shape (rows,) for each column, under the column's name: doubles, with NaN for a
        missing value and dates as days since 1970, or strings, with ``""`` for a missing value. Its outputs
        are ``label`` and ``probabilities``. Writing it needs ``pip install 'posteriori[onnx]'``.

        Parameters
        ----------
        path : str or path-like
            Where to write it. An existing file is replaced only once the new one is complete.

        Examples
        --------
        >>> import numpy as np, onnxruntime, posteriori as po
        >>> pets = {"kg": [3, 4, 20, 30], "kind": ["cat", "cat", "dog", "dog"]}
        >>> po.NaiveBayes().fit(pets, "kind").to_onnx("pets.onnx")
        >>> session = onnxruntime.InferenceSession("pets.onnx")
        >>> session.run(["label"], {"kg": np.array([25.0])})[0].tolist()
        ['dog']
        """
        from posteriori.export.onnx import write_onnx

        write_onnx(self.fitted_model_, path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to a file that ``posteriori.load`` opens. It can go on learning after that.

        Parameters
        ----------
        path : str or path-like
            Where to write it. An existing file is replaced only once the new one is complete.

        Examples
        --------
        >>> import posteriori as po
        >>> pets = {"kg": [3, 4, 20, 30], "kind": ["cat", "cat", "dog", "dog"]}
        >>> model = po.NaiveBayes().fit(pets, "kind")
        >>> model.save("pets.bayes")
        >>> po.load("pets.bayes").predict({"kg": 25}).tolist()
        ['dog']
        """
        from posteriori.export.model_file import archive

        # A user's subclass is saved as the estimator that it extends.
        built_in = next(base for base in type(self).__mro__ if base.__module__.startswith("posteriori."))
        archive.write(
            archive.SavedModel(built_in.__name__, self.get_params(deep=False), self._current_model), path
        )
