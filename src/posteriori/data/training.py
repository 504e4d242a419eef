"""Rows with labels: a source together with its target, its predictors and its weights."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from posteriori.data.files import find_column
from posteriori.data.formula import column_named, parse_formula
from posteriori.data.label_spellings import LabelReader
from posteriori.data.labels import LabelledBatch, labelled, weights_of
from posteriori.data.parsing import columns as cells
from posteriori.data.parsing.intake import as_column
from posteriori.data.sources.files import FileSource
from posteriori.data.sources.in_memory import as_table
from posteriori.data.sources.opening import is_dask, open_source
from posteriori.data.sources.source import Request, Result, Source
from posteriori.data.sources.table import Table
from posteriori.runtime.errors import DataError, ParameterError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array, Name, Names

_FIRST_LABELS = 64  # at least so many are looked at to learn how the classes are spelt


class DataWithTarget:
    """Arguments of ``fit`` that travel together. ``Dataset`` is its public face."""

    source: Any
    target: Any
    weight: Any


@dataclass(frozen=True)
class TrainingData:
    """What fitting and evaluating read."""

    source: Source
    features: Names
    target: Name | None = None
    weight: Name | None = None
    side_arrays: Mapping[str, Any] = field(default_factory=dict)
    excluded: Mapping[Name, str] = field(default_factory=dict)  # the columns that are no predictors, and why
    label_reader: LabelReader = field(default_factory=lambda: LabelReader(None))
    label_kind: Kind | None = None  # how the target is read, when a fitted model has decided that
    select: Callable[[LabelledBatch], Array] | None = None  # the share of each row of a batch that counts
    even_batches: bool = False  # see Request
    also_read: Mapping[Name, Kind] = field(default_factory=dict)  # in every pass, as folds need a row's time
    more_to_come: bool = False  # whether these rows are one of several batches

    @classmethod
    def of(
        cls,
        data: Any,
        target: Any = None,
        weight: Any = None,
        default_columns: tuple[Name | None, Name | None] = (None, None),
        expected: Names = (),
    ) -> "TrainingData":
        """Make sense of the arguments of ``fit``. The target and weight fall back on ``default_columns``.

        ``expected`` are the predictors of the model that the rows are for, if there is one.
        """
        if isinstance(data, TrainingData):
            return data
        if isinstance(data, DataWithTarget):
            data, target, weight = data.source, _first(target, data.target), _first(weight, data.weight)
        has_labels = target is not None and not isinstance(target, str | int)
        are_documents = has_labels and isinstance(data, list) and len(data) == len(target)
        source = open_source(data, documents=are_documents, expected=expected)
        default_target, default_weight = default_columns
        if default_weight is not None and default_weight not in source.names:
            default_weight = None

        side_arrays, chosen = {}, None
        if has_labels:
            side_arrays["labels"], target = _one_dimensional(target), None
        else:
            target, chosen = _target_and_predictors(_first(target, default_target, source.target), source)
        weight = _first(weight, default_weight, source.weight)
        if isinstance(weight, str):
            weight = column_named(weight, source.names, "the weights")
        elif weight is not None:
            is_constant = np.isscalar(weight) and source.row_count is not None
            side_arrays["weights"] = np.full(source.row_count or 0, weight) if is_constant else weight
            weight = None

        excluded = dict.fromkeys(source.metas, "the file marks it as not a predictor")
        if chosen is not None:
            excluded |= {name: "not in the formula" for name in source.names if name not in chosen}
        others = {*excluded, target, weight, source.target, source.weight} - {None}
        features = tuple(name for name in source.names if name not in others) if others else source.names
        excluded = {name: reason for name, reason in excluded.items() if name not in (target, weight)}
        label_reader = LabelReader(target, as_written=source.types.get(target) is Kind.STRING)
        return cls(source, features, target, weight, side_arrays, excluded, label_reader)

    def for_classes(self, classes: Array) -> "TrainingData":
        """With labels that are read as, and matched to, the classes of a model."""
        label_reader = LabelReader(self.target, classes, as_written=self.label_reader.as_written)
        return replace(self, label_reader=label_reader, label_kind=cells.kind_of(classes))

    def with_labels_as_written(self) -> "TrainingData":
        """For an array of labels whose classes the user has listed."""
        return self if self.target is not None else replace(self, label_reader=LabelReader(None))

    def _target_kind(self) -> Kind:
        return self.label_kind or self.source.label_kind(self.target)

    def first_labels(self, row_count: int) -> cells.Column | None:
        """As ``Source.head``, for the labels. None if they cannot be had before a pass."""
        if self.target is not None:
            request = Request([self.target], {self.target: self._target_kind()})
            return self.source.head(request, row_count).column(self.target)
        labels = self.side_arrays["labels"]
        return labels if isinstance(self.source, Table | FileSource) and not is_dask(labels) else None

    def map_reduce(
        self,
        summarise: Callable[[LabelledBatch], Result],
        merge: Callable[[Result, Result], Result],
        request: Request,
    ) -> Result:
        """As ``Source.map_reduce``, over batches with their labels and weights."""
        added = [name for name in (self.target, self.weight) if name is not None]
        added += [name for name in self.also_read if name not in (*added, *request.columns)]
        kinds = {**self.also_read, **request.kinds}
        if self.target is not None:
            kinds[self.target] = self._target_kind()
        if self.label_reader.needs_first_labels:
            self.label_reader.learn_spellings(self.first_labels(_FIRST_LABELS))
        is_from_file = isinstance(self.source, FileSource)
        labeller = _Labeller(self.target, self.weight, request.columns, self.label_reader, is_from_file)
        select = self.select

        # This goes to the workers of a cluster, so it must not hold on to the source.
        def summarise_batch(table: Table) -> Result:
            rows = labeller.label(table)
            return summarise(rows if select is None else _selected(rows, select(rows)))

        request = replace(
            request,
            columns=[*request.columns, *added] if added else request.columns,
            kinds=kinds,
            side_arrays=self.side_arrays,
            even_batches=self.even_batches,
        )
        return self.source.map_reduce(summarise_batch, merge, request)

    @contextmanager
    def repeatable(self, *, needed: bool = True) -> Iterator["TrainingData"]:
        """The same rows, from a source that can be read more than once."""
        if not needed:
            yield self
            return
        with self.source.repeatable() as source:
            yield replace(self, source=source)


def _first(*choices: Any) -> Any:
    """The first that is not None."""
    for choice in choices:
        if choice is not None:
            return choice
    return None


def _target_and_predictors(target: Name | None, source: Source) -> tuple[Name, set[Name] | None]:
    """The target's column and, if a formula chooses them, the predictors."""
    names = source.names
    if target is None:
        raise ParameterError(
            "Fitting or evaluating requires y to be passed, but the target y is None. "
            "Give labels, the name of the target column, or a formula such as 'y ~ .'."
        )
    if not isinstance(target, str) or target in names:
        return column_named(target, names, "the target"), None
    if "~" in target:
        name, predictors = parse_formula(target, names)
        return name, set(predictors)
    if source.row_count == 1 and find_column(target, list(map(str, names))) is None:
        raise DataError(f"The data has no column {target!r}. If that is the row's label, put it in a list.")
    return column_named(target, names, "the target"), None


