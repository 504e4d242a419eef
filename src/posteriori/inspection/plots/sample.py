"""The rows that a plot shows: a bounded random sample of any data, and the row that is to be marked."""

from collections import Counter
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from posteriori.data.dataset import Dataset
from posteriori.data.labels import LabelledBatch
from posteriori.data.parsing.intake import as_array
from posteriori.data.sampling import PARTITION, Drawn, Sampler, positions_of
from posteriori.data.sources.opening import is_dask, open_source
from posteriori.data.sources.source import Request, Source
from posteriori.data.sources.table import Table
from posteriori.data.training import TrainingData
from posteriori.engine.fitted import FittedModel
from posteriori.runtime.errors import DataError, ParameterError
from posteriori.runtime.records import Array, Names, offsets_of
from posteriori.runtime.threads import thread_limit

MOST_ROWS = 20_000  # more would not change a histogram that anyone could see
_MOST_CELLS = 2**23  # 64 MB of numbers, which bounds the sample of a wide table
_FEWEST_ROWS = 500  # however wide it is
_SEED = 1
_NO_LABEL = np.array([None])

Data = tuple[Any, Any, Any]  # X, y and sample_weight


@dataclass(frozen=True)
class ShownRows:
    """Rows that have weight, in the order of the data. A rare class has more than its share of them."""

    table: Table
    features: Names
    labels: Array | None
    truth: Array  # a position among the model's classes, or -1
    weights: Array
    names: pd.Index  # index labels, or positions
    priority: Array
    size: int  # so many rows of lowest priority are a fair sample
    total: int  # the rows that it was drawn from
    marked: "ShownRows | None" = None  # of one row

    def by_class(self) -> list[tuple[int, Array]]:
        """Each class that occurs, with its rows. Rows of no known class come under -1."""
        return [(label, np.flatnonzero(self.truth == label)) for label in np.unique(self.truth).tolist()]

    def training(self, is_chosen: Array) -> TrainingData:
        """The chosen rows, to fit on."""
        assert self.labels is not None
        side_arrays = {"labels": as_array(self.labels.tolist()), "weights": self.weights * is_chosen}
        return TrainingData(self.table, self.features, side_arrays=side_arrays)

    def may_be_training_of(self, model: FittedModel) -> bool:
        """Whether it was drawn from as many labelled rows as the model learnt from."""
        return self.labels is not None and self.total == model.statistics.rows

    def fair(self, most: int = MOST_ROWS) -> Array:
        """Whether each row is among at most so many, for which all rows of the data had the same chance."""
        return self.priority <= np.sort(self.priority)[: min(most, self.size)][-1]


def rows_of(model: FittedModel, data: Data) -> TrainingData | Source:
    """The data with its labels, or as a bare source if it has none."""
    X, y, weight = data
    schema = model.schema
    if y is None and not isinstance(X, Dataset):
        X = open_source(X, documents=schema.documents)
        if (X.target if schema.target is None else schema.target) not in X.names:
            return model.open(X)
    return model.open_labelled(X, y, weight)


def index_of(data: Data) -> Any:
    X = data[0].source if isinstance(data[0], Dataset) else data[0]
    return getattr(X, "index", None) if isinstance(X, pd.DataFrame | pd.Series) or is_dask(X) else None


def position_of(row: Any, index: Any, count: int) -> int:
    """A whole number is a position, if there is such a position. Anything else is an index label."""
    if isinstance(row, Integral) and -count <= int(row) < count:
        return int(row) % count
    found = np.empty(0) if index is None else np.flatnonzero(np.asarray(index.isin([row])))
    if not len(found):
        raise ParameterError(f"There is no row {row!r}. Give a position, counted from 0, or an index label.")
    return int(found[0])


def draw_sample(
    model: FittedModel, rows: TrainingData | Source, index: Any = None, row: Any = None, most: int = MOST_ROWS
) -> ShownRows:
    """It takes one pass. To find a row in a source that is not in memory takes another."""
    readable = nullcontext(rows) if row is None else rows.repeatable()
    with thread_limit(model.settings.n_jobs), readable as opened:
        return _draw(model, opened, index, row, most)


