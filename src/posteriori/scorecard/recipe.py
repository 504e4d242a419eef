"""How a scorecard is fitted: ranges and weights from a large sample, then counts from all the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from posteriori.data.formula import column_named_or_at
from posteriori.data.labels import LabelledBatch
from posteriori.data.sampling import draw
from posteriori.data.sources.source import Request
from posteriori.data.training import TrainingData
from posteriori.engine.decisions import find_class, focus_position
from posteriori.engine.fitted import FittedModel
from posteriori.engine.recipe import Recipe
from posteriori.engine.schema import Plan, Schema
from posteriori.engine.statistics import summarise
from posteriori.engine.targets import check_has_rows
from posteriori.families.family import Block
from posteriori.runtime.errors import DataError, ParameterError, listing, warn
from posteriori.runtime.kinds import Kind
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array, Name
from posteriori.scorecard.characteristics import of_categories, of_numbers
from posteriori.scorecard.terms import (
    PointsScale,
    WeightOfEvidence,
)
from posteriori.scorecard.weighing import RangedColumn, cells_of, weigh
from posteriori.summaries.cell_counts import CellCounts
from posteriori.summaries.sketch import Sketch

# Ten ranges a column are settled long before this many rows, and the sample stays near 100 MB.
_SAMPLE_CELLS, _FEWEST_SAMPLE_ROWS, _MOST_SAMPLE_ROWS = 10_000_000, 10_000, 250_000


@dataclass(frozen=True)
class ScorecardRecipe(Recipe):
    """``monotone`` and ``bins`` are the estimator's, with a direction of None for "where the data agree"."""

    default_direction: int | None
    monotone: Mapping[Any, int]
    bins: Mapping[Any, Array]
    scale: PointsScale

    @property
    def is_one_pass(self) -> bool:
        return False

    def replan(self, model: FittedModel, training: TrainingData) -> Plan:
        """An update keeps the card's columns, ranges and weights."""
        return model.plan

    def merge(self, model: FittedModel, other: FittedModel) -> FittedModel:
        if list(model.statistics.blocks) != list(other.statistics.blocks):
            raise DataError(
                "The scorecards cannot be merged: each chose its own ranges. "
                f"Add the rows of one to the other with {mention('partial_fit')}."
            )
        return super().merge(model, other)

    def plan(self, training: TrainingData) -> Plan:
        schema, blocks = super().plan(training)
        edges = _by_column(self.bins, schema.names, "bins")
        directions = _by_column(self.monotone, schema.names, "monotone")
        numbers, categories, left_out = _sort_columns(blocks, schema.kinds, edges)
        _check_are_numbers(
            {"bins": edges, "monotone": [name for name in directions if directions[name]]}, numbers
        )
        sample = self._draw_sample(training, schema, (*numbers, *categories))
        if self.settings.positive is not None:
            find_class(self.settings.positive, sample.classes, "positive")
        risky = focus_position(self.settings.positive, sample.classes, sample.class_weight)
        assert risky is not None
        scale = replace(self.scale, risky=sample.classes.tolist()[risky])
        ranged = self._range_numbers(sample, numbers, directions, edges, risky) + _range_categories(
            sample, categories
        )
        kept, offset, unhelpful = weigh(sample, ranged, asked_for={*edges, *directions})
        labels, blocks = sample.classes.tolist(), []
        for is_number in (True, False):
            if columns := [column for column in kept if column.is_number == is_number]:
                cells, characteristics = cells_of(columns), [column.characteristic for column in columns]
                family = WeightOfEvidence(cells, characteristics, labels, 0.0 if blocks else offset, scale)
                blocks.append(Block(family, cells.columns))
        left_out = {**schema.left_out, **left_out, **unhelpful}
        return Plan(replace(schema, left_out=left_out, undecided=(), empty_columns=()), blocks)

    def _draw_sample(self, training: TrainingData, schema: Schema, columns: Sequence[Name]) -> LabelledBatch:
        request = Request(columns, schema.kinds)
        size = int(np.clip(_SAMPLE_CELLS // len(request.columns), _FEWEST_SAMPLE_ROWS, _MOST_SAMPLE_ROWS))
        sample, _ = draw(training, request, size, seed=0)
        if not len(sample.classes):
            check_has_rows(summarise(training, Plan(schema, ())))
        if len(sample.classes) != 2:
            raise DataError(
                "Only binary classification is supported. A scorecard needs two classes, but the target has "
                f"{len(sample.classes)} class(es): {listing(sample.classes.tolist())}."
            )
        # Weights that are only shares, and sum to 1, must not make every range look too small.
        factor = max(1.0, 1 / sample.weights.mean())
        return sample._replace(weights=sample.weights * factor, class_weight=sample.class_weight * factor)

    def _range_numbers(
        self,
        sample: LabelledBatch,
        names: Sequence[Name],
        directions: Mapping[Name, int],
        edges: Mapping[Name, Array],
        risky: int,
    ) -> list[RangedColumn]:
        if not names:
            return []
        # Users give directions for the risky class, and characteristics keep them for the second.
        sign = 1 if risky else -1
        ranged = []
        for name, (values, counts) in zip(names, Sketch.of(sample, names), strict=True):
            direction = directions.get(name, self.default_direction)
            direction = direction and sign * direction
            characteristic, cuts = of_numbers(name, values, counts, direction, edges.get(name))
            ranged.append(RangedColumn.of(sample, characteristic, cuts, is_number=True))
        return ranged


def _by_column(settings: Mapping[Any, Any], names: Sequence[Name], parameter: str) -> dict[Name, Any]:
    return {column_named_or_at(key, names, f"a key of {parameter}"): value for key, value in settings.items()}


def _sort_columns(
    blocks: Sequence[Block], kinds: Mapping[Name, Kind], edges: Mapping[Name, Array]
) -> tuple[list[Name], list[Name], dict[Name, str]]:
    """The numbers, the categories, and why each other column is left out."""
    numbers: list[Name] = []
    categories: list[Name] = []
    left_out: dict[Name, str] = {}
    for block in blocks:
        for name in block.columns:
            if "text" in block.family.reads:
                left_out[name] = "it is free text, which a scorecard does not take"
            elif "numbers" not in block.family.reads:
                categories.append(name)
            elif kinds.get(name) is Kind.DATE and name not in edges:
                left_out[name] = "it is a date, and every new row would fall in its last range"
            else:
                numbers.append(name)
    for name, reason in left_out.items():
        warn(f"Column {name!r} is left out: {reason}.")
    if not numbers and not categories:
        raise DataError("A scorecard needs a column of numbers or categories, and the data has none.")
    return numbers, categories, left_out


def _check_are_numbers(named_by_parameter: Mapping[str, Any], numbers: Sequence[Name]) -> None:
    for parameter, named in named_by_parameter.items():
        if others := [name for name in named if name not in numbers]:
            raise ParameterError(
                f"{parameter} names {listing(others)}, which is not a column of numbers in use."
            )


def _range_categories(sample: LabelledBatch, names: Sequence[Name]) -> list[RangedColumn]:
    ranged = []
    for name in names:
        summary = CellCounts.of_categories(sample, [name])
        characteristic, levels = of_categories(
            name, summary.cells.labels(0), summary.counts[:, summary.cells.span(0)]
        )
        ranged.append(RangedColumn.of(sample, characteristic, levels, is_number=False))
    return ranged
