"""From probabilities to a decision. Prediction, explanations, evaluation and the exports all use this rule."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from posteriori.runtime.errors import ParameterError, listing
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array, Record

Costs = Mapping[tuple[Any, Any], float]  # by (true label, predicted label)

_PLAINLY_RARER = 0.4  # nearer to a half, another sample could as well make the other class the rarer


class Decision(Record):
    """Predicts by a threshold, by the least expected cost or, with neither, the likeliest class."""

    positive: int | None = None  # the position of the class of interest
    threshold: float | None = None  # on the probability of that class
    costs: Array | None = None  # of shape (true classes, predicted classes)

    @property
    def is_likeliest(self) -> bool:
        return self.threshold is None and self.costs is None

    def choose(self, proba: Array) -> Array:
        """The position of each row's predicted class. Ties go to the first class."""
        if self.costs is not None:
            expected_cost = proba @ self.costs
            return expected_cost.argmin(axis=1)
        if self.threshold is None or self.positive is None:
            return proba.argmax(axis=1)
        is_flagged = proba[:, self.positive] >= self.threshold
        return np.where(is_flagged, self.positive, _likeliest_other(proba, self.positive))

    def lead(self, proba: Array, position: int) -> Array:
        """How far each row is on the side of one class. It is 0 on the boundary of that class's region."""
        merit = proba if self.costs is None else -(proba @ self.costs)
        if self.threshold is None or self.positive is None:
            return merit[:, position] - np.delete(merit, position, axis=1).max(axis=1)
        excess = proba[:, self.positive] - self.threshold
        if position == self.positive:
            return excess
        rivals = np.delete(proba, [position, self.positive], axis=1)
        return np.minimum(-excess, proba[:, position] - rivals.max(axis=1, initial=-1))

    @property
    def cutoff(self) -> float:
        """The probability of the positive class at which the decision turns.

        It describes any rule for two classes, and a threshold for any number of them.
        """
        if self.threshold is not None:
            return self.threshold
        if self.costs is None or self.positive is None or len(self.costs) != 2:
            return 0.5
        # Elkan, "The foundations of cost-sensitive learning" (2001), equation 2.
        positive, negative = self.positive, 1 - self.positive
        false_alarm = self.costs[negative, positive] - self.costs[negative, negative]
        miss = self.costs[positive, negative] - self.costs[positive, positive]
        if miss <= 0:
            return 1.0
        return float(max(false_alarm, 0) / (max(false_alarm, 0) + miss))


def _likeliest_other(proba: Array, positive: int) -> Array | int:
    if proba.shape[1] == 2:
        return 1 - positive
    others = proba.copy()
    others[:, positive] = -1
    return others.argmax(axis=1)


def find_class(label: Any, classes: Array, parameter: str) -> int:
    """The position of the class that a parameter names."""
    position = class_position(label, classes)
    if position is None:
        raise ParameterError(
            f"{mention(parameter)} names {label!r}, which is not among the classes: {listing(classes.tolist())}."
        )
    return position


def class_position(label: Any, classes: Array) -> int | None:
    """The position of a class, if it is one. A label typed in a shell, as ``"1"`` or ``"true"``, is found too."""
    labels = classes.tolist()
    if label in labels:
        return labels.index(label)
    typed = str(label).casefold()
    matches = [position for position, known in enumerate(labels) if typed in _as_typed(known)]
    return matches[0] if len(matches) == 1 else None


def _as_typed(label: Any) -> tuple[str, ...]:
    if isinstance(label, bool):
        return ("true", "yes", "1") if label else ("false", "no", "0")
    if isinstance(label, float) and label.is_integer():
        return str(label), str(int(label))
    return (str(label).casefold(),)


def positive_position(positive: Any, classes: Array) -> int | None:
    """Where the class of interest stands. Unless one is named, it is the second of two."""
    if positive is not None:
        return class_position(positive, classes)
    return 1 if len(classes) == 2 else None


def focus_position(positive: Any, classes: Array, class_weight: Array) -> int | None:
    """The class that a report or a scorecard is about. Unless one is named, it is the rarer of two."""
    if positive is None and len(classes) == 2 and class_weight[0] < _PLAINLY_RARER * class_weight.sum():
        return 0
    return positive_position(positive, classes)


def cost_matrix(costs: Costs, classes: Array) -> Array:
    """The cost of each true class (rows) with each prediction. Unless listed, a mistake costs 1."""
    matrix = 1 - np.eye(len(classes))
    for (true_label, predicted_label), cost in costs.items():
        true = class_position(true_label, classes)
        predicted = class_position(predicted_label, classes)
        if true is not None and predicted is not None:  # a model that is still learning may lack a class
            matrix[true, predicted] = cost
    return matrix


def check_costs(costs: Any) -> None:
    example = "{('bad', 'good'): 5}"
    if not isinstance(costs, Mapping):
        raise ParameterError(f"costs must map (true, predicted) to a cost, as in {example}, not {costs!r}.")
    for pair, cost in costs.items():
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise ParameterError(
                f"The keys of costs must be (true, predicted), as in {example}, not {pair!r}."
            )
        if not isinstance(cost, Real) or not np.isfinite(float(cost)):
            raise ParameterError(
                f"{mention('costs')} must be finite numbers, but that of {pair!r} is {cost!r}."
            )


def check_named_classes(positive: Any, costs: Costs | None, classes: Array) -> None:
    """Raise if either parameter names a class that the data does not have."""
    if positive is not None:
        find_class(positive, classes, "positive")
    for pair in costs or ():
        for label in pair:
            find_class(label, classes, "costs")
