"""Everything that a model has learnt from its rows: the classes' weights and a summary of each block."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from posteriori.data.labels import LabelledBatch, unite_classes
from posteriori.data.sources.source import Request
from posteriori.data.training import TrainingData
from posteriori.engine.schema import Plan
from posteriori.families.family import Block
from posteriori.runtime.errors import DataError, warn
from posteriori.runtime.records import Array, Name, Names, Record, union
from posteriori.summaries.summary import Summary


class Statistics(Record):
    classes: Array
    class_weight: Array
    rows: int
    unlabelled: int
    blocks: Sequence[Block]
    summaries: Sequence[Summary]

    @classmethod
    def of(cls, rows: LabelledBatch, blocks: Sequence[Block]) -> "Statistics":
        if not rows.class_weight.any():
            return cls(rows.classes[:0], np.zeros(0), 0, rows.unlabelled, (), ())
        summaries = [block.family.summarise(rows, block) for block in blocks]
        return cls(
            rows.classes,
            rows.class_weight,
            int(np.count_nonzero(rows.weights)),
            rows.unlabelled,
            blocks,
            summaries,
        )

    @classmethod
    def empty(cls) -> "Statistics":
        return cls(np.zeros(0), np.zeros(0), 0, 0, (), ())

    def by_block(self) -> Iterator[tuple[Block, Summary]]:
        return zip(self.blocks, self.summaries, strict=True)

    def with_classes(self, classes: Array) -> "Statistics":
        """The same statistics among more classes."""
        united, own, _ = unite_classes(self.classes, classes)
        return self._among(united, own)

    def _among(self, classes: Array, positions: Array) -> "Statistics":
        if len(classes) == len(positions):
            return self
        weight = np.bincount(positions, self.class_weight, len(classes)).astype(np.float64)
        summaries = [summary.among(positions, len(classes)) for summary in self.summaries]
        return replace(self, classes=classes, class_weight=weight, summaries=summaries)

    def merge(self, other: "Statistics") -> "Statistics":
        classes, mine, theirs = unite_classes(self.classes, other.classes)
        left, right = self._among(classes, mine), other._among(classes, theirs)
        blocks, summaries = list(left.blocks), list(left.summaries)
        for block, summary in zip(right.blocks, right.summaries, strict=True):
            at = next((at for at, own in enumerate(blocks) if _joins(own, block)), None)
            if at is None:
                blocks.append(block)
                summaries.append(summary)
                continue
            summaries[at] = summaries[at].merge(summary)
            if block.columns != blocks[at].columns:
                blocks[at] = blocks[at]._replace(columns=union(blocks[at].columns, block.columns)[0])
        rows, unlabelled = left.rows + right.rows, left.unlabelled + right.unlabelled
        return Statistics(
            classes, left.class_weight + right.class_weight, rows, unlabelled, blocks, summaries
        )

    def without(self, columns: Collection[Name]) -> "Statistics":
        """Forget the blocks that hold nothing but these columns."""
        kept = [
            at
            for at, block in enumerate(self.blocks)
            if not block.columns or any(name not in columns for name in block.columns)
        ]
        return replace(
            self, blocks=[self.blocks[at] for at in kept], summaries=[self.summaries[at] for at in kept]
        )

    def check_compatible(self, other: "Statistics") -> None:
        """Raise if the two model a column in different ways."""
        if (
            len(self.blocks) == len(other.blocks)
            and all(map(_joins, self.blocks, other.blocks))
            and len(self.blocks) < 2
        ):
            return
        mine = {name: block for block in self.blocks for name in block.columns}
        for block in other.blocks:
            for own, name in {
                id(mine[name]): (mine[name], name) for name in block.columns if name in mine
            }.values():
                if not _joins(own, block):
                    raise DataError(
                        f"The models cannot be merged: column {name!r} has the family {own.family!r} in one and "
                        f"{block.family!r} in the other, or other columns beside it. Fit both with the same settings."
                    )


def summarise(training: TrainingData, plan: Plan) -> Statistics:
    """The statistics of all the rows, in one pass."""
    request = Request(used_columns(plan.blocks), plan.schema.kinds)
    statistics = training.map_reduce(partial(Statistics.of, blocks=plan.blocks), Statistics.merge, request)
    warn_of_unlabelled(statistics, training.target)
    return statistics


def warn_of_unlabelled(statistics: Statistics, target: Name | None) -> None:
    if statistics.unlabelled:
        warn(f"{statistics.unlabelled:,} row(s) have no label in column {target!r}, and are left out.")


def used_columns(blocks: Sequence[Block]) -> Names:
    if len(blocks) == 1:
        return blocks[0].columns
    return tuple(dict.fromkeys(name for block in blocks for name in block.columns))


def _joins(left: Block, right: Block) -> bool:
    """Whether two blocks are parts of one. Independent columns join whatever their neighbours."""
    family: Any = left.family
    if left is right or family != right.family:
        return left is right
    return (
        not (family.joint or family.one_column)
        or left.columns == right.columns
        or set(left.columns) == set(right.columns)
    )
