"""Each row's evidence, term by term."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from posteriori.data.sources.table import Table
from posteriori.engine.decisions import find_class
from posteriori.engine.fitted import FittedModel
from posteriori.inspection.explanation.as_shap import shap_explanation, shown_values
from posteriori.inspection.explanation.importance import check_top
from posteriori.inspection.explanation.parts import Parts, Pulls
from posteriori.inspection.explanation.splitting import baseline_of, check_size, split_by_column, split_scores
from posteriori.inspection.explanation.terms import Terms
from posteriori.inspection.explanation.wording import class_title, counted, factor_text, share_text
from posteriori.runtime.records import Array
from posteriori.runtime.threads import thread_limit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS_PRINTED = 5
_LOWEST = np.finfo(float).min


class Explanation:
    """The evidence behind each prediction, as ``model.explain`` returns it.

    It is exact: the softmax of ``baseline + values.sum(1)`` is ``predict_proba``.

    Parameters
    ----------
    model : FittedModel
        The model whose predictions are explained.
    table : Table
        The rows, as the model has opened them.
    index : pandas.Index, optional
        The rows' labels.
    split : callable, optional
        How the scores are divided into terms.

    Attributes
    ----------
    model : FittedModel
        The model as it was when it explained the rows.
    classes : ndarray of shape (n_classes,)
        The labels, sorted.
    baseline : ndarray of shape (n_classes,)
        The scores before any column is read: the log of the prior, plus the model's intercept if it has one.

    Examples
    --------
    >>> import posteriori as po
    >>> loans = {"home": ["rent"] * 3 + ["own"] * 3, "debt": [9, 7, 4, 6, 2, 1], "paid": list("nnynyy")}
    >>> why = po.NaiveBayes().fit(loans, "paid").explain({"home": "own", "debt": 6})
    >>> why.terms
    ['home', 'debt']
    >>> why.reasons(top=1)
    [['debt = 6: 43x toward n']]
    """

    def __init__(
        self,
        model: FittedModel,
        table: Table,
        index: pd.Index | None = None,
        split: Callable[[FittedModel, Table], tuple[Parts, Terms]] = split_scores,
    ) -> None:
        self.model = model
        self.classes = model.classes
        self.baseline = baseline_of(model.scorer)
        self._given_index = index
        with thread_limit(model.settings.n_jobs):
            self._parts, self._terms = split(model, table)

    def __len__(self) -> int:
        return len(self._parts.block)

    def __repr__(self) -> str:
        lines = [f"Explanation of {counted(len(self), 'row')} in {counted(len(self.terms), 'term')}"]
        winners, labels = self.contest[0], self.classes.tolist()
        for row, reasons in enumerate(self._reasons(3, min(len(self), _ROWS_PRINTED), None)):
            confidence = share_text(self.proba[row, winners[row]])
            lines.append(f"Row {self.index[row]}: {class_title(labels[winners[row]])} ({confidence})")
            lines += [f"  {reason}" for reason in reasons]
        if len(self) > _ROWS_PRINTED:
            lines.append(f"and {counted(len(self) - _ROWS_PRINTED, 'more row')}")
        return "\n".join(lines)

    @property
    def terms(self) -> list[Any]:
        """The name of each term: a column's, ``"a & b"`` for a pair, or ``"text: word"`` for a word."""
        return self._terms.labels

    @cached_property
    def index(self) -> pd.Index:
        """The rows' labels if they came from pandas, and otherwise their positions."""
        return pd.RangeIndex(len(self)) if self._given_index is None else self._given_index

    @cached_property
    def values(self) -> Array:
        """The evidence, of shape (rows, terms, classes). The difference between two classes is in log odds."""
        block, tokens = self._parts
        if not tokens:
            return block
        shape = len(self), len(self.terms), len(self.classes)
        check_size(*shape)
        values = np.zeros(shape)
        values[:, : block.shape[1]] = block
        for number, run in enumerate(tokens, 1):
            values[run.rows(), self._terms.places(number, slice(None))] = run.values
        return values

    @property
    def nbytes(self) -> int:
        """The memory that the evidence takes. Words and sparse columns take it only where a row has them."""
        found = [vocabulary.found for vocabulary in self._terms.vocabularies]
        arrays = [array for tokens in found for array in (*tokens.counts, tokens.values)]
        return self._parts.block.nbytes + sum(array.nbytes for array in arrays)

    @cached_property
    def scores(self) -> Array:
        """The baseline plus all the terms, of shape (rows, classes)."""
        return self.baseline + self._parts.totals()

    @cached_property
    def proba(self) -> Array:
        """The probabilities that the terms add up to, of shape (rows, classes)."""
        odds = np.exp(self.scores - self.scores.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    @property
    def predictions(self) -> Array:
        """Each row's predicted class, by the model's threshold or costs if it has any."""
        return self.classes[self.contest[0]]

    @cached_property
    def contest(self) -> tuple[Array, Array]:
        """The positions in ``classes`` of each row's prediction, and of its closest rival."""
        decision = self.model.decision
        winners = self.scores.argmax(axis=1) if decision.is_likeliest else decision.choose(self.proba)
        if len(self.classes) == 2:
            return winners, 1 - winners
        others = np.maximum(self.scores, _LOWEST)  # so that even an impossible class beats the winner below
        others[np.arange(len(self)), winners] = -np.inf
        return winners, others.argmax(axis=1)

    def reasons(self, top: int = 3, toward: Any = None) -> list[list[str]]:
        """Put each row's strongest terms into plain words.

        Parameters
        ----------
        top : int, default=3
            The most reasons to give for a row.
        toward : label, optional
            Give only the terms that favour this class, such as the reasons for a refusal. They are measured
            against the predicted class or, where this class is the predicted one, against its closest rival.

        Returns
        -------
        list of list of str
            For each row, texts such as ``income = 21,000: 3.1x toward default``. The factor is what the term
            does to the odds between the two classes: by default, the predicted one and its closest rival.

        Examples
        --------
        >>> import posteriori as po
        >>> loans = {"home": ["rent"] * 3 + ["own"] * 3, "debt": [9, 7, 4, 6, 2, 1], "paid": list("nnynyy")}
        >>> why = po.NaiveBayes().fit(loans, "paid").explain({"home": "own", "debt": 6})
        >>> why.reasons(toward="y")
        [['home = own: 1.5x toward y']]
        """
        return self._reasons(top, len(self), toward)

    def _reasons(self, top: int, count: int, toward: Any) -> list[list[str]]:
        pulls, favoured = self._pulls(top, slice(0, count), *self._sides(toward), one_way=toward is not None)
        titles = {label: class_title(self.classes.item(label)) for label in set(favoured.tolist())}
        reasons: list[list[str]] = [[] for _ in range(count)]
        facts = pulls.rows.tolist(), self._terms.describe(pulls), pulls.log_odds.tolist(), favoured.tolist()
        for row, text, pull, label in zip(*facts, strict=True):
            reasons[row].append(f"{text}: {factor_text(abs(pull))} toward {titles[label]}")
        return reasons

    def strongest(
        self, top: int = 3, rows: slice = slice(None), against: Array | None = None, *, toward: Any = None
    ) -> pd.DataFrame:
        """List each row's strongest terms with their numbers.

        Parameters
        ----------
        top : int, default=3
            The most terms to give for a row.
        rows : slice, optional
            The positions of the rows. By default, all.
        against : ndarray of shape (n_rows,), optional
            For each row, the position in ``classes`` of another class to measure against.
        toward : label, optional
            As in ``reasons``.

        Returns
        -------
        pandas.DataFrame
            With the columns ``row`` (a position), ``term``, ``text``, ``pull`` and ``toward`` (a class). The
            pull is in log odds, for the predicted class or for the one named by ``toward``.

        Examples
        --------
        >>> import posteriori as po
        >>> loans = {"home": ["rent"] * 3 + ["own"] * 3, "debt": [9, 7, 4, 6, 2, 1], "paid": list("nnynyy")}
        >>> why = po.NaiveBayes().fit(loans, "paid").explain({"home": "own", "debt": 6})
        >>> why.strongest()[["term", "pull", "toward"]].round(2)
           term  pull toward
        0  debt  3.75      n
        1  home -0.41      y
        """
        side, other_side = self._sides(toward)
        if against is not None:
            other_side = np.arange(len(self.classes))[
                against
            ]  # kernels do not check positions, but this does
        rows = slice(*rows.indices(len(self))[:2])
        pulls, favoured = self._pulls(top, rows, side, other_side, one_way=toward is not None)
        places = pulls.entries % max(1, len(self._terms.regular))
        for run in range(1, len(self._parts.tokens) + 1):
            places[pulls.runs == run] = self._terms.places(run, pulls.entries[pulls.runs == run])
        terms = np.fromiter(self.terms, object, len(self.terms))[places]
        texts = np.array(self._terms.describe(pulls), object)
        return pd.DataFrame(
            {
                "row": pulls.rows,
                "term": terms,
                "text": texts,
                "pull": pulls.log_odds,
                "toward": self.classes[favoured],
            }
        )

    def _sides(self, toward: Any) -> tuple[Array, Array]:
        """The two classes that each row's terms are measured between."""
        winners, rivals = self.contest
        if toward is None:
            return winners, rivals
        wanted = find_class(toward, self.classes, "toward")
        return np.full(len(self), wanted), np.where(winners == wanted, rivals, winners)

    def _pulls(
        self, top: int, rows: slice, side: Array, other_side: Array, *, one_way: bool
    ) -> tuple[Pulls, Array]:
        """The strongest terms of some rows, and the position of the class that each favours."""
        check_top(top)
        pulls = self._parts.strongest(rows, side, other_side, top, one_way=one_way)
        return pulls, np.where(pulls.log_odds > 0, side[pulls.rows], other_side[pulls.rows])

    def by_column(self) -> "Explanation":
        """Regroup the evidence into one term for each input column.

        A text's words are added up, and a pair is halved between its columns. A column that the model leaves
        out gets 0. Only ``max_evidence`` and ``min_probability``, if they are set, keep terms of their own.

        Returns
        -------
        Explanation
            Of the same rows. Its terms are the model's predictors in order, and still add up exactly.

        Examples
        --------
        >>> import posteriori as po
        >>> model = po.NaiveBayes().fit(["sale sale now", "lunch lunch now"], ["ad", "note"])
        >>> model.explain(["sale now"]).by_column().reasons()
        [['text = sale now: 3.0x toward ad']]
        """
        return Explanation(self.model, self._terms.table, self._given_index, split_by_column)

    def to_shap(self, label: Any = None) -> Any:
        """Give ``by_column()`` in the form that ``shap.plots`` draws. It needs the ``shap`` package.

        Parameters
        ----------
        label : label, optional
            The class to explain. By default, the positive class if the model has one.

        Returns
        -------
        shap.Explanation
            With two classes, the log odds of that class, of shape (rows, columns). With more, its score, of
            which the softmax gives the probabilities; or, if no class is chosen, those of all classes, of
            shape (rows, columns, classes).

        Examples
        --------
        >>> import posteriori as po
        >>> loans = {"home": ["rent"] * 3 + ["own"] * 3, "debt": [9, 7, 4, 6, 2, 1], "paid": list("nnynyy")}
        >>> why = po.NaiveBayes().fit(loans, "paid").explain({"home": "own", "debt": 6})
        >>> why.to_shap("n").values.round(2)
        array([[-0.41,  3.75]])
        """
        model, columns = self.model, self.by_column()
        values, baseline = columns.values, columns.baseline
        outputs: Any = list(map(str, self.classes.tolist()))
        chosen = model.decision.positive if label is None else find_class(label, self.classes, "label")
        if chosen is not None:
            values, baseline, outputs = values[:, :, chosen], baseline[chosen], outputs[chosen]
        if chosen is not None and len(self.classes) == 2:
            values, baseline = values - columns.values[:, :, 1 - chosen], baseline - self.baseline[1 - chosen]
        data = shown_values(self._terms.table, columns.terms, model.columns, model.schema.kinds)
        return shap_explanation(values, baseline, columns.terms, data, outputs)

    def to_frame(self) -> pd.DataFrame:
        """Lay the evidence out as a long table.

        Returns
        -------
        pandas.DataFrame
            One line for each row and term that it has, with one column of evidence for each class.

        Examples
        --------
        >>> import posteriori as po
        >>> loans = {"home": ["rent"] * 3 + ["own"] * 3, "debt": [9, 7, 4, 6, 2, 1], "paid": list("nnynyy")}
        >>> why = po.NaiveBayes().fit(loans, "paid").explain({"home": "own", "debt": 6})
        >>> evidence = why.to_frame()
        >>> (evidence["n"] - evidence["y"]).round(2).tolist()
        [-0.41, 3.75]
        """
        runs = self._parts.runs()
        regular_places = np.tile(np.arange(len(self._terms.regular)), len(self))
        token_places = [self._terms.places(run, slice(None)) for run in range(1, len(runs))]
        rows = np.concatenate([run.rows() for run in runs])
        order = np.argsort(rows, kind="stable")
        places = np.concatenate([regular_places, *token_places])[order]
        values = np.concatenate([run.values for run in runs])[order]

        row_codes, row_labels = pd.factorize(self.index.to_flat_index(), use_na_sentinel=False)
        term_codes, term_labels = pd.factorize(np.fromiter(self.terms, object), use_na_sentinel=False)
        codes = [row_codes[rows[order]], term_codes[places]]
        index = pd.MultiIndex([row_labels, term_labels], codes, names=["row", "term"])
        return pd.DataFrame(values, index, self.classes)

    def plot(self, row: Any = 0, *, top: int = 10, **style: Any) -> "Figure":
        """Draw a waterfall from the prior to one row's prediction, with the cut-off.

        Parameters
        ----------
        row : int or label, default=0
            A position, or a label of ``index``.
        top : int, default=10
            How many terms get a bar of their own.
        **style
            As for the model's ``plot``.

        Returns
        -------
        matplotlib.figure.Figure
            The figure, which is not shown or saved yet.

        Examples
        --------
        >>> import posteriori as po
        >>> loans = {"home": ["rent"] * 3 + ["own"] * 3, "debt": [9, 7, 4, 6, 2, 1], "paid": list("nnynyy")}
        >>> why = po.NaiveBayes().fit(loans, "paid").explain({"home": "own", "debt": 6})
        >>> why.plot().savefig("waterfall.png")
        """
        from posteriori.inspection.plots import plot_waterfall

        return plot_waterfall(self, row, top, **style)
