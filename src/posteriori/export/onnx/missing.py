"""The loops over the missing dimensions of a point. See ``Writer`` for what they compute."""

from functools import partial

import numpy as np

from posteriori.export.onnx.graph import Input, Tensor
from posteriori.runtime.records import Array


def marginal_correction(precision: Array, point: Tensor, left: Tensor, right: Input, classes: int) -> Tensor:
    graph = point.graph
    is_missing = point.apply("IsNaN")
    missing_counts = is_missing.astype(np.float64).sum()
    incomplete_rows = missing_counts.astype(bool).nonzero()
    matrices = graph.tensor(precision)

    def pulls(side: Tensor) -> Tensor:
        """``precision @ side``, of shape (incomplete rows, classes, dimensions)."""
        return matrices.apply("MatMul", side.take(incomplete_rows, axis=2)).transpose(2, 0, 1)

    by_row = [
        is_missing.take(incomplete_rows, axis=1).transpose(),
        pulls(left),
        pulls(graph.apply("Expand", right, left.apply("Shape"))),
    ]
    corrections = graph.for_each(partial(_eliminate, matrices, classes=classes), by_row, np.float64, classes)
    zeros = missing_counts.with_axis(1) * np.zeros(classes)
    return zeros.apply("ScatterND", incomplete_rows.with_axis(1), corrections).transpose()


def _eliminate(precision: Tensor, is_missing: Tensor, left: Tensor, right: Tensor, *, classes: int) -> Tensor:
    """One row's corrections, by Gaussian elimination in the missing dimensions' block of the precision."""
    missing = is_missing.nonzero()

    def eliminate_one(
        turn: Tensor, block: Tensor, left: Tensor, right: Tensor, total: Tensor
    ) -> list[Tensor]:
        place = turn.reshape(1)
        pivot_row = block.take(turn, axis=1)
        pivot = pivot_row.take(place, axis=1)
        factors = pivot_row / pivot
        left_pull, right_pull = left.take(place, axis=1), right.take(place, axis=1)
        return [
            block - factors.with_axis(2) * pivot_row.with_axis(1),
            left - factors * left_pull,
            right - factors * right_pull,
            total - left_pull * (right_pull / pivot) - pivot.apply("Log") / 2.0,
        ]

    block = precision.take(missing, axis=1).take(missing, axis=2)
    start: list[Input] = [
        block,
        left.take(missing, axis=1),
        right.take(missing, axis=1),
        np.zeros((classes, 1)),
    ]
    *_, total = precision.graph.repeat(missing.size(), eliminate_one, start)
    return total.reshape(classes)


def filled_in(point: Tensor, slopes: Array, sweeps: int) -> Tensor:
    """All rows go through the dimensions that any of them lacks, and each keeps the numbers that it has."""
    graph = point.graph
    is_missing = point.apply("IsNaN")
    dimensions = is_missing.astype(np.float64).sum(axis=1).astype(bool).nonzero()

    def regress_one(turn: Tensor, point: Tensor) -> list[Tensor]:
        dimension = dimensions.take(turn.apply("Mod", dimensions.size())).reshape(1)
        predicted = dimension.positions_in(slopes).apply("MatMul", point)
        updated = is_missing.take(dimension).choose(predicted, point.take(dimension))
        return [point.apply("ScatterND", dimension.reshape(1, 1), updated)]

    (filled,) = graph.repeat(dimensions.size() * sweeps, regress_one, [is_missing.choose(0.0, point)])
    return filled
