"""Finding values so far from the rest that their squares would swallow the others' in a sum.

A summary keeps such values apart, since otherwise forgetting one would leave only rounding error behind.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from posteriori.runtime.jit import light_kernel
from posteriori.runtime.records import Array
from posteriori.summaries.summary import Summary

DROWNS = 1e5  # a sum of squares that grows this many times has lost five of its sixteen digits
MOST_WILD = 32  # more far values than this are the column's nature, such as a long tail
_FAR = 1000  # times the usual distance between a column's values
_GLANCED_ROWS = 8
_SAMPLED_ROWS = 33


class WithWildParts(Summary):
    """A summary whose arrays cover all its values, and which also holds any wild ones apart.

    ``parts`` is then the summary of all the ordinary values, followed by that of each wild value or group.
    """

    if TYPE_CHECKING:

        @property
        def parts(self) -> Sequence[Any]: ...

    @property
    def ordinary(self) -> Self:
        return self.parts[0] if self.parts else self

    @property
    def wild(self) -> Sequence[Self]:
        return self.parts[1:]

    def _and_parts(self, change: Callable[[Any], Self]) -> Self:
        """The same change, made to the whole and to each part."""
        changed: Any = change(self)
        return replace(changed, parts=list(map(change, self.parts))) if self.parts else changed

    def scaled(self, factor: float) -> Self:
        return self._and_parts(lambda summary: summary._scaled_alone(factor))

    def _scaled_alone(self, factor: float) -> Self:
        return super().scaled(factor)

    def among(self, positions: Array, class_count: int) -> Self:
        return self._and_parts(lambda summary: Summary.among(summary, positions, class_count))

    def without_classes(self, is_gone: Array) -> Self:
        return self._and_parts(lambda summary: Summary.without_classes(summary, is_gone))


def note_steps(values: Array, steps: Array) -> None:
    """Write a rough scale for each column to ``steps``, from the first rows alone. It is infinite if they are 0."""
    _note_steps(steps, values, min(len(values), _GLANCED_ROWS))


@light_kernel
def _note_steps(steps: Array, values: Array, row_count: int) -> None:
    """The second smallest of four steps from one value to the next, which neither luck nor a wild value sets."""
    for column in range(len(steps)):
        smallest = second = np.inf
        previous, count = 0.0, 0
        for row in range(row_count):
            value = np.float64(values[row, column])
            step = abs(value - previous)
            if step > 0:
                second = min(second, max(smallest, step))
                smallest = min(smallest, step)
                previous, count = value, count + 1
                if count == 4:
                    break
        steps[column] = second if count == 4 else smallest


def suspect_columns(variance: Array, steps: Array) -> Array:
    """The positions of the columns whose variance is far larger than their first rows suggest."""
    return (variance > DROWNS * steps * steps).nonzero()[0][:MOST_WILD]


def wild_rows(values: Array, weights: Array) -> Array:
    """The positions of one column's wild values, judged by a sample of its rows."""
    stride = max(1, len(values) // _SAMPLED_ROWS)
    sample = values[::stride]
    sample = sample[(weights[::stride] > 0) & ~np.isnan(sample)]
    if not len(sample):
        return np.zeros(0, np.intp)
    centre = sample[np.argsort(np.abs(sample))[(len(sample) - 1) // 2]]
    # The distance from 0 counts too, so that of two values, the larger can be told to be wild.
    distances = np.abs(np.append(sample, 0) - centre)
    distances = np.sort(distances[distances > 0])
    usual = distances[len(distances) // 4] if len(distances) else np.inf
    rows = np.flatnonzero(np.abs(values - centre) > _FAR * usual)
    rows = rows[weights[rows] > 0]
    return rows if len(rows) <= MOST_WILD else rows[:0]
