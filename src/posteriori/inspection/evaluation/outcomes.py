"""What happened when rows were scored, in a form that merges and need not grow with the rows."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from posteriori.data.sampling import priorities
from posteriori.runtime.jit import kernel
from posteriori.runtime.records import Array

# Enough to pin a ranking down to its third decimal, in about 100 MB.
_SAMPLE_ROWS = 2**20
_SAMPLE_CELLS = 2**23


def sample_size(class_count: int) -> int:
    """The most scored rows that measures of single rows are taken from."""
    return min(_SAMPLE_ROWS, _SAMPLE_CELLS // class_count)


@dataclass(frozen=True)
class ScoredRows:
    """One entry for each time that a fold tested a row. The entries of a row share its weight."""

    position: Array  # see sampling.positions_of
    unit: Array  # entries of one unit are not independent: it is the row's group, or else its position
    fold: Array
    truth: Array  # a position among the classes, or -1 for a label that the model does not know
    decided: Array
    weight: Array
    times_tested: Array
    proba: Array

    def __len__(self) -> int:
        return len(self.position)

    def take(self, entries: Array) -> "ScoredRows":
        return ScoredRows(*(array[entries] for array in vars(self).values()))

    def sample(self, share: float) -> "ScoredRows":
        """About this share of the rows. Every batch, fold and model samples the same ones."""
        return self.take(np.flatnonzero(priorities(self.position) < share))

    def by_fold(self) -> "dict[int, ScoredRows]":
        """Within one fold, an entry has its full weight."""
        in_full = replace(self, weight=self.weight * self.times_tested)
        entries = pd.Series(self.fold).groupby(self.fold).indices
        return {int(fold): in_full.take(of_fold) for fold, of_fold in entries.items()}

    def losses(self) -> Array:
        """The log loss and the squared error of each entry, of shape (2, entries)."""
        losses = _chances_and_squared_errors(self.proba, self.truth)
        smallest = np.finfo(np.float64).eps  # where scikit-learn clips
        losses[0] = -np.log(losses[0].clip(smallest, 1 - smallest))
        if self.proba.shape[1] == 2:  # the Brier score of two classes counts one of them
            losses[1] /= 2
        return losses

    @classmethod
    def joined(cls, parts: "list[ScoredRows]") -> "ScoredRows":
        if len(parts) == 1:
            return parts[0]
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


@kernel
def _chances_and_squared_errors(proba: Array, truth: Array) -> Array:
    found = np.empty((2, len(proba)))
    for row in range(len(proba)):
        is_known = truth[row] >= 0
        squares = 0.0 if is_known else 1.0
        for label in range(proba.shape[1]):
            squares += (proba[row, label] - (label == truth[row])) ** 2
        found[0, row] = proba[row, truth[row]] if is_known else 0.0
        found[1, row] = squares
    return found


@dataclass(frozen=True)
class Outcomes:
    """Exact sums over all the rows, and the rows themselves: all of them, or a sample that fits ``room``."""

    room: int
    rows: int = 0
    batches: tuple[tuple[int, int], ...] = ()  # the first position and the length of each
    pairs: Counter[tuple[Any, int]] = field(
        default_factory=Counter
    )  # the weight of (true label, decided class)
    losses: Array = field(default_factory=lambda: np.zeros(2))  # weighted sums, as in ScoredRows.losses
    kept: tuple[ScoredRows, ...] = ()
    kept_count: int = 0
    kept_share: float = 1.0

    @classmethod
    def of(cls, scored: ScoredRows, labels: list[Any], label_of_entry: Array, room: int) -> "Outcomes":
        class_count = scored.proba.shape[1]
        pair_of_entry, codes = pd.factorize(label_of_entry.astype(np.int64) * class_count + scored.decided)
        weights = np.bincount(pair_of_entry, scored.weight)
        pairs = Counter(
            {
                (labels[code // class_count], code % class_count): weight
                for code, weight in zip(codes.tolist(), weights.tolist(), strict=True)
            }
        )
        if not room:
            return cls(room, pairs=pairs)
        losses = np.einsum("le,e->l", scored.losses(), scored.weight)
        return cls(room, pairs=pairs, losses=losses, kept=(scored,), kept_count=len(scored))

    def merge(self, other: "Outcomes") -> "Outcomes":
        share = min(self.kept_share, other.kept_share)
        left, right = self._sampled(share), other._sampled(share)
        merged = Outcomes(
            room=self.room,
            rows=self.rows + other.rows,
            batches=self.batches + other.batches,
            pairs=self.pairs + other.pairs,
            losses=self.losses + other.losses,
            kept=left.kept + right.kept,
            kept_count=left.kept_count + right.kept_count,
            kept_share=share,
        )
        return merged.within(self.room)

    def within(self, room: int) -> "Outcomes":
        """With the sample halved until it fits."""
        outcomes = self
        while outcomes.kept_count > room:
            outcomes = outcomes._sampled(outcomes.kept_share / 2)
        return outcomes

    def _sampled(self, share: float) -> "Outcomes":
        if share == self.kept_share:
            return self
        kept = tuple(part.sample(share) for part in self.kept)
        return replace(self, kept=kept, kept_count=sum(map(len, kept)), kept_share=share)

    @property
    def source_rows(self) -> int:
        """The rows of the data, tested or not."""
        return sum(length for _, length in self.batches)

    def row_numbers(self, positions: Array) -> Array:
        """Where these rows stand in the data. Positions leave gaps between the partitions of a cluster."""
        firsts, lengths = np.array(sorted(self.batches)).T
        batch = np.searchsorted(firsts, positions, side="right") - 1
        earlier_rows = lengths.cumsum() - lengths
        return earlier_rows[batch] + positions - firsts[batch]
