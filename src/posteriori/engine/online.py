"""Learning, forgetting and predicting one row at a time, at a cost that does not grow with the model.

Summaries are immutable, so a merge copies them, and a prediction after it estimates everything afresh. Here they
change in place instead, and each family estimates only what a row touches. This is only ever a shortcut:
whatever is unusual about a row or a model is left to the general path.
"""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.table import Table
from posteriori.engine.estimate import baseline_of, class_context
from posteriori.engine.fitted import FittedModel
from posteriori.engine.scorer import Scorer
from posteriori.evidence.shape import Evidence
from posteriori.families.context import Classes
from posteriori.families.family import Block
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array
from posteriori.summaries.ranges import Ranges
from posteriori.summaries.running import RunningSummary
from posteriori.summaries.summary import Summary

_MOST_ROWS = 8  # a larger update is quicker as a batch
_IN_MEMORY = (dict, list, np.ndarray, pd.DataFrame, pd.Series, sparse.sparray, sparse.spmatrix)
_LABEL_TYPES = (str, int, float, np.generic)
_SAFE_SHARE = 1e-3  # a class that would keep less than this share of its weight may be about to go


class OnlineLearner:
    """The rows that a model has learnt or forgotten one by one, on top of ``first_model``."""

    def __init__(self, model: FittedModel) -> None:
        statistics = model.statistics
        self.first_model = model
        self.notes: list[str] = []  # from the latest prediction
        self._positions = model.class_positions
        self._class_weight: list[float] = statistics.class_weight.tolist()
        self._row_count = statistics.rows
        self._summaries = [
            _running(block, summary, model.classes) for block, summary in statistics.by_block()
        ]
        self._takes_several_rows = not any(isinstance(summary, _Merging) for summary in self._summaries)
        self._takes_cells = _needs_no_parsing(model)
        self._lock = threading.Lock()
        self._settled: FittedModel | None = model
        self._evidence: dict[int, list[Evidence]] = {}  # of the blocks estimated whole since the last change
        self._scorer: Scorer | None = None  # kept until then too, if all the blocks were

    @staticmethod
    def suits(model: FittedModel) -> bool:
        """Whether the model's plan is final, and some of it can change in place."""
        if model.schema.empty_columns or model.settings.tunes_threshold:
            return False
        blocks = model.statistics.blocks
        merged_columns = {name for block in blocks if not _runs_in_place(block) for name in block.columns}
        return any(map(_runs_in_place, blocks)) and merged_columns.isdisjoint(model.schema.undecided)

    # Learning

    def update_cells(self, cells: dict[Any, Any], y: Any, weight: float) -> bool:
        """The quickest way, for one row as a dict. Returns False, with nothing changed, if it needs a table."""
        if type(y) is list and len(y) == 1:
            label = y[0]
        else:
            label = cells.get(self.first_model.schema.target) if y is None else None
        position = self._positions.get(label) if isinstance(label, _LABEL_TYPES) else None
        if (
            position is None
            or not self._takes_cells
            or (weight < 0 and not self._can_spare(position, weight))
        ):
            return False
        with self._lock:
            readings = []
            for summary in self._summaries[:-1]:
                reading = summary.read_cells(cells, position, weight)
                if reading is None:
                    return False
                readings.append(reading)
            # Nothing can fail after the last summary, so it may read and add in one step.
            if not self._summaries[-1].add_cells(cells, position, weight):
                return False
            self._add(readings, position, weight)
        return True

    def update(self, table: Table, labels: Sequence[Any], weights: Sequence[float]) -> bool:
        """Take all the rows, or none and return False. A negative weight forgets its row."""
        positions = [self._positions[label] for label in labels]
        if weights[0] < 0 and (len(labels) > 1 or not self._can_spare(positions[0], weights[0])):
            return False  # whether a row can go depends on those that went before it
        if len(labels) > 1 and not self._takes_several_rows:
            return False
        with self._lock:
            rows = []
            for index, (position, weight) in enumerate(zip(positions, weights, strict=True)):
                row = table.slice(index, index + 1)
                readings = [summary.read(row, position, weight) for summary in self._summaries]
                if any(reading is None for reading in readings):
                    return False
                rows.append((readings, position, weight))
            for readings, position, weight in rows:
                self._add(readings, position, weight)
        return True

    def _can_spare(self, position: int, weight: float) -> bool:
        return self._class_weight[position] + weight > _SAFE_SHARE * self._class_weight[position]

    def _add(self, readings: list[Any], position: int, weight: float) -> None:
        if readings:
            for summary, reading in zip(self._summaries, readings, strict=False):
                summary.add(reading, position, weight)
        self._class_weight[position] += weight
        self._row_count += 1 if weight > 0 else -1
        self._settled = self._scorer = None
        if self._evidence:
            self._evidence = {}

    # Predicting

    def scorer_of(self, row: Table) -> Scorer | None:
        """A scorer that is good for this table of one row alone. None if the whole model should be used."""
        if self._settled is not None or row.row_count != 1 or len(self._class_weight) < 2:
            return None
        with self._lock:
            return self._scorer or self._new_scorer(row)

    def _new_scorer(self, row: Table) -> Scorer:
        model = self.first_model
        settings, blocks = model.settings, model.statistics.blocks
        classes = class_context(
            model.classes, np.array(self._class_weight), settings, model.version_1_variances
        )
        baseline = baseline_of(blocks, classes, settings)
        evidence: list[Evidence] = []
        suits_any_row = True
        for index, summary in enumerate(self._summaries):
            # A cap applies to each column, so it needs more than a block's sum.
            is_summed = settings.max_evidence is None and not isinstance(summary, _Merging)
            of_row = blocks[index].family.row_evidence(summary, row, classes) if is_summed else None
            if of_row is None:
                evidence += self._whole_evidence(index, classes)
            else:
                baseline += of_row
                suits_any_row = False
        self.notes = classes.notes
        scorer = Scorer(model.classes, baseline, evidence, settings.max_evidence, settings.min_probability)
        self._scorer = scorer if suits_any_row else None
        return scorer

    def _whole_evidence(self, index: int, classes: Classes) -> list[Evidence]:
        if index not in self._evidence:
            family = self.first_model.statistics.blocks[index].family
            self._evidence[index] = family.evidence(self._summaries[index].frozen(), classes)
        return self._evidence[index]

    def settled(self) -> FittedModel:
        """The model of all the rows so far, which takes time in proportion to its size."""
        with self._lock:
            if self._settled is None:
                ranges = self.first_model.statistics.ranges
                for summary in self._summaries:
                    ranges = ranges and summary.updated(ranges)
                statistics = replace(
                    self.first_model.statistics,
                    class_weight=np.array(self._class_weight),
                    rows=max(1, self._row_count),
                    summaries=[summary.frozen() for summary in self._summaries],
                    ranges=ranges,
                )
                self._settled = replace(self.first_model, statistics=statistics)
            return self._settled


