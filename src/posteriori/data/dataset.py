"""A table that knows its target."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from posteriori.data.files import ReadOptions
from posteriori.data.labels import unite_classes
from posteriori.data.sources.opening import open_with_options
from posteriori.data.sources.source import Request
from posteriori.data.training import DataWithTarget, TrainingData
from posteriori.runtime.records import Array

_ClassCounts = tuple[Array, Array]  # the classes, and the weight of each


class Dataset(DataWithTarget):
    """A table that knows its target, so that it can stand for both ``X`` and ``y``.

    Printing it shows the classes and their counts.

    Parameters
    ----------
    source : frame, array, path or anything else that ``fit`` takes
        The rows.
    target : column name, formula or array of shape (n_samples,), optional
        The labels. It may be left out when the source names its own, as a ``.tab`` file does.
    weight : column name or array of shape (n_samples,), optional
        Frequencies: a weight of 2 counts the row twice.
    options : ReadOptions, optional
        How to read the cells. ``missing``, ``decimal``, ``day_first`` and ``types`` apply to a table in memory
        as they do to a file.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The labels, sorted.
    class_counts : pandas.Series
        The total weight of each class's rows.

    Examples
    --------
    >>> import posteriori as po
    >>> pets = {"size": [1, 2, -999, 8, 9], "kind": ["cat", "cat", "cat", "dog", "dog"]}
    >>> dataset = po.Dataset(pets, "kind", options=po.ReadOptions(missing=["-999"]))
    >>> dataset.class_counts.to_dict()
    {'cat': 3.0, 'dog': 2.0}
    >>> po.NaiveBayes().fit(dataset).tables_["size"]["mean"].tolist()
    [1.5, 8.5]
    """

    def __init__(
        self, source: Any, target: Any = None, *, weight: Any = None, options: ReadOptions | None = None
    ) -> None:
        self._is_stream = hasattr(source, "read_next_batch")  # which a look would use up
        if isinstance(source, Iterator) and not self._is_stream:
            source = list(source)
        self.source = source if options is None else open_with_options(source, options)
        self.target, self.weight = target, weight
        if not self._is_stream:
            training = TrainingData.of(self)  # which checks the names now
            self.target = training.target if target is None else target

    @property
    def class_counts(self) -> pd.Series:
        """The total weight of each class's rows."""
        training = TrainingData.of(self)
        classes, counts = training.map_reduce(
            lambda rows: (rows.classes, rows.class_weight), _add, Request(())
        )
        return pd.Series(counts, index=classes, name="count")

    @property
    def classes(self) -> Array:
        """The labels, sorted."""
        return self.class_counts.index.to_numpy()

    def __repr__(self) -> str:
        if self._is_stream:
            return f"Dataset of a stream, target {self.target!r}"
        training, counts = TrainingData.of(self), self.class_counts
        target = "labels given apart" if training.target is None else f"target {training.target!r}"
        size = f"{counts.sum():,.10g} rows, {len(training.features):,} predictors, {len(counts)} classes"
        return f"Dataset: {size}, {target}\n{counts.to_string(float_format='{:,.10g}'.format)}"


def _add(left: _ClassCounts, right: _ClassCounts) -> _ClassCounts:
    classes, *positions = unite_classes(left[0], right[0])
    weights = np.concatenate([left[1], right[1]])
    return classes, np.bincount(np.concatenate(positions), weights, len(classes))
