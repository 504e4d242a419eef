"""The table that ``posteriori predict`` writes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast

import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.files import Files
from posteriori.data.formula import column_named
from posteriori.data.sources.files import FileSource
from posteriori.data.sources.table import Table
from posteriori.engine.fitted import FittedModel
from posteriori.engine.scorer import result_names
from posteriori.estimators.augmenting import refuse_taken_names
from posteriori.runtime.kinds import Kind
from posteriori.scorecard.card import POINTS, card_of


def predicted_batches(
    model: FittedModel,
    files: Files | FileSource,
    keep: Sequence[str],
    reasons: int,
    *,
    toward: str | None,
    typed: bool,
) -> Iterator[pa.Table]:
    """The kept columns, the predictions and the strongest reasons, a batch at a time. There is always one.

    Kept cells stay as they were written, except that with ``typed`` plain numbers become numbers.
    """
    source = cast(FileSource, model.open(files))
    kept = tuple(dict.fromkeys(column_named(name, source.names, "a kept column") for name in keep))
    card = card_of(model)
    added = result_names(model.classes) + ([POINTS] if card else [])
    added += [f"reason_{rank}" for rank in range(1, reasons + 1)]
    refuse_taken_names(added, kept)
    names = [*kept, *added]
    kept_as_numbers = {name for name in kept if typed and source.kind(name) is Kind.NUMBER}
    labels = pa.array(model.classes.tolist())
    scorer = model.scorer

    def predicted(batch: Table) -> pa.Table:
        columns = [
            _as_numbers(column) if name in kept_as_numbers else column
            for name, column in zip(kept, batch.kept.columns, strict=True)
        ]
        proba = scorer.proba(batch)
        columns.append(labels.take(model.decision.choose(proba)))
        columns.extend(proba.T.copy())
        if card:
            columns.append(card.total(batch))
        if reasons:
            columns.extend(_reason_columns(model, batch, reasons, toward))
        return pa.table(columns, names)

    request = replace(model.request, kept=kept)
    if reasons:
        # Reasons take a score for each term, so a batch must have fewer rows to take the same room.
        request = replace(request, scores=request.scores * (1 + scorer.term_count // 4))
    with model.lookout.watching(source, predicted) as compute:
        batches = source.map(compute, request)
        no_rows = pa.table([[]] * len(names), names)
        yield next(batches, no_rows)
        yield from batches


def _as_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_string(column.type):
        with suppress(pa.ArrowInvalid):
            return pc.if_else(pc.equal(column, ""), None, column).cast(pa.float64())
    return column


def _reason_columns(model: FittedModel, batch: Table, count: int, toward: str | None) -> Iterator[pa.Array]:
    """A column of every row's first reason, one of its second, and so on."""
    from posteriori.inspection.explanation.explanation import Explanation

    by_row = Explanation(model, batch).reasons(count, toward)
    for rank in range(count):
        yield pa.array([reasons[rank] if rank < len(reasons) else None for reasons in by_row], pa.string())
