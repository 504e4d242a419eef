"""A fitted scorecard as whole points: its table, and each row's total."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from posteriori.data.sources.table import Table
from posteriori.encoding.cells import Cells
from posteriori.engine.fitted import FittedModel
from posteriori.evidence.lookup import Lookup
from posteriori.runtime.errors import DataError
from posteriori.runtime.records import Array
from posteriori.scorecard.terms import PointsScale, WeightOfEvidence, information_values, log_ratios
from posteriori.summaries.cell_counts import CellCounts

POINTS = "points"  # the name of the total beside a row's prediction


class Card(NamedTuple):
    """``points`` has a lookup for each block, with the points of each cell as its only class."""

    model: FittedModel
    scale: PointsScale
    risky: int  # the position of the class that a higher score makes less likely
    points: Sequence[Lookup]

    def total(self, table: Table) -> Array:
        """Each row's points."""
        totals = np.zeros((len(table), 1))
        for lookup in self.points:
            lookup.add_to(table, totals)
        return totals[:, 0].astype(np.int64)

    def table(self) -> pd.DataFrame:
        """One line for each range, with the columns in the order of the training data."""
        frames = {}
        for (block, summary), lookup in zip(self.model.statistics.by_block(), self.points, strict=True):
            assert isinstance(block.family, WeightOfEvidence)
            assert isinstance(summary, CellCounts)
            by_column = _by_column(lookup.values[:, 0], lookup.cells)
            for (characteristic, counts), cell_points in zip(
                block.family.counted(summary), by_column, strict=True
            ):
                ratios, rows = log_ratios(characteristic, counts), counts.sum(axis=0)
                points = np.zeros(len(rows), np.int64)
                points[list(characteristic.range_of_cell)] = cell_points
                frames[characteristic.column] = pd.DataFrame(
                    {
                        "column": [characteristic.column] * len(rows),
                        "range": characteristic.ranges,
                        "rows": rows,
                        "rate": counts[self.risky] / np.where(rows > 0, rows, np.nan),
                        "woe": (-ratios if self.risky else ratios) + 0.0,  # adding 0 turns -0 into 0
                        "iv": information_values(counts, ratios) + 0.0,
                        "points": points,
                    }
                )
        table = pd.concat(
            [frames[name] for name in self.model.schema.names if name in frames], ignore_index=True
        )
        is_whole = (table["rows"] == table["rows"].round()).all()
        return table.astype({"rows": np.int64}) if is_whole else table

    def shown(self) -> pd.DataFrame:
        """The table with its numbers written out for people."""
        table = self.table()
        return table.assign(
            rows=table["rows"].map("{:,.10g}".format),
            rate=table["rate"].map("{:.1%}".format, na_action="ignore").astype(object).fillna("-"),
            woe=table["woe"].map("{:z.3f}".format),
            iv=table["iv"].map("{:z.4f}".format),
        )

    def scale_text(self) -> str:
        label = self.model.classes.tolist()[self.risky]
        return (
            f"{self.scale.points:g} points mean odds of {self.scale.odds:g} to 1 against "
            f"{label!r}, and the odds double every {self.scale.double_every:g} points."
        )


def card_of(model: FittedModel) -> Card | None:
    """The model's card, or None if it is not a scorecard."""
    families = [block.family for block in model.statistics.blocks]
    if not families or not isinstance(families[0], WeightOfEvidence):
        return None
    scale, risky = families[0].scale, model.decision.positive
    if risky is None or len(model.classes) != 2:
        raise DataError("A scorecard needs rows of two classes to give points.")
    points_a_nat = scale.double_every / math.log(2)

    def against_risky(scores: Array) -> Array:
        return points_a_nat * (scores[..., 1 - risky] - scores[..., risky])

    # The score of a row that gives no evidence is shared among the columns, so that a total is just their sum.
    neutral = round(
        scale.points + float(against_risky(model.estimate.baseline)) - points_a_nat * math.log(scale.odds)
    )
    shares = iter(np.diff(neutral * np.arange(len(model.columns) + 1) // len(model.columns)))
    lookups = []
    for (evidence,) in model.estimate.evidence:
        assert isinstance(evidence, Lookup)
        base = np.repeat([next(shares) for _ in evidence.columns], evidence.cells.widths)
        points = base + np.round(against_risky(evidence.values))
        lookups.append(Lookup(evidence.cells, points[:, None], evidence.counts.sum(axis=0, keepdims=True)))
    return Card(model, scale, risky, lookups)


def _by_column(of_cells: Array, cells: Cells) -> list[Array]:
    return np.split(of_cells, cells.offsets[1:-1])
