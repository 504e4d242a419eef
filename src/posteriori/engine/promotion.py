"""Taking a column for free text after all, when its first few values had passed for categories."""

from dataclasses import replace
from typing import Any

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.data.parsing import inference
from posteriori.data.sources.frame import from_columns
from posteriori.engine.schema import Schema
from posteriori.engine.statistics import Statistics
from posteriori.families.family import Block
from posteriori.families.text import Text
from posteriori.runtime.records import Name
from posteriori.summaries.cell_counts import CellCounts


def promote_to_text(schema: Schema, statistics: Statistics) -> tuple[Schema, Statistics]:
    undecided = []
    for name in schema.undecided:
        at = next((at for at, block in enumerate(statistics.blocks) if name in block.columns), None)
        counts: Any = None if at is None else statistics.summaries[at]
        if at is None or not isinstance(counts, CellCounts):
            continue
        levels = counts.cells.labels(counts.columns.index(name))
        if len(levels) > inference.MANY_VALUES and inference.are_sentences(levels):
            statistics = _as_text(statistics, at, name)
        elif len(levels) <= 2 * inference.MANY_VALUES:
            undecided.append(name)
    return replace(schema, undecided=tuple(undecided)), statistics


def _as_text(statistics: Statistics, at: int, name: Name) -> Statistics:
    """The counts of a column's categories hold all that is needed to count its words."""
    summary: Any = statistics.summaries[at]
    own = summary.of_columns([name])
    counts = own.counts[:, own.cells.span(0)]
    labels, levels = counts.nonzero()
    texts = from_columns({name: np.array(own.cells.labels(0), object)[levels]})
    rows = LabelledBatch(
        texts, statistics.classes, labels.astype(np.int32), counts[labels, levels], statistics.class_weight
    )
    parts = [*zip(statistics.blocks, statistics.summaries, strict=True)]
    block, _ = parts.pop(at)
    if others := tuple(column for column in summary.columns if column != name):
        parts.insert(at, (block._replace(columns=others), summary.of_columns(others)))
    parts.append((text := Block(Text(), (name,)), text.family.summarise(rows, text)))
    return replace(statistics, blocks=[own for own, _ in parts], summaries=[own for _, own in parts])
