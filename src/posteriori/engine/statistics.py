"""Everything that a model has learnt from its rows: the classes' weights and a summary of each block."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from posteriori.data.labels import LabelledBatch, unite_classes
from posteriori.data.sources.source import Request
from posteriori.data.training import TrainingData
from posteriori.engine.schema import Plan
from posteriori.families.family import Block
from posteriori.runtime.errors import DataError, listing, warn
from posteriori.runtime.records import Array, Name, Names, Record, union
from posteriori.summaries.ranges import Ranges, joined_ranges
from posteriori.summaries.summary import NotLearnt, Summary, remainder

_LEAST_WEIGHT = 1e-100  # decay stops here, far above where products of weights would underflow


class Statistics(Record):
    """The summaries of some rows. Those of two sets of rows merge, and those of a subset subtract."""

    classes: Array
    class_weight: Array
    rows: int
    unlabelled: int  # the rows that were left out for want of a label
    blocks: Sequence[Block]
    summaries: Sequence[Summary]
    ranges: Ranges | None = None  # unknown for rows that came from a version 1 file

    @classmethod
    def of(cls, rows: LabelledBatch, blocks: Sequence[Block]) -> "Statistics":
        if not rows.class_weight.any():
            return cls(rows.classes[:0], np.zeros(0), 0, rows.unlabelled, (), ())
        noted: list[Ranges] = []
        rows = rows._replace(noted_ranges=noted)
        summaries = [block.family.summarise(rows, block) for block in blocks]
        ranges = joined_ranges(rows, noted, [summary.numbers for summary in summaries if summary.numbers])
        row_count = int(np.count_nonzero(rows.weights))
        return cls(rows.classes, rows.class_weight, row_count, rows.unlabelled, blocks, summaries, ranges)

    @classmethod
    def empty(cls) -> "Statistics":
        return cls(np.zeros(0), np.zeros(0), 0, 0, (), ())

    def by_block(self) -> Iterator[tuple[Block, Summary]]:
        return zip(self.blocks, self.summaries, strict=True)

    def with_classes(self, classes: Array) -> "Statistics":
        """The same statistics among more classes."""
        united, positions, _ = unite_classes(self.classes, classes)
        return self._among(united, positions)

    def _among(self, classes: Array, positions: Array) -> "Statistics":
        if len(classes) == len(positions):
            return self
        weight = np.bincount(positions, self.class_weight, len(classes)).astype(np.float64)
        summaries = [summary.among(positions, len(classes)) for summary in self.summaries]
        return replace(self, classes=classes, class_weight=weight, summaries=summaries)

    def merge(self, other: "Statistics") -> "Statistics":
        classes, positions, other_positions = unite_classes(self.classes, other.classes)
        left, right = self._among(classes, positions), other._among(classes, other_positions)
        blocks, summaries = list(left.blocks), list(left.summaries)
        for block, summary in right.by_block():
            index = next((index for index, known in enumerate(blocks) if _joins(known, block)), None)
            if index is None:
                blocks.append(block)
                summaries.append(summary)
                continue
            summaries[index] = summaries[index].merge(summary)
            if block.columns != blocks[index].columns:
                blocks[index] = blocks[index]._replace(columns=union(blocks[index].columns, block.columns)[0])
        weight = left.class_weight + right.class_weight
        rows, unlabelled = left.rows + right.rows, left.unlabelled + right.unlabelled
        return Statistics(classes, weight, rows, unlabelled, blocks, summaries, self._ranges_with(other))

    def _ranges_with(self, other: "Statistics") -> Ranges | None:
        if not self.rows or not other.rows:
            return self.ranges if self.rows else other.ranges
        return self.ranges and other.ranges and self.ranges.merge(other.ranges)

    def subtract(self, other: "Statistics") -> "Statistics":
        """Without some rows that were summarised by the same blocks. A class that had only those goes too."""
        if not other.rows:
            return self
        classes, _, positions = unite_classes(self.classes, other.classes)
        if len(classes) > len(self.classes):
            unknown = set(other.classes.tolist()) - set(self.classes.tolist())
            raise NotLearnt(f"it has no class {listing(unknown)}")
        removed = other._among(self.classes, positions)
        weight = remainder(self.class_weight, removed.class_weight)
        if weight.min() < 0:
            raise NotLearnt(
                f"they outweigh all the rows of class {listing(self.classes[weight < 0].tolist())}"
            )
        if not weight.any():
            raise DataError(
                "These rows cannot be forgotten, since the model would have none left. Fit a new one."
            )
        summaries = [
            summary.subtract(gone) for summary, gone in zip(self.summaries, removed.summaries, strict=True)
        ]
        is_gone = (weight == 0) & (removed.class_weight > 0)
        if is_gone.any():
            summaries = [summary.without_classes(is_gone) for summary in summaries]
        return replace(
            self,
            classes=self.classes[~is_gone],
            class_weight=weight[~is_gone],
            rows=max(1, self.rows - removed.rows),
            unlabelled=max(0, self.unlabelled - removed.unlabelled),
            summaries=summaries,
            ranges=self.ranges and other.ranges and self.ranges.subtract(other.ranges),
        )

    def scaled(self, factor: float) -> "Statistics":
        """With the weight of every row multiplied by ``factor``."""
        factor = max(factor, min(1.0, _LEAST_WEIGHT / self.class_weight.sum()))
        summaries = [summary.scaled(factor) for summary in self.summaries]
        return replace(self, class_weight=self.class_weight * factor, summaries=summaries)

    def without(self, columns: Collection[Name]) -> "Statistics":
        """Drop the blocks that hold nothing but these columns."""
        kept = [
            (block, summary)
            for block, summary in self.by_block()
            if not block.columns or any(name not in columns for name in block.columns)
        ]
        blocks, summaries = [block for block, _ in kept], [summary for _, summary in kept]
        return replace(
            self, blocks=blocks, summaries=summaries, ranges=self.ranges and self.ranges.without(columns)
        )

    def check_compatible(self, other: "Statistics") -> None:
        """Raise if the two model a column in different ways."""
        if len(self.blocks) == len(other.blocks) == 1 and _joins(self.blocks[0], other.blocks[0]):
            return  # which spares a look at each of a wide matrix's columns
        index_of = {name: index for index, block in enumerate(self.blocks) for name in block.columns}
        for other_block in other.blocks:
            shared = {index_of[name]: name for name in other_block.columns if name in index_of}
            for index, name in shared.items():
                if not _joins(self.blocks[index], other_block):
                    raise DataError(
                        f"The models cannot be merged: column {name!r} has the family "
                        f"{self.blocks[index].family!r} in one and {other_block.family!r} in the other, "
                        "or other columns beside it. Fit both with the same settings."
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
    """The columns that the blocks read."""
    used = [block for block in blocks if len(block.family.unused(block.columns)) < len(block.columns)]
    if len(used) == 1:
        return used[0].columns
    return tuple(dict.fromkeys(name for block in used for name in block.columns))


def _joins(left: Block, right: Block) -> bool:
    """Whether two blocks are parts of one. Independent columns join whatever their neighbours."""
    if left is right:
        return True
    if left.family != right.family:
        return False
    is_independent = not (left.family.joint or left.family.one_column)
    return is_independent or left.columns == right.columns or set(left.columns) == set(right.columns)