def _runs_in_place(block: Block) -> bool:
    """A user's subclass may summarise or estimate in a way of its own, which its parent's shortcut would miss."""
    return block.family.runs_in_place and type(block.family).__module__.startswith("posteriori.")


def _running(block: Block, summary: Summary, classes: Array) -> RunningSummary:
    return block.family.running(summary) if _runs_in_place(block) else _Merging(block, summary, classes)


def _needs_no_parsing(model: FittedModel) -> bool:
    """Whether a dict's plain numbers and known categories mean just what they say."""
    schema = model.schema
    has_marks = bool(schema.conventions.missing)
    return schema.named and schema.weight is None and not has_marks and Kind.DATE not in schema.kinds.values()


class _Merging(RunningSummary):
    """Any other summary, which takes a row by an ordinary merge. The blocks beside it still save their time."""

    def __init__(self, block: Block, summary: Summary, classes: Array) -> None:
        self.block = block
        self.summary = summary
        self.classes = classes
        self.learnt = self.forgotten = Ranges((), np.zeros(0), np.zeros(0))

    def read(self, row: Table, label: int, weight: float) -> tuple[Summary, Ranges]:
        class_weight = np.zeros(len(self.classes))
        class_weight[label] = abs(weight)
        rows = LabelledBatch(
            row, self.classes, np.array([label], np.int32), class_weight[[label]], class_weight
        )
        of_row = self.block.family.summarise(rows, self.block)
        summary = self.summary.merge(of_row) if weight > 0 else self.summary.subtract(of_row)
        return summary, Ranges.of(rows, summary.numbers)

    def add(self, reading: tuple[Summary, Ranges], label: int, weight: float) -> None:
        self.summary, of_row = reading
        if weight > 0:
            self.learnt = self.learnt.merge(of_row)
        else:
            self.forgotten = self.forgotten.merge(of_row)

    def updated(self, ranges: Ranges) -> Ranges:
        return ranges.merge(self.learnt).subtract(self.forgotten)

    def frozen(self) -> Summary:
        return self.summary


def few_rows(
    model: FittedModel, X: Any, y: Any, sample_weight: Any, classes: Any = None
) -> tuple[Table, list[Any], list[float]] | None:
    """The rows, labels and weights of a call that brings a few rows of known classes, or None for any other."""
    schema = model.schema
    if not isinstance(X, _IN_MEMORY) or schema.weight is not None:
        return None
    names_target = schema.named and (y is None or (isinstance(y, str) and y == schema.target))
    labels = _few([X.get(schema.target)] if names_target and isinstance(X, Mapping) else y)
    weights = [1.0] * len(labels) if sample_weight is None else _few(sample_weight)
    if not labels or len(weights) != len(labels) or not _are_known(labels, model):
        return None
    if classes is not None and not _are_known(classes, model):
        return None
    if sample_weight is not None and not all(
        isinstance(one, int | float) and 0 < one < inf for one in weights
    ):
        return None
    table = model.open(X)
    if not isinstance(table, Table) or table.row_count != len(labels):
        return None
    return table, labels, list(map(float, weights))


def _are_known(labels: Any, model: FittedModel) -> bool:
    labels = labels.tolist() if isinstance(labels, np.ndarray) else labels
    if not isinstance(labels, list | tuple):
        return False
    return all(isinstance(label, _LABEL_TYPES) and label in model.class_positions for label in labels)


def _few(values: Any) -> list[Any]:
    """The values of a short sequence, or none of any other."""
    if isinstance(values, list | tuple):
        return list(values) if len(values) <= _MOST_ROWS else []
    is_array = isinstance(values, np.ndarray | pd.Series) and values.ndim == 1
    return values.tolist() if is_array and len(values) <= _MOST_ROWS else []
