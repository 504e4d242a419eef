"""Rows with labels: a source together with its target, its predictors and its weights."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from posteriori.data.files import find_column
from posteriori.data.formula import column_named, parse_formula
from posteriori.data.labels import LabelledBatch, label, unite_classes, weights_of
from posteriori.data.parsing import columns as cells
from posteriori.data.sources.in_memory import as_table
from posteriori.data.sources.opening import is_dask, open_source
from posteriori.data.sources.source import Request, Result, Source
from posteriori.data.sources.streams import FileSource
from posteriori.data.sources.table import Table
from posteriori.runtime.errors import DataError, ParameterError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Name, Names


@dataclass(frozen=True)
class TrainingData:
    """What fitting and evaluating read."""

    source: Source
    features: Names
    target: Name | None = None
    weight: Name | None = None
    side_arrays: Mapping[str, Any] = field(default_factory=dict)
    excluded: Mapping[Name, str] = field(default_factory=dict)
    label_kind: Kind | None = None  # how a file's target is read, when a fitted model has decided that
    select: Callable[[LabelledBatch], Array] | None = None  # the rows of each batch that count
    even_batches: bool = False  # see Request
    also_read: Mapping[Name, Kind] = field(default_factory=dict)  # in every pass, as folds need a row's time

    @classmethod
    def of(
        cls,
        data: Any,
        target: Any = None,
        weight: Any = None,
        default_columns: tuple[Any, Any] = (None, None),
    ) -> "TrainingData":
        """Make sense of the arguments of ``fit``. The target and weight fall back on ``default_columns``."""
        if isinstance(data, TrainingData):
            return data
        if isinstance(data, Dataset):
            data, target, weight = data.source, _either(target, data.target), _either(weight, data.weight)
        labels_given = target is not None and not isinstance(target, str | int)
        source = open_source(
            data, documents=labels_given and isinstance(data, list) and len(data) == len(target)
        )
        target = _either(target, _either(default_columns[0], source.target))
        weight = (
            default_columns[1]
            if weight is None and default_columns[1] is not None and default_columns[1] in source.names
            else weight
        )
        if target is None:
            raise ParameterError(
                "Fitting or evaluating requires y to be passed, but the target y is None. "
                "Give labels, the name of the target column, or a formula such as 'y ~ .'."
            )
        names, side_arrays, chosen = source.names, {}, None
        if labels_given:
            side_arrays["labels"], target = _one_dimensional(target), None
        elif isinstance(target, str) and "~" in target and target not in names:
            target, chosen = parse_formula(target, names)
        else:
            if (
                source.row_count == 1
                and isinstance(target, str)
                and find_column(target, list(map(str, names))) is None
            ):
                raise DataError(
                    f"The data has no column {target!r}. If that is the row's label, put it in a list."
                )
            target = column_named(target, names, "the target")
        if isinstance(weight, str):
            weight = column_named(weight, names, "the weights")
        elif weight is not None:
            is_constant = np.isscalar(weight) and source.row_count is not None
            side_arrays["weights"], weight = (
                np.full(source.row_count or 0, weight) if is_constant else weight,
                None,
            )
        excluded = dict.fromkeys(source.metas, "the file marks it as not a predictor")
        if chosen is not None:
            excluded |= dict.fromkeys(set(names) - set(chosen), "not in the formula")
        others = {*excluded, target, weight, source.target} - {None}
        features = tuple(name for name in names if name not in others) if others else names
        excluded = {name: excluded[name] for name in excluded if name not in (target, weight)}
        return cls(source, features, target, weight, side_arrays, excluded)

    def map_reduce(
        self,
        summarise: Callable[[LabelledBatch], Result],
        merge: Callable[[Result, Result], Result],
        request: Request,
    ) -> Result:
        """As ``Source.map_reduce``, over batches with their labels and weights."""
        own = [name for name in (self.target, self.weight) if name is not None]
        own += [name for name in self.also_read if name not in (*own, *request.columns)]
        kinds = {**self.also_read, **request.kinds}
        if from_file := self.target is not None and isinstance(self.source, FileSource):
            kinds[self.target] = self.label_kind or self.source.kind(self.target)
        columns = [*request.columns, *own] if own else request.columns
        # The function goes to the workers of a cluster, so it must not hold on to the source.
        target, weight, select = self.target, self.weight, self.select

        def summarise_batch(table: Table) -> Result:
            rows = _labelled(table, target, weight, from_file)
            return summarise(rows if select is None else _selected(rows, select(rows)))

        return self.source.map_reduce(
            summarise_batch,
            merge,
            replace(
                request,
                columns=columns,
                kinds=kinds,
                side_arrays=self.side_arrays,
                even_batches=self.even_batches,
            ),
        )

    @contextmanager
    def repeatable(self, *, needed: bool = True) -> Iterator["TrainingData"]:
        if not needed:
            yield self
            return
        with self.source.repeatable() as source:
            yield replace(self, source=source)


def _either(given: Any, otherwise: Any) -> Any:
    return otherwise if given is None else given


def _one_dimensional(labels: Any) -> Any:
    if is_dask(labels):
        return labels
    if len(getattr(labels, "shape", ())) == 2 and not isinstance(labels, np.ndarray):
        table = as_table(labels)
        labels = np.column_stack([table.column(name) for name in table.names[:2]])
    labels = cells.as_column(labels)
    if isinstance(labels, np.ndarray) and labels.ndim != 1:
        if labels.shape[1:] != (1,):
            raise DataError(
                f"y should be a 1d array with one label for each row, but its shape is {labels.shape}."
            )
        from sklearn.exceptions import DataConversionWarning  # its checks ask for this very class

        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=4)
        return labels[:, 0]
    return labels


def _labelled(table: Table, target: Name | None, weight: Name | None, from_file: bool) -> LabelledBatch:
    weights = None
    if weight is not None:
        weights = weights_of(table, table.column(weight), f"The weights in column {weight!r}")
    elif "weights" in table.side_arrays:
        weights = weights_of(table, table.side_arrays["weights"], "The weights in sample_weight")
    if target is None:
        return label(table, table.side_arrays["labels"], weights, may_be_blank=False)
    column = table.column(target)
    rows = label(table, column, weights, may_be_blank=True)
    # A file's numbers are read as floats, but labels written as whole numbers should come back whole.
    if rows.classes.dtype.kind == "f" and from_file and (rows.classes == np.round(rows.classes)).all():
        return rows._replace(classes=rows.classes.astype(np.int64))
    return rows


def _selected(rows: LabelledBatch, chosen: Array) -> LabelledBatch:
    weights = rows.weights * chosen
    return rows._replace(
        weights=weights, class_weight=np.bincount(rows.labels, weights, len(rows.classes))
    ).compact()


class Dataset:
    """A table that knows its target. Printing it shows the classes and their counts.

    Parameters
    ----------
    source : table, array, path or anything else that ``fit`` takes
    target : column name, formula or labels, optional
        It may be left out when the source names its own, as a ``.tab`` file does.
    weight : column name or weights, optional

    Examples
    --------
    >>> import posteriori as po
    >>> po.Dataset({"size": [1, 2, 9], "kind": ["cat", "cat", "dog"]}, "kind").class_counts.to_dict()
    {'cat': 2.0, 'dog': 1.0}
    """

    def __init__(self, source: Any, target: Any = None, *, weight: Any = None) -> None:
        self.source, self.weight = source, weight
        self.target = target
        if not hasattr(source, "read_next_batch"):  # a look would use up a stream
            training = TrainingData.of(source, target, weight)
            self.target = _either(target, training.target)

    @property
    def class_counts(self) -> pd.Series:
        """The total weight of each class."""

        def merge(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
            classes, *places = unite_classes(left[0], right[0])
            return classes, np.bincount(
                np.concatenate(places), np.concatenate([left[1], right[1]]), len(classes)
            )

        classes, counts = TrainingData.of(self).map_reduce(
            lambda rows: (rows.classes, rows.class_weight), merge, Request(())
        )
        return pd.Series(counts, index=classes, name="count")

    @property
    def classes(self) -> Array:
        return self.class_counts.index.to_numpy()

    def __repr__(self) -> str:
        if hasattr(self.source, "read_next_batch"):
            return f"Dataset of a stream, target {self.target!r}"
        training, counts = TrainingData.of(self), self.class_counts
        target = "labels given apart" if training.target is None else f"target {training.target!r}"
        size = f"{counts.sum():,.10g} rows, {len(training.features):,} predictors, {len(counts)} classes"
        return f"Dataset: {size}, {target}\n{counts.to_string(float_format='{:,.10g}'.format)}"
