"""Any distribution from scipy.stats, fitted by maximum likelihood."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np
import scipy  # which imports scipy.stats only when it is first used

from posteriori.families.family import Family
from posteriori.runtime.errors import DataError
from posteriori.runtime.records import Array, Names
from posteriori.summaries.sketch import Sketch

_MOST_REPEATED = 5000  # rows handed to SciPy, whose fit takes no weights; more are thinned and then refined


class Distribution(Family):
    """A SciPy distribution for each column in each class.

    Parameters
    ----------
    distribution : scipy.stats distribution or str, default="norm"
        A continuous or discrete distribution with no parameters given, such as ``scipy.stats.gamma``, or its name.
    fixed : mapping, optional
        Parameters to hold, such as ``{"loc": 0}``. By default, a distribution of positive numbers starts at 0
        if the column's values allow it: a free start would rule out any value below those of training.

    Examples
    --------
    >>> import posteriori as po
    >>> calls = {"minutes": [1, 3, 10, 30], "kind": ["quick", "quick", "long", "long"]}
    >>> po.NaiveBayes(numeric=po.Distribution("expon")).fit(calls, "kind").tables_["minutes"]["scale"].to_dict()
    {'long': 20.0, 'quick': 2.0}
    """

    def __init__(self, distribution: Any = "norm", fixed: Mapping[str, float] | None = None) -> None:
        self.distribution = distribution
        self.fixed = fixed

    @property
    def _law(self) -> Any:
        if isinstance(self.distribution, str):
            return vars(scipy.stats).get(self.distribution)
        return self.distribution

    @property
    def _is_discrete(self) -> bool:
        return isinstance(self._law, scipy.stats.rv_discrete)

    @property
    def _names(self) -> list[str]:
        """Of the distribution's parameters."""
        shapes = [name.strip() for name in (self._law.shapes or "").split(",") if name]
        return [*shapes, "loc"] if self._is_discrete else [*shapes, "loc", "scale"]

    def by_column(self, columns: Names) -> dict[Any, Any]:
        """By name where there is one, since SciPy's objects print as addresses."""
        is_built_in = type(vars(scipy.stats).get(self._law.name)) is type(self._law)
        return dict.fromkeys(columns, Distribution(self._law.name if is_built_in else self._law, self.fixed))

    def _same_setting(self, setting: Any, other: Any) -> bool:
        return super()._same_setting(getattr(setting, "name", setting), getattr(other, "name", other))

    def check(self) -> None:
        expected = "one of scipy.stats, such as scipy.stats.gamma, with no parameters given"
        is_law = isinstance(self._law, scipy.stats.rv_continuous | scipy.stats.rv_discrete)
        self._require("distribution", is_law, expected)
        if self.fixed is not None:
            is_sound = isinstance(self.fixed, Mapping) and set(self.fixed) <= set(self._names)
            self._require("fixed", is_sound, f"a mapping with keys among {self._names}")

    def _fit_columns(self, sketch: Sketch) -> Iterator[list[Mapping[str, float]]]:
        """Settle where the support lies from the whole column, so that all classes agree on it."""
        for column, (values, _) in enumerate(sketch):
            family = Distribution(self._law, {**self._support(values), **(self.fixed or {})})
            try:
                yield from Family._fit_columns(family, sketch.part(slice(column, column + 1)))
            except (ValueError, RuntimeError) as error:
                raise DataError(
                    f"SciPy cannot fit {self._law.name} to column {sketch.columns[column]!r}: {error}"
                ) from error

    def _support(self, values: Array) -> dict[str, float]:
        law = self._law
        if self._is_discrete:
            trials = {"n": values[-1]} if law.name in ("binom", "betabinom") and len(values) else {}
            return {"loc": 0, **trials}
        if law.name == "vonmises":
            # It repeats along the line, so its likelihood would grow without end as the scale shrinks.
            return {"scale": 1}
        lowest, highest = law.a, law.b
        if len(values) < 2 or lowest != 0 or values[0] < 0:
            return {}
        if highest == np.inf:
            # A value of exactly 0 has a density of 0 or infinity under most shapes.
            return {"loc": 0 if values[0] > 0 or not law.shapes else -values[1] / 2}
        are_proportions = highest == 1 and values[0] > 0 and values[-1] < 1
        return {"loc": 0, "scale": 1} if law.shapes and are_proportions else {}

    def parameters(self, values: Array, weights: Array) -> Mapping[str, float]:
        fixed = dict(self.fixed or {})
        free = [name for name in self._names if name not in fixed]
        guess, is_final = self._first_guess(values, weights, free) if free else ([], True)
        if not np.isfinite(self._loss(guess, values, weights, free)):
            raise ValueError("some values lie outside its support")
        if not is_final:
            options = {"xatol": 1e-9, "fatol": 1e-13}
            guess = scipy.optimize.minimize(
                self._loss, guess, (values, weights, free), "Nelder-Mead", options=options
            ).x
        fitted = fixed | dict(zip(free, guess, strict=True))
        return {name: float(fitted[name]) for name in self._names}

    def _first_guess(self, values: Array, weights: Array, free: list[str]) -> tuple[Any, bool]:
        """The free parameters, and whether they need no refining. SciPy's own fit takes no weights."""
        if self._is_discrete:
            # A probability, a small count, a rate and a number of trials.
            plausible = [0.5, 2.0, np.average(values, weights=weights), values[-1]]
            candidates = product(plausible, repeat=len(free))
            return min(candidates, key=lambda guess: self._loss(guess, values, weights, free)), False
        is_exact = bool(weights.sum() <= _MOST_REPEATED and (weights == np.round(weights)).all())
        if is_exact:
            sample = np.repeat(values, weights.astype(int))
        else:
            levels = (np.arange(_MOST_REPEATED) + 0.5) / _MOST_REPEATED * weights.sum()
            sample = values[np.searchsorted(np.cumsum(weights), levels)]
            sample[[0, -1]] = values[[0, -1]]  # so that the support covers every value
        held = {f"f{name}": value for name, value in (self.fixed or {}).items()}
        with np.errstate(all="ignore"):
            fitted = self._law.fit(sample, **held)
        return [value for name, value in zip(self._names, fitted, strict=True) if name in free], is_exact

    def _loss(self, guess: Any, values: Array, weights: Array, free: list[str]) -> float:
        with np.errstate(all="ignore"):
            density = self.log_density(values, **(self.fixed or {}), **dict(zip(free, guess, strict=True)))
        loss = -np.average(density, weights=weights)
        return float(loss) if np.isfinite(loss) else np.inf

    def log_density(self, x: Array, *args: Any, **parameters: Any) -> Array:
        if self._is_discrete:
            return self._law.logpmf(np.round(x), **parameters)
        return self._law.logpdf(x, **parameters)

    def _knots(self, inner: Array) -> Array:
        knots = super()._knots(inner)
        if not self._is_discrete:
            return knots
        # The steps lie halfway between whole numbers. Halving a span of a power of two lands on each of them.
        spans = 2.0 ** np.arange(np.ceil(np.log2(max(knots[-1], -knots[0], 2))))
        return np.concatenate([-spans[::-1], [0], spans]) - 0.5