def _draw(model: FittedModel, rows: TrainingData | Source, index: Any, row: Any, most: int) -> ShownRows:
    source = rows.source if isinstance(rows, TrainingData) else rows
    request = _request(model, source)
    features = request.columns
    width = source.cells_per_row(len(features)) if isinstance(source, Table) else len(features)
    size = min(most, max(_FEWEST_ROWS, _MOST_CELLS // width))
    sampler = Sampler.of(source, features, size, _SEED)
    wanted = -1 if row is None else _locate(source, row, index)
    seen = rows.map_reduce(partial(_look, sampler, wanted), partial(_merge, sampler), request)
    if not seen.drawn.total:
        raise DataError("There is nothing to show: no row has both a label and a weight above zero.")

    def sample_of(drawn: Drawn) -> ShownRows:
        partition, offset = np.divmod(drawn.places, PARTITION)
        positions = _starts(seen.lengths)[partition] + offset
        return ShownRows(
            table=drawn.rows(source, request).table,
            features=features,
            labels=None if drawn.classes[0] is None else drawn.classes[drawn.labels],
            truth=np.array([model.class_positions.get(label, -1) for label in drawn.classes.tolist()])[
                drawn.labels
            ],
            weights=drawn.weights,
            names=index[positions] if isinstance(index, pd.Index) else pd.Index(positions),
            priority=drawn.priority,
            size=sampler.size,
            total=drawn.total,
        )

    return replace(sample_of(seen.drawn), marked=None if row is None else sample_of(seen.marked))


def _request(model: FittedModel, source: Source) -> Request:
    """All the predictors that the data has, since another fit may use some that this one leaves out."""
    schema, present = model.schema, set(source.names)
    features = (
        schema.names if present >= set(schema.names) else [name for name in schema.names if name in present]
    )
    kinds = {name: source.kind(name) for name in schema.left_out if name in features}
    return Request(features, kinds | dict(schema.kinds))


def _locate(source: Source, row: Any, index: Any) -> int:
    """The row as ``positions_of`` numbers it, which in a cluster is by partition."""
    if isinstance(source, Table):
        return position_of(row, index, len(source))
    first = source.names[0]
    starts = _starts(
        source.map_reduce(_length, Counter.__add__, Request([first], {first: source.kind(first)}))
    )
    position = position_of(row, index, int(starts[-1]))
    partition = int(np.searchsorted(starts, position, "right")) - 1
    return partition * PARTITION + position - int(starts[partition])


def _length(table: Table) -> Counter[int]:
    return Counter({table.partition: len(table)})


def _starts(lengths: Counter[int]) -> Array:
    return offsets_of([lengths[partition] for partition in range(max(lengths) + 1)])


class _Sampled(NamedTuple):
    drawn: Drawn
    marked: Drawn
    lengths: Counter[int]  # of the partitions


def _look(sampler: Sampler, wanted: int, batch: LabelledBatch | Table) -> _Sampled:
    rows = batch if isinstance(batch, LabelledBatch) else _unlabelled(batch)
    is_wanted = positions_of(rows.table) == wanted
    marked = rows if rows.weights[is_wanted].any() else _unlabelled(rows.table)
    marked = marked._replace(weights=is_wanted.astype(float))
    return _Sampled(sampler.draw(rows), sampler.draw(marked), _length(rows.table))


def _unlabelled(table: Table) -> LabelledBatch:
    count = len(table)
    return LabelledBatch(table, _NO_LABEL, np.zeros(count, np.int32), np.ones(count), np.array([count]))


def _merge(sampler: Sampler, left: _Sampled, right: _Sampled) -> _Sampled:
    drawn, marked = sampler.merge(left.drawn, right.drawn), sampler.merge(left.marked, right.marked)
    return _Sampled(drawn, marked, left.lengths + right.lengths)
