"""Weighing the characteristics against each other, since naive Bayes counts what they share twice."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.encoding.cells import Bins, Cells, Levels
from posteriori.runtime.errors import warn
from posteriori.runtime.records import Array, Name
from posteriori.runtime.threads import serial_blas
from posteriori.scorecard.characteristics import Characteristic
from posteriori.scorecard.regression import fit_weights
from posteriori.scorecard.terms import information_values, log_ratios

_MOST_WEIGHED = 200  # columns; no card has more, and the regression takes time for the square of their number
_SAME_ROWS = 0.9  # two special ranges that have this share of their rows in common record one fact


class RangedColumn(NamedTuple):
    """A characteristic, with what the sample says of it."""

    characteristic: Characteristic
    cuts: Any  # its edges, or its levels
    is_number: bool
    range_of_row: Array
    log_ratios: Array  # of each range
    information_value: float

    @classmethod
    def of(
        cls, sample: LabelledBatch, characteristic: Characteristic, cuts: Any, is_number: bool
    ) -> "RangedColumn":
        cells = _cells((characteristic.column,), [cuts], is_number)
        size = len(characteristic.ranges)
        range_of_cell = np.array(characteristic.range_of_cell, np.min_scalar_type(size))
        range_of_row = range_of_cell[cells.codes(sample.table)[:, 0]]
        counts = np.bincount(sample.labels * size + range_of_row, sample.weights, 2 * size).reshape(2, size)
        ratios = log_ratios(characteristic, counts)
        return cls(
            characteristic, cuts, is_number, range_of_row, ratios, information_values(counts, ratios).sum()
        )

    @property
    def name(self) -> Name:
        return self.characteristic.column


def cells_of(columns: Sequence[RangedColumn]) -> Cells:
    """The cells of some columns, which are all numbers or all categories."""
    names = tuple(column.name for column in columns)
    return _cells(names, [column.cuts for column in columns], columns[0].is_number)


def _cells(names: tuple[Name, ...], cuts: list[Any], are_numbers: bool) -> Cells:
    return Bins.of(names, cuts) if are_numbers else Levels(names, cuts)


def weigh(
    sample: LabelledBatch, columns: Sequence[RangedColumn], asked_for: Collection[Name]
) -> tuple[list[RangedColumn], float, dict[Name, str]]:
    """The columns that stay on the card with their weights, the offset, and why each other one is left out."""
    weights, offset = _range_weights(sample, columns)
    useful = {column.name for column in columns if np.any(weights.get(column.name, 0) * column.log_ratios)}
    if not useful:
        warn("No column tells the classes apart, so the scorecard gives every row the same points.")
        useful = {columns[0].name}  # a card needs a line to put them on
    kept, left_out = [], {}
    for column in columns:
        if column.name in useful or column.name in asked_for:
            of_ranges = weights.get(column.name, np.zeros(len(column.log_ratios)))
            kept.append(
                column._replace(characteristic=replace(column.characteristic, weights=of_ranges.tolist()))
            )
        else:
            left_out[column.name] = (
                f"it adds nothing to the card (its information value is {column.information_value:.3f})"
            )
    return kept, offset, left_out


def _range_weights(sample: LabelledBatch, columns: Sequence[RangedColumn]) -> tuple[dict[Name, Array], float]:
    """Regress on one term for each column, and one for each fact that several columns record."""
    strongest = sorted(columns, key=lambda column: -column.information_value)[:_MOST_WEIGHED]
    term_of_range = {
        column.name: np.full(len(column.log_ratios), term) for term, column in enumerate(strongest)
    }
    share_of_range = {column.name: np.ones(len(column.log_ratios)) for column in strongest}
    facts = _shared_facts(strongest)
    for term, fact in enumerate(facts, len(strongest)):
        for name, line in fact:
            term_of_range[name][line] = term
            share_of_range[name][line] = 1 / len(fact)

    evidence = np.zeros((len(strongest) + len(facts), len(sample.labels)))
    range_counts = np.ones(len(evidence))
    for term, column in enumerate(strongest):
        range_counts[term] = max(1, int(np.count_nonzero(column.log_ratios)))
        shared_ratios = share_of_range[column.name] * column.log_ratios
        for part_of in np.unique(term_of_range[column.name]):
            evidence[part_of] += (shared_ratios * (term_of_range[column.name] == part_of))[
                column.range_of_row
            ]
    with serial_blas():
        weights, offset = fit_weights(evidence, sample.labels, sample.weights, range_counts)
    # A column that is left with only its share of a fact need not be on the card, as the others can take that share.
    earning = [column for column, weight in zip(strongest, weights, strict=False) if weight > 0]
    if facts and 0 < len(earning) < len(strongest):
        return _range_weights(sample, earning)
    return {name: weights[terms] * share_of_range[name] for name, terms in term_of_range.items()}, offset


def _shared_facts(columns: Sequence[RangedColumn]) -> list[list[tuple[Name, int]]]:
    """Groups of special ranges, each given as its column and line, that hold the same rows.

    An applicant with no credit record has a code in every column from the bureau. That is one piece of evidence,
    and a weight for each column cannot undo its being counted twenty times.
    """
    special = [
        (column, line)
        for column in columns
        for line in column.characteristic.special
        if column.log_ratios[line]
    ]
    if len(special) < 2:
        return []
    members = np.array([column.range_of_row == line for column, line in special], np.float32)
    in_both = members @ members.T
    sizes = np.diag(in_both)
    first_twins = (in_both >= _SAME_ROWS * np.maximum.outer(sizes, sizes)).argmax(axis=1)
    groups = defaultdict(list)
    for (column, line), first_twin in zip(special, first_twins.tolist(), strict=True):
        groups[first_twin].append((column.name, line))
    return [group for group in groups.values() if len(group) > 1]
