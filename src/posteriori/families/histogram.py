"""Numbers cut into ranges, which are then counted like categories."""

from collections.abc import Iterator, Sequence
from numbers import Integral

import numpy as np
from scipy.special import xlogy

from posteriori.data.labels import LabelledBatch
from posteriori.encoding.cells import Bins
from posteriori.evidence.lookup import Lookup
from posteriori.families.categorical import probability_tables, smoothed_frequencies
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Block, Family
from posteriori.runtime.records import Array
from posteriori.summaries.cell_counts import CellCounts
from posteriori.summaries.sketch import Sketch
from posteriori.summaries.summary import Summary

_MOST_BINS = 10_000  # more than the sketch has buckets


class Histogram(Family):
    """The share of each range of values within each class.

    Parameters
    ----------
    bins : int or "supervised", default=10
        How many ranges. ``"supervised"`` cuts wherever that pays for itself in telling the classes apart.
    edges : sequence of float, optional
        Where to cut. ``[18, 65]`` makes three ranges, and 18 falls in the second.
    names : sequence, optional
        A name for each range that ``edges`` makes.
    strategy : {"quantile", "uniform"}, default="quantile"
        Ranges of equal weight, or of equal width.
    alpha : float, default=1
        Added to every count.

    References
    ----------
    Fayyad and Irani (1993), "Multi-interval discretization of continuous-valued attributes for classification
    learning", for ``bins="supervised"``.

    Examples
    --------
    >>> import posteriori as po
    >>> people = {"age": [12, 15, 30, 70], "pays": ["no", "no", "yes", "no"]}
    >>> ages = po.Histogram(edges=[18, 65], names=["child", "adult", "senior"])
    >>> po.NaiveBayes(numeric=ages).fit(people, "pays").tables_["age"].loc["yes"].round(2).to_dict()
    {'child': 0.25, 'adult': 0.5, 'senior': 0.25}
    """

    def __init__(
        self,
        bins: int | str = 10,
        edges: Sequence[float] | None = None,
        names: Sequence[str] | None = None,
        strategy: str = "quantile",
        alpha: float = 1,
    ) -> None:
        self.bins = bins
        self.edges = edges
        self.names = names
        self.strategy = strategy
        self.alpha = alpha

    def check(self) -> None:
        if not (isinstance(self.bins, str) and self.bins == "supervised"):
            self._require_number("bins", 1, _MOST_BINS, Integral)
        self._require_choice("strategy", "quantile", "uniform")
        self._require_number("alpha")
        if self.edges is not None:
            edges = np.asarray(self.edges)
            is_sound = edges.dtype.kind in "fiu" and edges.ndim == 1 and bool((np.diff(edges) > 0).all())
            self._require("edges", is_sound, "numbers in rising order")
        if self.names is not None:
            is_sound = self.edges is not None and len(self.names) == len(self._cuts()) + 1
            self._require("names", is_sound, "one name for each range, which is one more than the edges")

    def _cuts(self) -> Array:
        edges = np.asarray(self.edges, np.float64)
        return edges[np.isfinite(edges)]

    def summarise(self, rows: LabelledBatch, block: Block) -> Summary:
        if self.edges is None:
            return Sketch.of(rows, block.columns)
        return CellCounts.of(rows, Bins.of(block.columns, [self._cuts()] * len(block.columns)))

    def estimate(self, summary: Sketch | CellCounts, classes: Classes) -> Lookup:
        if isinstance(summary, Sketch):
            edges = [self._choose_edges(values, weights) for values, weights in summary]
            summary = summary.binned(Bins.of(summary.columns, edges))
        return smoothed_frequencies(summary, classes, self.alpha)

    def _choose_edges(self, values: Array, weights: Array) -> Array:
        if len(values) < 2:
            return values[:0]
        if isinstance(self.bins, str):
            return between(values, np.array(_supervised_cuts(weights), np.int64))
        if self.strategy == "uniform":
            return np.linspace(values[0], values[-1], self.bins + 1)[1:-1]
        return quantile_edges(values, weights.sum(axis=0), self.bins)

    def tables(self, summary: Sketch | CellCounts, classes: Classes) -> Iterator[Parameters]:
        for table in probability_tables(self.estimate(summary, classes)):
            yield table if self.names is None else table._replace(labels=list(self.names))


def between(values: Array, cuts: Array) -> Array:
    """An edge halfway between ``values[cut]`` and the next value."""
    return np.maximum((values[cuts] + values[cuts + 1]) / 2, np.nextafter(values[cuts], np.inf))


def quantile_edges(values: Array, weights: Array, bins: int) -> Array:
    """Edges in the gaps between distinct values that come nearest to equal weights, so ties stay together."""
    below = np.cumsum(weights)
    wanted = below[-1] * (np.arange(1, bins) / bins + 1e-9)  # the nudge settles ties whatever the rounding
    halfway = (below[:-2] + below[1:-1]) / 2  # from one gap to the next
    return between(values, np.unique(np.searchsorted(halfway, wanted)))


def _entropy(counts: Array) -> Array:
    """The weight times the entropy of the class, in nats, with classes along the first axis."""
    total = counts.sum(axis=0)
    return xlogy(total, total) - xlogy(counts, counts).sum(axis=0)


def _supervised_cuts(weights: Array) -> list[int]:
    """Split where the entropy falls most, and go on in each part for as long as a cut pays."""
    cuts, waiting = [], [(0, weights.shape[1])]
    while waiting:
        start, stop = waiting.pop()
        if stop - start < 2:
            continue
        running = np.cumsum(weights[:, start:stop], axis=1)
        whole, left = running[:, -1], running[:, :-1]
        right = np.maximum(whole[:, None] - left, 0)
        best = int(np.argmin(_entropy(left) + _entropy(right)))
        if _cut_pays(whole, left[:, best], right[:, best]):
            cuts.append(start + best)
            waiting += [(start, start + best + 1), (start + best + 1, stop)]
    return sorted(cuts)


def _cut_pays(whole: Array, left: Array, right: Array) -> bool:
    """Whether the fall in entropy is more than it takes to describe the cut and the classes on each side."""
    parts = np.stack([whole, left, right], axis=1)
    entropy = _entropy(parts)
    class_counts = np.count_nonzero(parts, axis=0)
    whole_less_sides = np.array([1, -1, -1])
    gain = whole_less_sides @ entropy
    cost_of_place = np.log(max(whole.sum() - 1, 1))
    cost_of_classes = class_counts[0] * np.log(3) + np.log1p(-2 * 3.0 ** -class_counts[0])  # log(3**k - 2)
    saved_on_codes = whole_less_sides @ (class_counts * entropy / parts.sum(axis=0))
    return bool(gain > cost_of_place + cost_of_classes - saved_on_codes)
