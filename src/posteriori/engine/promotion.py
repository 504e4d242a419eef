"""Thinking again about strings that passed for categories in their first few rows: text, or an identifier?"""

from dataclasses import replace

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.data.parsing import prose
from posteriori.data.sources.frame import from_columns
from posteriori.encoding.cells import Levels
from posteriori.engine import identifiers
from posteriori.engine.schema import Schema
from posteriori.engine.statistics import Statistics
from posteriori.families.categorical import Categorical
from posteriori.families.family import Block
from posteriori.families.text import Text
from posteriori.runtime.records import Name
from posteriori.summaries.cell_counts import CellCounts


def reconsider(schema: Schema, statistics: Statistics) -> tuple[Schema, Statistics]:
    """Judge each undecided column by all its rows so far."""
    if not schema.undecided:
        return schema, statistics
    undecided, left_out = [], dict(schema.left_out)
    for name in schema.undecided:
        counts = _counts_of(statistics, name)
        if counts is None:
            continue
        levels = counts.cells.labels(0)
        row_count = float(counts.counts[:, counts.cells.span(0)].sum())
        if len(levels) > prose.MANY_VALUES and prose.is_text(row_count, levels):
            statistics = _with_text(without_column(statistics, name), counts)
        elif reason := identifiers.reason_for_strings(row_count, len(levels), more_to_come=True):
            statistics = without_column(statistics, name)
            left_out[name] = reason
            identifiers.warn_of_leaving_out(name, reason, Categorical())
        elif len(levels) <= 2 * prose.MANY_VALUES or identifiers.is_nearly_unique(row_count, len(levels)):
            undecided.append(name)
    return replace(schema, undecided=tuple(undecided), left_out=left_out), statistics


def _counts_of(statistics: Statistics, name: Name) -> CellCounts | None:
    for block, summary in statistics.by_block():
        if isinstance(summary, CellCounts) and name in block.columns:
            return summary.of_columns([name])
    return None


def without_column(statistics: Statistics, name: Name) -> Statistics:
    """With nothing left of one column of categories."""
    blocks, summaries = [], []
    for block, summary in statistics.by_block():
        if isinstance(summary, CellCounts) and isinstance(summary.cells, Levels) and name in block.columns:
            others = tuple(column for column in summary.columns if column != name)
            if not others:
                continue
            block, summary = block._replace(columns=others), summary.of_columns(others)
        blocks.append(block)
        summaries.append(summary)
    return replace(statistics, blocks=blocks, summaries=summaries)


def _with_text(statistics: Statistics, categories: CellCounts) -> Statistics:
    """The counts of a column's categories hold all that is needed to count its words."""
    (name,) = categories.columns
    counts = categories.counts[:, categories.cells.span(0)]
    labels, levels = counts.nonzero()
    texts = from_columns({name: np.array(categories.cells.labels(0), object)[levels]})
    weights = counts[labels, levels]
    rows = LabelledBatch(texts, statistics.classes, labels.astype(np.int32), weights, statistics.class_weight)
    block = Block(Text(), (name,))
    summary = block.family.summarise(rows, block)
    return replace(statistics, blocks=[*statistics.blocks, block], summaries=[*statistics.summaries, summary])