def _one_dimensional(labels: Any) -> Any:
    if is_dask(labels):
        return labels
    if len(getattr(labels, "shape", ())) == 2 and not isinstance(labels, np.ndarray):
        table = as_table(labels)
        labels = np.column_stack([table.column(name) for name in table.names[:2]])  # two show that it is wide
    labels = as_column(labels)
    if not isinstance(labels, np.ndarray) or labels.ndim == 1:
        return labels
    if labels.shape[1:] != (1,):
        raise DataError(
            f"y should be a 1d array with one label for each row, but its shape is {labels.shape}."
        )
    from sklearn.exceptions import DataConversionWarning  # its checks ask for this very class

    message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
    warnings.warn(message, DataConversionWarning, stacklevel=4)
    return labels[:, 0]


class _Labeller(NamedTuple):
    """Gives a batch its labels and weights."""

    target: Name | None
    weight: Name | None
    predictors: Names
    label_reader: LabelReader
    is_from_file: bool

    def label(self, table: Table) -> LabelledBatch:
        column = table.side_arrays["labels"] if self.target is None else table.column(self.target)
        codes, values = self.label_reader.factorize(column)
        is_unlabelled = codes < 0 if self.target is not None and self.weight is not None else None
        rows = labelled(table, codes, values, self._weights(table, is_unlabelled))
        if rows.unlabelled and self.target is None:
            raise DataError(
                f"The label of {table.place(int(codes.argmin()))} is missing (None, NaN or empty). "
                "Remove the row, or name the target as a column to have such rows left out."
            )
        if rows.unlabelled:
            rows = rows._replace(
                unlabelled=rows.unlabelled - self._count_empty(table, np.flatnonzero(codes < 0))
            )
        # A file's numbers are read as floats, but labels written as whole numbers should come back whole.
        classes = rows.classes
        if self.is_from_file and classes.dtype.kind == "f" and (classes == np.round(classes)).all():
            return rows._replace(classes=classes.astype(np.int64))
        return rows

    def _weights(self, table: Table, is_unlabelled: Array | None) -> Array | None:
        if self.weight is not None:
            called = f"The weights in column {self.weight!r}"
            return weights_of(table, table.column(self.weight), called, is_unlabelled)
        if "weights" in table.side_arrays:
            return weights_of(
                table, table.side_arrays["weights"], f"The weights in {mention('sample_weight')}"
            )
        return None

    def _count_empty(self, table: Table, rows: Array) -> int:
        """How many of these rows hold nothing at all, and so are not worth a warning."""
        for name in self.predictors:
            codes, _ = cells.categories_of(cells.take(table.column(name), rows))
            rows = rows[codes < 0]
            if not len(rows):
                break
        return len(rows) if len(self.predictors) else 0


def _selected(rows: LabelledBatch, shares: Array) -> LabelledBatch:
    weights = rows.weights * shares
    class_weight = np.bincount(rows.labels, weights, len(rows.classes))
    return rows._replace(weights=weights, class_weight=class_weight).compact()
