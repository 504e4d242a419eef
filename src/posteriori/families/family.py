"""The base of all families, which is also all that a user's own density needs."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from posteriori.data.labels import LabelledBatch
from posteriori.data.sources.table import Table
from posteriori.evidence.shape import Evidence
from posteriori.families.context import Classes, Coefficients, Parameters
from posteriori.families.smooth import Description, curve_of, filled, quantiles
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.parameters import Parametrised
from posteriori.runtime.records import Array, Name, Names, same
from posteriori.summaries.running import RunningSummary
from posteriori.summaries.sketch import Sketch
from posteriori.summaries.summary import Summary

if TYPE_CHECKING:
    import pandas as pd

_REACH = 4.0 ** np.arange(-1, 11)  # how far past the data a density is tabulated, in ranges of the data
_TOLERANCE = 1e-8  # of the tabulated log density, which is then as good as the user's own formula


class Block(NamedTuple):
    """A family and the columns that it models."""

    family: "Family"
    columns: Names
    discrete: Names = ()  # those that hold categories, for a family that takes both sorts


class Family(Parametrised):
    """A model of some columns within each class.

    For a density of your own, subclass it with two methods: ``parameters`` and ``log_density``. It can then
    be weighted, merged, forgotten from, saved, explained, drawn and exported like any built-in family. A family
    that needs a particular summary or shape of evidence defines ``summarise`` and ``estimate`` instead.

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
    runs_in_place: ClassVar[bool] = False  # whether it has a ``running`` summary

    # What a user's density defines

    def parameters(self, values: Array, weights: Array) -> Mapping[str, Any]:
        """Fit one column in one class.

        Parameters
        ----------
        values : ndarray of shape (n_values,)
            The distinct values, in rising order. There are at least two, and none is missing.
        weights : ndarray of shape (n_values,)
            The total weight of the rows with each value.

        Returns
        -------
        dict
            The keyword arguments of ``log_density``. ``tables_`` shows those that are numbers.
        """
        raise self._unfinished()

    def log_density(self, x: Array, *args: Any, **parameters: Any) -> Array:
        """Evaluate the density of one column in one class.

        Parameters
        ----------
        x : ndarray of shape (n_points,)
            Where to evaluate it.
        *args
            Never given. It lets a subclass name its parameters one by one.
        **parameters
            What ``parameters`` returned.

        Returns
        -------
        ndarray of shape (n_points,)
            The log density. ``-inf`` rules the class out.
        """
        raise self._unfinished()

    def _unfinished(self) -> ParameterError:
        return ParameterError(
            f"The family {type(self).__name__} must define parameters(values, weights) and log_density(x, ...)."
        )

    # From rows to evidence. Each family takes the kind of summary that its own ``summarise`` makes.

    def check(self) -> None:
        """Raise a ParameterError if a setting makes no sense."""

    def class_of_interest(self) -> Any:
        """The label of the class that the family was built to be about, or None."""
        return None

    def uses_prior(self) -> bool:
        """Whether the prior is added to this family's evidence."""
        return True

    def summarise(self, rows: LabelledBatch, block: Block) -> Summary:
        """What the family needs to know of one batch of rows."""
        return Sketch.of(rows, block.columns)

    def evidence(self, summary: Any, classes: Classes) -> list[Evidence]:
        """What the block adds to the scores. For most families that is one shape."""
        return [self.estimate(summary, classes)]

    def intercept(self, classes: Classes) -> Array | float:
        """What the family adds to each class's score, whatever the row."""
        return 0.0

    def estimate(self, summary: Any, classes: Classes) -> Evidence:
        """The evidence that the summary of all the rows gives. By default, ``log_density`` as a curve."""
        return curve_of(filled(summary, classes), self._describe, tolerance=_TOLERANCE)

    def _describe(self, sketch: Sketch) -> Description:
        fitted = list(self._fit_columns(sketch))

        def log_densities(columns: Array, x: Array) -> Array:
            values = np.empty((len(x), len(sketch.weights)))
            with np.errstate(all="ignore"):
                for column in np.unique(columns):
                    points = columns == column
                    by_class = [self.log_density(x[points], **parameters) for parameters in fitted[column]]
                    values[points] = np.transpose(by_class)
            return values

        quartiles = quantiles(sketch, np.linspace(0, 1, 5))
        knots = [self._knots(np.unique(quartiles[:, column])) for column in range(len(fitted))]
        return Description(log_densities, knots)

    def _knots(self, inner: Array) -> Array:
        """Where tabulating starts, given some points among the data."""
        reach = (inner[-1] - inner[0]) * _REACH
        below, above = inner[0] - reach, inner[-1] + reach
        zero = [0.0] if below[-1] < 0 < above[-1] else []  # where supports often end
        return np.unique(np.concatenate([below, inner, zero, above]))

    def _fit_columns(self, sketch: Sketch) -> Iterator[list[Mapping[str, Any]]]:
        """Each column's parameters in each class. A constant column has none."""
        for values, class_weights in sketch:
            fitted = []
            for weights in class_weights if len(values) > 1 else ():
                if np.count_nonzero(weights) < 2:  # one value has no shape, so it takes the whole column's
                    weights = class_weights.sum(axis=0)
                fitted.append(self.parameters(values[weights > 0], weights[weights > 0]))
            yield fitted

    # One row at a time

    def running(self, summary: Any) -> RunningSummary:
        """The summary in a form that changes in place, if the family ``runs_in_place``."""
        raise NotImplementedError

    def row_evidence(self, running: Any, row: Table, classes: Classes) -> Array | None:
        """What ``evidence`` would add to each class for one row, from just the totals that the row touches.

        None means that the whole block is to be estimated.
        """
        return None

    # For people to read

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        """The fitted parameters of each column. A family with an ``estimate`` of its own has none by default."""
        if type(self).parameters is Family.parameters:
            return
        for name, fitted in zip(summary.columns, self._fit_columns(filled(summary, classes)), strict=True):
            if fitted:
                shown = [key for key, value in fitted[0].items() if isinstance(value, Real)]
                values = [[parameters[key] for key in shown] for parameters in fitted]
                yield Parameters(name, shown, np.array(values, float))

    def coefficients(self, evidence: Sequence[Evidence], classes: Classes) -> Coefficients | None:
        """The block's evidence as slopes, where those say more than each column's own table."""
        return None

    def by_column(self, columns: Names) -> dict[Name, Any]:
        """What ``families_`` shows for each column."""
        return dict.fromkeys(columns, self)

    def delegates(self, summary: Any) -> dict[Name, "Family"]:
        """The columns that have proved to need another family, which this one then applies."""
        return {}

    def unused(self, columns: Names) -> dict[Name, str]:
        """The columns of its block that the family takes no evidence from, and why."""
        return {}

    def overview(self) -> Iterator[tuple[str, "pd.DataFrame"]]:
        """Headings and frames that ``summary()`` shows before the columns' own tables."""
        return iter(())

    # Settings

    def __eq__(self, other: object) -> bool:
        if type(self) is not type(other) or vars(self).keys() != vars(other).keys():
            return False
        return all(self._same_setting(value, vars(other)[name]) for name, value in vars(self).items())

    def _same_setting(self, setting: Any, other: Any) -> bool:
        return same(setting, other)

    def __hash__(self) -> int:
        return hash(type(self))

    def _require(self, name: str, is_sound: bool, expected: str) -> None:
        if not is_sound:
            raise ParameterError(
                f"{name} of {type(self).__name__} must be {expected}, not {getattr(self, name)!r}."
            )

    def _require_number(
        self, name: str, lowest: float = 0, highest: float = np.inf, kind: Any = Real
    ) -> None:
        value = getattr(self, name)
        noun = "a number" if kind is Real else "a whole number"
        bounds = f"of at least {lowest}" if highest == np.inf else f"from {lowest} to {highest}"
        is_sound = isinstance(value, kind) and lowest <= value <= highest and value < np.inf
        self._require(name, is_sound, f"{noun} {bounds}")

    def _require_choice(self, name: str, *choices: object) -> None:
        self._require(name, getattr(self, name) in choices, " or ".join(map(repr, choices)))
