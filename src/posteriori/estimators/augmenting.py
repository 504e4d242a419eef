"""Putting predictions beside the rows that they are for, in a table of the kind that the user gave."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from posteriori.data.dataset import Dataset
from posteriori.data.sources.in_memory import arrow_table, library_of
from posteriori.data.sources.matrix import Matrix
from posteriori.data.sources.opening import is_dask, open_source
from posteriori.data.sources.source import Request, Source
from posteriori.data.sources.sparse import SparseMatrix
from posteriori.data.sources.table import Table
from posteriori.engine.fitted import FittedModel
from posteriori.engine.scorer import result_names
from posteriori.runtime.errors import DataError, listing
from posteriori.runtime.records import Array, Names


def augmented(model: FittedModel, data: Any) -> Any:
    """``data`` with the prediction and a probability for each class. Files and arrays come back as pandas."""
    if isinstance(data, Dataset):
        data = data.source
    if is_dask(data):
        return _augmented_lazily(model, data)
    if library_of(data) == "polars" and hasattr(data, "collect"):
        return augmented(model, data.collect()).lazy()
    if isinstance(data, pa.RecordBatch):
        table = augmented(model, pa.Table.from_batches([data]))
        return pa.record_batch([column.combine_chunks() for column in table.columns], schema=table.schema)

    source = open_source(data, documents=model.schema.documents)
    if source.named:
        refuse_taken_names(result_names(model.classes), source.names)
    if not isinstance(source, Table):
        table = _read_whole(model, source)
        return augmented(model, table if hasattr(data, "__arrow_c_stream__") else table.to_pandas())
    return _beside(data, source, _result_columns(model, source))


def refuse_taken_names(added: Sequence[str], present: Names) -> None:
    if taken := [name for name in added if name in present]:
        raise DataError(f"The table already has a column {listing(taken)}. Rename or drop it first.")


def _result_columns(model: FittedModel, rows: Table) -> dict[str, Array]:
    proba = model.score(rows)
    predictions = model.classes[model.decision.choose(proba)]
    by_class = proba.T.copy()  # so that each column is contiguous
    return dict(zip(result_names(model.classes), [predictions, *by_class], strict=True))


def _read_whole(model: FittedModel, source: Source) -> pa.Table:
    """Every column of files or a stream. Those that the model knows are read as it read them in training."""
    other_kinds = {name: source.kind(name) for name in source.names if name not in model.columns}
    return arrow_table(source, Request(source.names, other_kinds | dict(model.schema.kinds)))


def _beside(data: Any, rows: Table, results: dict[str, Array]) -> Any:
    """``data``, whose cells are ``rows``, with more columns."""
    import narwhals as nw

    if isinstance(data, Mapping):
        is_one_row = isinstance(rows, Matrix)
        added = {name: values.tolist()[0] if is_one_row else values for name, values in results.items()}
        return {**data, **added}
    if isinstance(data, pd.DataFrame):
        return pd.concat([data, pd.DataFrame(results, data.index)], axis=1)
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        columns = nw.from_arrow(pa.table(results), backend=frame.implementation)
        return frame.with_columns(*columns.iter_columns()).to_native()
    # A sparse matrix would not fit in memory as a frame, so only its results are returned.
    names = () if isinstance(rows, SparseMatrix) else rows.names
    cells = {name: np.asarray(rows.column(name)) for name in names}
    return pd.DataFrame(cells | results, data.index if isinstance(data, pd.Series) else None)


def _augmented_lazily(model: FittedModel, data: Any) -> Any:
    from dask.dataframe.utils import make_meta

    frame = data if hasattr(data, "map_partitions") else data.rechunk({1: -1}).to_dask_dataframe()
    model.open(frame)  # an absent column is reported now, not when the result is computed
    no_rows = augmented(model, make_meta(frame))
    label_type = pd.Series(model.classes).dtype
    return frame.map_partitions(partial(augmented, model), meta=no_rows.astype({"prediction": label_type}))
