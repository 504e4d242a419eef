"""Noticing, while predicting, that much of a column is unseen or lies far outside the training range."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import numpy as np

from posteriori.data.parsing import columns as cells
from posteriori.data.sources.source import Source
from posteriori.data.sources.table import Table
from posteriori.encoding.cells import Unseen
from posteriori.engine.schema import Schema
from posteriori.engine.statistics import Statistics
from posteriori.runtime.errors import listing, warn
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Name, Names

Result = TypeVar("Result")

_FEWEST_ROWS = 20  # a share of fewer says little
_FEWEST_STRANGE = 10
_FEWEST_TRAINING_ROWS = 30
_LARGE_SHARE = 0.25  # more than a new category or a drifting mean brings, and less than a change of unit
_GLANCE = 200  # rows of each batch
_WIDE = 1000  # columns; with more, a glance at every batch would take longer than scoring it
_SMALL_BATCH = 2**14  # cells, which take less time to read than to choose among
_FRACTION_RATIO = 50  # half of 100, since new rows may reach somewhat higher than the old
_DECADE = 3653  # days; that new dates come after the old ones is nothing strange


class _FarValues(NamedTuple):
    """For each numeric column, estimated from a glance at one batch."""

    known: Array
    far: Array
    example: Array
    as_fractions: Array  # how many look like fractions where training had percentages


class Lookout:
    """What a model knows of the values that its columns should have."""

    def __init__(self, schema: Schema, statistics: Statistics, used: Names) -> None:
        self.training_rows = statistics.rows
        self.names: Names = ()
        if statistics.ranges is None or not schema.named or statistics.rows < _FEWEST_TRAINING_ROWS:
            return
        ranges = statistics.ranges.of_columns(used)
        varies = ranges.low < ranges.high
        self.names = tuple(name for name, is_watched in zip(used, varies, strict=True) if is_watched)
        self.low, self.high = ranges.low[varies], ranges.high[varies]
        self.is_date = np.array([schema.kinds.get(name) is Kind.DATE for name in self.names], bool)
        margin = np.maximum(self.high - self.low, _DECADE * self.is_date)
        self.far_below, self.far_above = self.low - margin, self.high + margin
        # A rate sent as a fraction, or an amount in thousands, is near its range but far from it in ratio.
        is_positive, is_negative = (self.low > 0) & ~self.is_date, (self.high < 0) & ~self.is_date
        self.far_below[is_positive] = np.maximum(self.far_below, self.low / 2)[is_positive]
        self.far_above[is_negative] = np.minimum(self.far_above, self.high / 2)[is_negative]
        # Percentages that start near 0 have room for their fractions inside their range.
        is_like_percentage = (self.low > -self.high) & (self.high > 10) & (self.high <= 120) & ~self.is_date
        self.largest_fraction = np.where(is_like_percentage, self.high / _FRACTION_RATIO, 0)

    @contextmanager
    def watching(
        self, source: Source, compute: Callable[[Table], Result]
    ) -> Iterator[Callable[[Table], Result]]:
        """``compute``, made to note what it meets. The warnings come at the end of the block."""
        if source.is_numeric and not (self.names and source.named):
            yield compute
            return
        unseen: list[Unseen] = []
        far: list[_FarValues] = []
        is_lazy = source.is_lazy

        def compute_and_note(batch: Table) -> Result:
            if is_lazy and batch.start:
                return compute(batch)
            notes = ([], []) if is_lazy else (unseen, far)
            result = compute(batch.noting_unseen(notes[0]))
            if self.names and (len(self.names) <= _WIDE or not batch.start):
                notes[1].append(self._far_values(batch))
            if is_lazy:  # the block will have ended long ago, so each partition speaks for itself
                self._warn(*notes)
            return result

        yield compute_and_note
        self._warn(unseen, far)

    def _far_values(self, batch: Table) -> _FarValues:
        is_small = len(batch) * len(self.names) <= _SMALL_BATCH
        row_count = _GLANCE if len(self.names) <= _WIDE else _FEWEST_ROWS
        glance = batch if is_small else batch.take(cells.spread_rows(len(batch), row_count))
        values = glance.gather(self.names)
        is_far = (values < self.far_below) | (values > self.far_above)
        scale = len(batch) / len(glance)
        example = values[is_far.argmax(axis=0), np.arange(len(self.names))]
        as_fractions = np.zeros(len(self.names))
        for position in np.flatnonzero(np.fmax.reduce(values, axis=0) < self.largest_fraction).tolist():
            column = values[:, position]
            if len(np.unique(column[column > 0])) >= _FEWEST_STRANGE:
                as_fractions[position] = np.count_nonzero(column > 0)
        known = (values == values).sum(axis=0)
        return _FarValues(scale * known, scale * is_far.sum(axis=0), example, scale * as_fractions)

    def _warn(self, unseen: list[Unseen], far: list[_FarValues]) -> None:
        if any(note.examples for note in unseen):
            self._warn_of_unseen(unseen)
        if any(note.far.any() or note.as_fractions.any() for note in far):
            self._warn_of_far_values(far)

    def _warn_of_unseen(self, notes: list[Unseen]) -> None:
        totals: dict[Name, Array] = {}
        examples: dict[Name, tuple[Unseen, int]] = {}
        for note in notes:
            for term, name in enumerate(note.levels.columns):
                totals[name] = totals.get(name, 0) + np.array(
                    [note.row_count, note.known[term], note.unseen[term]]
                )
                if term in note.examples:
                    examples.setdefault(name, (note, term))
        for name, (note, term) in examples.items():
            rows, known, unseen = totals[name]
            levels = note.levels.levels[term]
            # By Good and Turing (1953), the share of new values is about that of the values seen just once.
            most_expected = len(levels) / (self.training_rows * known / rows)
            if _is_large(unseen, known, _LARGE_SHARE + most_expected):
                warn(
                    f"{unseen / known:.0%} of the values of column {name!r} were not seen in training, so they add "
                    f"no evidence: {listing(note.examples[term], 3)}. The model knows {listing(levels, 4)}."
                )

    def _warn_of_far_values(self, notes: list[_FarValues]) -> None:
        known = np.sum([note.known for note in notes], axis=0)
        far = np.sum([note.far for note in notes], axis=0)
        as_fractions = np.sum([note.as_fractions for note in notes], axis=0)
        is_far = _is_large(far, known, _LARGE_SHARE)
        for position in np.flatnonzero(~is_far & _is_large(as_fractions, known, 3 * _LARGE_SHARE)).tolist():
            warn(
                f"The values of column {self.names[position]!r} are all under {self.largest_fraction[position]:.2g}, "
                f"where training had up to {self.high[position]:.6g}. If that was in percent, multiply them by 100."
            )
        for position in np.flatnonzero(is_far).tolist():
            example = next(note.example[position] for note in notes if note.far[position])
            shown = _date_text if self.is_date[position] else "{:.6g}".format
            warn(
                f"{far[position] / known[position]:.0%} of the values of column {self.names[position]!r}, such as "
                f"{shown(example)}, lie far outside its training range, {shown(self.low[position])} to "
                f"{shown(self.high[position])}. Check their unit, and how they are written."
            )


def _is_large(strange: Array, known: Array, share: float) -> Array:
    return (strange >= _FEWEST_STRANGE) & (known >= _FEWEST_ROWS) & (strange >= share * known)


def _date_text(days: float) -> str:
    return str(np.datetime64(int(np.clip(days, -1e9, 1e9)), "D"))
