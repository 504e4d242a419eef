"""A bounded random sample of any data, taken in one pass, with the row that is to be marked."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from posteriori.data.examples import Dataset, Examples
from posteriori.data.frame import from_arrow
from posteriori.data.in_memory import arrow_table
from posteriori.data.labels import Labelled
from posteriori.data.opening import is_dask, open_source
from posteriori.data.sampling import positions_of, priorities
from posteriori.data.source import Request, Source
from posteriori.data.table import Table
from posteriori.models.classifier import Classifier
from posteriori.runtime.errors import DataError, ParameterError
from posteriori.runtime.records import Array, Names, offsets_of
from posteriori.runtime.threads import using

MOST_ROWS = 20_000
_MOST_CELLS = 2**23
_FEWEST_ROWS = 500
_PARTITION = 2**40  # see positions_of

Data = tuple[Any, Any, Any]  # X, y and sample_weight


@dataclass(frozen=True)
class Sample:
    """Rows in the order of the data. Those of weight 0 or with a blank label are skipped, unless marked."""

    table: Table
    features: Names
    labels: Array | None
    truth: Array  # a position among the model's classes, or -1
    weights: Array
    names: pd.Index  # index labels, or positions
    total: int  # the rows that it was drawn from
    marked: int | None

    def by_class(self) -> list[tuple[int, Array]]:
        """Each class that occurs, with its rows. Rows of no known class come under -1."""
        counted = self.weights > 0
        return [
            (label, np.flatnonzero(counted & (self.truth == label)))
            for label in np.unique(self.truth[counted]).tolist()
        ]

    def thinned(self, most: int) -> Array:
        """Whether each row is among a random few."""
        return (priorities(np.arange(len(self.table)), 1) * len(self.table) < most) & (self.weights > 0)


def rows_of(model: Classifier, data: Data) -> Examples | Source:
    """The data with its labels, or as a bare source if it has none."""
    X, y, weight = data
    schema = model._fit.schema
    if y is None and not isinstance(X, Dataset):
        X = open_source(X, documents=schema.documents)
        if (X.target if schema.target is None else schema.target) not in X.names:
            return model._open(X)
    return model._examples(X, y, weight)


def index_of(data: Data) -> Any:
    X = data[0].source if isinstance(data[0], Dataset) else data[0]
    return getattr(X, "index", None) if isinstance(X, pd.DataFrame | pd.Series) or is_dask(X) else None


def position_of(row: Any, index: Any, count: int | None) -> int:
    """A whole number is a position, if there is such a position. Anything else is an index label."""
    if isinstance(row, Integral):
        position = int(row) + (count or 0) * (int(row) < 0)
        if 0 <= position < (np.inf if count is None else count):
            return position
    if index is None or not len(found := np.flatnonzero(np.asarray(index.isin([row])))):
        raise _no_such_row(row)
    return int(found[0])


def _no_such_row(row: Any) -> ParameterError:
    return ParameterError(f"There is no row {row!r}. Give a position, counted from 0, or an index label.")


def draw_sample(
    model: Classifier, rows: Examples | Source, index: Any = None, row: Any = None, most: int = MOST_ROWS
) -> Sample:
    source = rows.source if isinstance(rows, Examples) else rows
    schema, present = model._fit.schema, set(source.names)
    features = schema.names if present >= set(schema.names) else [n for n in schema.names if n in present]
    kinds = {name: source.kind(name) for name in schema.left_out if name in features} | dict(schema.kinds)
    width = source.cells_per_row(len(features)) if isinstance(source, Table) else len(features)
    size = min(most, max(_FEWEST_ROWS, _MOST_CELLS // width))
    wanted = -1 if row is None else _locate(source, row, index)
    pick = partial(_pick, size, wanted, None if isinstance(source, Table) else features)
    summarise: Callable[[Any], _Drawn] = partial(_labelled if isinstance(rows, Examples) else _bare, pick)
    with using(model.n_jobs):
        drawn = rows.fold(summarise, partial(_merge, size), Request(features, kinds))
    if row is not None and wanted not in drawn.places:
        raise _no_such_row(row)
    if not drawn.total:
        raise DataError("There is nothing to show: no row has both a label and a weight above zero.")
    drawn = drawn.take(np.argsort(drawn.places))
    if isinstance(source, Table):
        table = source.take(drawn.places)
    else:
        table = from_arrow(drawn.cells).renamed(features)
        table.named, table.declared_categories = source.named, source.declared_categories
    partition, offset = np.divmod(drawn.places, _PARTITION)
    positions = _starts(drawn.lengths)[partition] + offset
    known = {label: at for at, label in enumerate(model.classes_.tolist())}
    return Sample(
        table,
        features,
        drawn.labels if isinstance(rows, Examples) else None,
        np.array([known.get(label, -1) for label in drawn.labels]),
        drawn.weights,
        index[positions] if isinstance(index, pd.Index) else pd.Index(positions),
        drawn.total,
        None if row is None else int(np.searchsorted(drawn.places, wanted)),
    )


def _locate(source: Source, row: Any, index: Any) -> int:
    """The row as ``positions_of`` numbers it, which in a cluster is by partition."""
    if not hasattr(source, "parts"):
        return position_of(row, index, source.row_count)
    starts = _starts(source.fold(_length, Counter.__add__, Request(source.names[:1], _first_kind(source))))
    position = position_of(row, index, int(starts[-1]))
    partition = int(np.searchsorted(starts, position, "right")) - 1
    return partition * _PARTITION + position - int(starts[partition])


def _first_kind(source: Source) -> dict[Any, Any]:
    return {source.names[0]: source.kind(source.names[0])}


def _length(table: Table) -> Counter[int]:
    return Counter({table.partition: len(table)})


def _starts(lengths: Counter[int]) -> Array:
    return offsets_of([lengths[partition] for partition in range(max(lengths) + 1)])


class _Drawn(NamedTuple):
    """The rows of lowest priority so far."""

    places: Array
    priority: Array
    labels: Array
    weights: Array
    cells: Any  # an Arrow table, or None if the source is in memory and can be read at the end
    lengths: Counter[int]
    total: int

    def take(self, rows: Array) -> "_Drawn":
        cells = None if self.cells is None else self.cells.take(rows)
        arrays = self.places[rows], self.priority[rows], self.labels[rows], self.weights[rows]
        return _Drawn(*arrays, cells, self.lengths, self.total)


def _labelled(pick: Callable[..., _Drawn], rows: Labelled) -> _Drawn:
    labels = np.array([*rows.classes.tolist(), None], object)
    return pick(rows.table, labels[np.where(rows.weights > 0, rows.labels, -1)], rows.weights)


def _bare(pick: Callable[..., _Drawn], table: Table) -> _Drawn:
    return pick(table, np.full(len(table), None), np.ones(len(table)))


def _pick(
    size: int, wanted: int, columns: Names | None, table: Table, labels: Array, weights: Array
) -> _Drawn:
    places = positions_of(table)
    priority = np.where(places == wanted, -1, np.where(weights > 0, priorities(places), np.inf))
    kept = _lowest(priority, size)
    drawn = _Drawn(places, priority, labels, weights, None, _length(table), int(np.count_nonzero(weights)))
    cells = None if columns is None else arrow_table(table.take(kept), Request(columns))
    return drawn.take(kept)._replace(cells=cells)


def _merge(size: int, left: _Drawn, right: _Drawn) -> _Drawn:
    places, priority, labels, weights = map(np.concatenate, zip(left[:4], right[:4], strict=True))
    tables = [left.cells, right.cells]
    cells = None if left.cells is None else pa.concat_tables(tables, promote_options="permissive")
    both = _Drawn(
        places, priority, labels, weights, cells, left.lengths + right.lengths, left.total + right.total
    )
    return both.take(_lowest(priority, size))


def _lowest(priority: Array, size: int) -> Array:
    kept = np.argpartition(priority, min(size, len(priority) - 1))[:size]
    return kept[priority[kept] < np.inf]
