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
    units: Annotated[Array, "learnt"]
    values: Annotated[Array, "terms variants learnt"]

    @classmethod
    def of(cls, sample: Sample, values: Array) -> "Weights":
        return cls(sample.classes, sample.units, np.ascontiguousarray(values))

    def places(self, labels: Array) -> Array:
        """Where each label stands among those learnt, or -1."""
        known = {label: at for at, label in enumerate(self.labels.tolist())}
        return np.array([known.get(label, -1) for label in labels.tolist()])

    def among(self, classes: Classes) -> tuple[Array, Array]:
        """The units and the values for these classes."""
        places = self.places(classes.labels)
        units, values = (
            np.where(places < 0, own.mean(axis=-1, keepdims=True), own[..., places])
            for own in (self.units, self.values)
        )
        return units, values


class Weighted(Family):
    joint = True
    heading: ClassVar[str]
    variants: ClassVar[Sequence[str]]  # the ways in which each term is estimated
    weights: Weights

    def term_names(self) -> Sequence[Any]:
        raise NotImplementedError

    def tables(self, summary: Any, classes: Classes) -> Iterator[Parameters]:
        return iter(())

    def overview(self) -> Iterator[tuple[str, pd.DataFrame]]:
        names = pd.Index(list(self.term_names()), tupleize_cols=False)
        frame = pd.DataFrame(self.weights.values.mean(axis=2).round(4), names, list(self.variants))
        if len(kept := frame[frame.any(axis=1)]):
            yield (
                f"Weights of {self.heading}",
                kept.iloc[np.argsort(-kept.sum(axis=1).to_numpy(), kind="stable")],
            )

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class CandidateTerms:
    """Candidate terms of one sort, with each judge's evidence from the other folds."""

    evidence: Array  # float32 of shape (terms, variants, classes, judges)
    ridge: Sequence[float]  # the penalty on each variant's weight
    prior_weight: Sequence[float] = ()  # each variant's weight where rows are too few to validate it
    tries: float = 1  # how many chances each term had to look good

    @property
    def flat(self) -> Array:
        """The evidence with each variant as a term of its own."""
        return self.evidence.reshape(-1, *self.evidence.shape[2:])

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

    def __init__(self, weights: Weights, numbers: Names, outgrown_at: float | None) -> None:
        self.weights = weights
        self.numbers = numbers
        # The weight of rows past which a structure from few rows holds them back.
        self.outgrown_at = outgrown_at

    def summarise(self, rows: LabelledBatch, block: Block) -> EmptySummary:
        if self.numbers:
            rows.table.check_numbers(self.numbers, weights=rows.weights)
        return EmptySummary(block.columns)

    def evidence(self, summary: Any, classes: Classes) -> list[Evidence]:
        if self.outgrown_at is not None and classes.weight.sum() > self.outgrown_at:
            classes.notes.append(
                "AutoBayes chose its terms from few rows, and updates keep them. Fit it again on all the rows, "
                "or use NaiveBayes, which learns as well from one row at a time."
            )
        return []

    def intercept(self, classes: Classes) -> Array:
        return self.weights.among(classes)[1][0, 0]

    def unused(self, columns: Names) -> dict[Name, str]:
        return dict.fromkeys(columns, "it does not help to predict the class")

    def overview(self) -> Iterator[tuple[str, pd.DataFrame]]:
        return iter(())
