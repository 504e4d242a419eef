"""What the families that AutoBayes makes have in common: fixed terms, each with learnt weights."""

from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd

from posteriori.auto.selection.sample import Sample
from posteriori.data.labels import LabelledBatch
from posteriori.evidence.shape import Evidence
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Block, Family
from posteriori.runtime.records import Array, Name, Names, Record
from posteriori.summaries.summary import Summary


class Weights(Record):
    """What was learnt for the classes of the sample. A class that comes later gets their mean."""

    labels: Array
    units: Annotated[Array, "learnt"]  # the weight of one observation of each class
    values: Annotated[Array, "terms variants learnt"]

    @classmethod
    def of(cls, sample: Sample, values: Array) -> "Weights":
        return cls(sample.classes, sample.units, np.ascontiguousarray(values))

    def places(self, labels: Array) -> Array:
        """Where each label stands among those learnt, or -1."""
        learnt = {label: place for place, label in enumerate(self.labels.tolist())}
        return np.array([learnt.get(label, -1) for label in labels.tolist()])

    def among(self, classes: Classes) -> tuple[Array, Array]:
        """The units and the values for these classes."""
        places = self.places(classes.labels)
        if places.min() >= 0:
            return self.units[places], self.values[..., places]

        def for_classes(learnt: Array) -> Array:
            return np.where(places < 0, learnt.mean(axis=-1, keepdims=True), learnt[..., places])

        return for_classes(self.units), for_classes(self.values)


class Weighted(Family):
    """A family whose terms and weights were fixed by a search. Only its summary learns from further rows."""

    joint = True
    heading: ClassVar[str]
    variants: ClassVar[Sequence[str]]  # the ways in which each term is estimated
    weights: Weights

    def term_names(self) -> Sequence[Any]:
        raise NotImplementedError

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        return iter(())

    def overview(self) -> Iterator[tuple[str, pd.DataFrame]]:
        weights = self.weights.values.mean(axis=2).round(4)
        names = pd.Index(list(self.term_names()), tupleize_cols=False)
        frame = pd.DataFrame(weights, names, list(self.variants)[: weights.shape[1]])
        heaviest_first = np.argsort(-weights.sum(axis=1), kind="stable")
        shown = heaviest_first[: np.count_nonzero(weights.any(axis=1))]
        if len(shown):
            yield f"Weights of {self.heading}", frame.iloc[shown]

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class CandidateTerms:
    """Candidate terms of one sort, with each validation row's evidence from the other folds."""

    evidence: Array  # float32 of shape (terms, variants, classes, validation rows)
    ridge: Sequence[float]  # the penalty on each variant's weight
    prior_weight: Sequence[float] | Array | float = 0  # the weights where rows are too few to validate them
    price: float = 0  # of a weight on trial, in standard errors of the term's gain
    tries: float = 1  # how many chances each term had to look good

    @property
    def flat(self) -> Array:
        """The evidence with each variant as a term of its own."""
        return self.evidence.reshape(-1, *self.evidence.shape[2:])

    def for_each_variant(self, values: Sequence[float] | Array | float) -> Array:
        """One value, one for each variant, or one for each term and variant, lined up with ``flat``."""
        return np.broadcast_to(np.asarray(values, np.float64), self.evidence.shape[:2]).ravel()

    def held_out_scores(self, weights: Array) -> Array | None:
        """The weighted sum (classes, observations) for the whole sample, if it can be had for more than the
        validation rows. Each observation's comes from the other folds.
        """
        return None

    def block(self, weights: Array, used: Collection[Name]) -> Block | None:
        """The terms that got weight, of shape (terms, variants, classes). Other blocks read ``used``."""
        raise NotImplementedError


class EmptySummary(Summary):
    columns: Names

    def merge(self, other: "EmptySummary") -> "EmptySummary":
        return self

    def subtract(self, other: "EmptySummary") -> "EmptySummary":
        return self


class Intercept(Weighted):
    """Each class's intercept, and the columns that no term uses."""

    heading, variants = "", ()

    def __init__(
        self,
        weights: Weights,
        numbers: Names,
        outgrown_at: float | None,
        found_nothing: bool = False,
        searches_again: bool = False,
    ) -> None:
        self.weights = weights
        self.numbers = numbers  # the unused columns that should hold numbers
        self.outgrown_at = outgrown_at  # if the search had few rows, the weight at which to advise a new one
        self.found_nothing = found_nothing
        self.searches_again = searches_again  # when updates call for it; false only in version 1 files

    def summarise(self, rows: LabelledBatch, block: Block) -> EmptySummary:
        numbers = self.numbers
        if numbers and rows.table.named:  # files are read without the columns that nothing uses
            present = set(rows.table.names)
            numbers = [name for name in numbers if name in present]
        if numbers:
            rows.table.check_numbers(numbers, weights=rows.weights)
        return EmptySummary(block.columns)

    def evidence(self, summary: Any, classes: Classes) -> list[Evidence]:
        if self.found_nothing:
            classes.notes.append(
                "AutoBayes found no column that clearly predicts the class, so every row gets about the classes' "
                "overall shares. Check the target, or add rows or columns."
            )
        if self.outgrown_at is not None and classes.weight.sum() > self.outgrown_at:
            classes.notes.append(
                "AutoBayes chose its terms from few rows, and updates keep them. Fit it again on all the rows, "
                "or use NaiveBayes, which learns as well from one row at a time."
            )
        return []

    def intercept(self, classes: Classes) -> Array:
        _, values = self.weights.among(classes)
        return values[0, 0]

    def unused(self, columns: Names) -> dict[Name, str]:
        return dict.fromkeys(columns, "it does not help to predict the class")

    def overview(self) -> Iterator[tuple[str, pd.DataFrame]]:
        return iter(())
