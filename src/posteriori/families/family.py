"""The base of all families, which is also all that a user's own density needs."""

from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.evidence.shape import Evidence
from posteriori.families.context import Classes, Parameters
from posteriori.families.smooth import curve_of, filled, quantiles
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.parameters import Parametrised
from posteriori.runtime.records import Array, Name, Names, same
from posteriori.summaries.sketch import Sketch
from posteriori.summaries.summary import Summary

_REACH = 4.0 ** np.arange(-1, 11)  # how far past the data a density is tabulated, in ranges of the data


class Block(NamedTuple):
    """A family and the columns that it models."""

    family: "Family"
    columns: Names
    discrete: Names = ()  # those that hold categories, for a family that takes both sorts


class Family(Parametrised):
    """A model of some columns within each class.

    For a density of your own, subclass it with two methods: ``parameters`` and ``log_density``. It can then
    be weighted, merged, saved, explained, drawn and written as SQL like any built-in family.

    Examples
    --------
    >>> import numpy as np, posteriori as po
    >>> class Exponential(po.Family):
    ...     def parameters(self, values, weights):
    ...         return {"mean": np.average(values, weights=weights)}
    ...     def log_density(self, x, mean):
    ...         return np.where(x >= 0, -x / mean - np.log(mean), -np.inf)
    >>> model = po.NaiveBayes(numeric=Exponential()).fit([[1], [2], [20], [40]], ["a", "a", "b", "b"])
    >>> model.predict([[0.5], [30]]).tolist()
    ['a', 'b']
    """

    reads: ClassVar[tuple[str, ...]] = ("numbers",)  # or "categories", or "text"
    joint: ClassVar[bool] = False  # whether a column's evidence depends on the others in its block
    one_column: ClassVar[bool] = False  # whether each column needs a block of its own

    def parameters(self, values: Array, weights: Array) -> Mapping[str, Any]:
        """Fit one column in one class, given its distinct values in rising order and their weights."""
        raise self._unfinished()

    def log_density(self, x: Array, *args: Any, **parameters: Any) -> Array:
        """The log density at each ``x``, given what ``parameters`` returned. It may be ``-inf``."""
        raise self._unfinished()

    def _unfinished(self) -> ParameterError:
        return ParameterError(
            f"The family {type(self).__name__} must define parameters(values, weights) and log_density(x, ...)."
        )

    def check(self) -> None:
        """Raise a ParameterError if a setting makes no sense."""

    def uses_prior(self) -> bool:
        return True

    def summarise(self, rows: LabelledBatch, block: Block) -> Summary:
        return Sketch.of(rows, block.columns)

    def evidence(self, summary: Any, classes: Classes) -> list[Evidence]:
        """What the block adds to the scores. For most families that is one shape."""
        return [self.estimate(summary, classes)]

    def intercept(self, classes: Classes) -> Array | float:
        """What the family adds to each class's score, whatever the row."""
        return 0.0

    def estimate(self, summary: Any, classes: Classes) -> Evidence:
        def describe(part: Sketch) -> Any:
            fitted = list(self._fit_columns(part))

            def evidence(columns: Array, x: Array) -> Array:
                values = np.empty((len(x), len(classes)))
                with np.errstate(all="ignore"):
                    for column in np.unique(columns):
                        at = columns == column
                        values[at] = np.transpose([self.log_density(x[at], **own) for own in fitted[column]])
                return values

            inner = quantiles(part, np.linspace(0, 1, 5))
            return evidence, [self._knots(np.unique(inner[:, at])) for at in range(len(fitted))]

        return curve_of(filled(summary, classes), describe, tolerance=1e-8)

    def _knots(self, inner: Array) -> Array:
        reach = (inner[-1] - inner[0]) * _REACH
        zero = [0.0] if inner[0] - reach[-1] < 0 < inner[-1] + reach[-1] else []  # where supports often end
        return np.unique(np.concatenate([inner[0] - reach, inner, zero, inner[-1] + reach]))

    def _fit_columns(self, sketch: Sketch) -> Iterator[list[Mapping[str, Any]]]:
        for values, weights in sketch:
            # A class with one value has no shape of its own, so it takes that of the whole column.
            shaped = [own if np.count_nonzero(own) > 1 else weights.sum(axis=0) for own in weights]
            varies = len(values) > 1
            yield [self.parameters(values[own > 0], own[own > 0]) for own in shaped if varies]

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        for name, fitted in zip(summary.columns, self._fit_columns(filled(summary, classes)), strict=True):
            if fitted:
                shown = [key for key, value in fitted[0].items() if isinstance(value, Real)]
                yield Parameters(
                    name, shown, np.array([[own[key] for key in shown] for own in fitted], float)
                )

    def by_column(self, columns: Names) -> dict[Any, Any]:
        """What ``families_`` shows for each column."""
        return dict.fromkeys(columns, self)

    def unused(self, columns: Names) -> dict[Name, str]:
        """The columns of its block that the family takes no evidence from, and why."""
        return {}

    def overview(self) -> Iterator[tuple[str, Any]]:
        """Headings and frames that ``summary()`` shows before the columns' own tables."""
        return iter(())

    def __eq__(self, other: object) -> bool:
        if type(self) is not type(other) or vars(self).keys() != vars(other).keys():
            return False
        return all(self._same_setting(value, vars(other)[name]) for name, value in vars(self).items())

    def _same_setting(self, mine: Any, theirs: Any) -> bool:
        return same(mine, theirs)

    def __hash__(self) -> int:
        return hash(type(self))

    def _require(self, name: str, sound: bool, expected: str) -> None:
        if not sound:
            raise ParameterError(
                f"{name} of {type(self).__name__} must be {expected}, not {getattr(self, name)!r}."
            )

    def _require_number(
        self, name: str, lowest: float = 0, highest: float = np.inf, kind: Any = Real
    ) -> None:
        value = getattr(self, name)
        noun = "a number" if kind is Real else "a whole number"
        bounds = f"of at least {lowest}" if highest == np.inf else f"from {lowest} to {highest}"
        sound = isinstance(value, kind) and lowest <= value <= highest and value < np.inf
        self._require(name, sound, f"{noun} {bounds}")

    def _require_choice(self, name: str, *choices: Any) -> None:
        self._require(name, getattr(self, name) in choices, " or ".join(map(repr, choices)))
