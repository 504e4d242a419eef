"""Putting predictions beside the rows that they are for."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import narwhals as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.formula import column_named
from posteriori.data.sources.in_memory import arrow_table, library_of
from posteriori.data.sources.matrix import Matrix
from posteriori.data.sources.opening import is_dask, open_source
from posteriori.data.sources.source import Request
from posteriori.data.sources.sparse import SparseMatrix
from posteriori.data.sources.streams import FileSource
from posteriori.data.sources.table import Table
from posteriori.data.training import Dataset
from posteriori.engine.fitted import FittedModel
from posteriori.engine.scorer import result_names
from posteriori.inspection.explanation.explaining import Explainer
from posteriori.runtime.errors import DataError, listing
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Names


def result_columns(model: FittedModel, proba: Array) -> dict[str, Array]:
    labels = model.classes[model.decision.choose(proba)]
    return dict(zip(result_names(model.classes), [labels, *proba.T.copy()], strict=True))


def augmented(model: FittedModel, data: Any) -> Any:
    data = data.source if isinstance(data, Dataset) else data
    if is_dask(data):
        return _augmented_lazily(model, data)
    if library_of(data) == "polars" and hasattr(data, "collect"):
        return augmented(model, data.collect()).lazy()
    source = open_source(data, documents=model.schema.documents)
    _refuse_taken(result_names(model.classes), source.names if source.named else ())
    if not isinstance(source, Table):
        kinds = {name: source.kind(name) for name in source.names if name not in model.columns}
        table = arrow_table(source, Request(source.names, kinds | dict(model.schema.kinds)))
        return augmented(model, table if hasattr(data, "__arrow_c_stream__") else table.to_pandas())
    added = result_columns(model, model.score(source))
    if isinstance(data, Mapping):
        one_row = isinstance(source, Matrix)
        return {**data, **{name: values.tolist()[0] if one_row else values for name, values in added.items()}}
    if isinstance(data, pa.RecordBatch):
        return augmented(model, pa.Table.from_batches([data])).combine_chunks().to_batches()[0]
    frame = nw.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        own = {} if isinstance(source, SparseMatrix) else {name: source.column(name) for name in source.names}
        return pd.DataFrame(
            {name: np.asarray(values) for name, values in own.items()} | added,
            data.index if isinstance(data, pd.Series) else None,
        )
    if isinstance(data, pd.DataFrame):
        return pd.concat([data, pd.DataFrame(added, data.index)], axis=1)
    series = [
        nw.from_arrow(pa.table({name: values}), backend=frame.implementation)[name]
        for name, values in added.items()
    ]
    return frame.with_columns(*series).to_native()


def scored_batches(
    model: FittedModel, files: Any, keep: Sequence[str], reasons: int, numbers: bool = False
) -> Iterator[pa.Table]:
    """The kept columns of some files, the predictions and the strongest reasons, a batch at a time.

    Kept cells stay as they were written, except that with ``numbers`` plain numbers become numbers.
    """
    decision = model.decision
    source = cast(FileSource, model.open(files))
    kept = tuple(dict.fromkeys(column_named(name, source.names, "a kept column") for name in keep))
    added = [*result_names(model.classes), *(f"reason_{place + 1}" for place in range(reasons))]
    _refuse_taken(added, kept)
    names, labels, scorer = [*kept, *added], pa.array(model.classes.tolist()), model.scorer
    are_numbers = [numbers and source.kind(name) is Kind.NUMBER for name in kept]

    def score(batch: Table) -> pa.Table:
        proba = scorer.proba(batch)
        copied = map(_as_numbers, batch.kept.columns, are_numbers)
        columns = [*copied, labels.take(decision.choose(proba)), *proba.T.copy()]
        if reasons:
            columns += _by_place(Explainer(model, batch).explain(decision).reasons(reasons), reasons)
        return pa.table(columns, names)

    scores = model.request.scores * (1 + bool(reasons) * scorer.term_count // 4)
    batches = source.map(score, replace(model.request, scores=scores, kept=kept))
    yield next(batches, pa.table([[]] * len(names), names))
    yield from batches


def _as_numbers(column: pa.ChunkedArray, wanted: bool) -> pa.ChunkedArray:
    if wanted and pa.types.is_string(column.type):
        with suppress(pa.ArrowInvalid):
            return pc.if_else(pc.equal(column, ""), None, column).cast(pa.float64())
    return column


def _by_place(reasons: Sequence[Sequence[str]], count: int) -> list[pa.Array]:
    """A column of every row's first reason, one of its second, and so on."""
    return [
        pa.array([own[at] if at < len(own) else None for own in reasons], pa.string()) for at in range(count)
    ]


def _refuse_taken(added: Sequence[str], present: Names) -> None:
    if taken := [name for name in added if name in present]:
        raise DataError(f"The table already has a column {listing(taken)}. Rename or drop it first.")


def _augmented_lazily(model: FittedModel, data: Any) -> Any:
    frame = data if hasattr(data, "map_partitions") else data.rechunk({1: -1}).to_dask_dataframe()
    model.open(frame)  # a missing column is reported now, not when the result is computed
    meta = augmented(model, frame._meta).astype({"prediction": pd.Series(model.classes).dtype})
    return frame.map_partitions(lambda part: augmented(model, part), meta=meta)
