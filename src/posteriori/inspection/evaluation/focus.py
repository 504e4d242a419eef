"""The class of interest and the costs that an evaluation is asked about."""

from typing import Any, NamedTuple

from posteriori.engine.decisions import (
    Costs,
    Decision,
    check_costs,
    check_named_classes,
    cost_matrix,
    positive_position,
)
from posteriori.engine.settings import Settings
from posteriori.runtime.records import Array


class Focus(NamedTuple):
    """The measures refer to these. They do not change what a model predicts."""

    positive: Any = None
    costs: Costs | None = None

    def among(self, classes: Array) -> Decision:
        if self.costs is not None:
            check_costs(self.costs)
        check_named_classes(self.positive, self.costs, classes)
        costs = None if self.costs is None else cost_matrix(self.costs, classes)
        return Decision(positive_position(self.positive, classes), costs=costs)

    def completed_by(self, settings: Settings) -> "Focus":
        """With what this one leaves open taken from a model's settings."""
        return Focus(
            settings.positive if self.positive is None else self.positive,
            settings.costs if self.costs is None else self.costs,
        )
