"""A fitted model's state. An update makes a new one, which is why a failed call changes nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

from posteriori.data.source import Request
from posteriori.evidence.shape import Evidence
from posteriori.families.context import Classes, Parameters
from posteriori.families.family import Block
from posteriori.models.priors import class_prior, class_shares
from posteriori.models.schema import Schema
from posteriori.models.scorer import Scorer
from posteriori.models.tally import Tally, used_columns
from posteriori.runtime.errors import ParameterError, warn
from posteriori.runtime.records import Name, Names, Record
from posteriori.runtime.threads import using
from posteriori.summaries.sketch import Sketch


class Settings(NamedTuple):
    """The estimator's parameters that matter after the rows are summarised."""

    priors: Any = None
    max_evidence: float | None = None
    min_probability: float | None = None
    n_jobs: int | None = None
    ignore_prior: bool = False

    def uses_prior(self, blocks: Sequence[Block]) -> bool:
        """A model made only of families that do without a prior has none, unless one is given."""
        if self.ignore_prior:
            return False
        return self.priors is not None or not blocks or any(block.family.uses_prior() for block in blocks)


class Fit(Record):
    schema: Schema
    tally: Tally
    settings: Settings
    training_scores: Sketch | None = None  # from which a threshold is tuned
    told: set[str] | None = field(default_factory=set)  # notes already given as warnings; None keeps quiet

    def new_classes(self) -> Classes:
        tally, priors = self.tally, self.settings.priors
        prior = class_prior(
            priors, tally.classes, tally.class_weight, complete=not isinstance(priors, Mapping)
        )
        return Classes(tally.classes, tally.class_weight, class_shares(priors, tally.class_weight), prior)

    @cached_property
    def _estimate(self) -> tuple[Scorer, Classes]:
        """Made when first needed, so that a run of small updates pays for it once."""
        tally, settings, classes = self.tally, self.settings, self.new_classes()
        if (settings.min_probability or 0) * len(classes) >= 1:
            raise ParameterError(
                f"min_probability must be under 1/{len(classes)} with {len(classes)} classes."
            )
        if len(classes) == 1:
            classes.notes.append(
                f"The data has only one class, {classes.labels.tolist()[0]!r}, so it is always predicted."
            )
        with using(settings.n_jobs):
            evidence: list[Evidence] = []
            for block, summary in zip(tally.blocks, tally.summaries, strict=True):
                evidence += block.family.evidence(summary, classes)
        with np.errstate(divide="ignore"):
            baseline = np.log(classes.prior) if settings.uses_prior(tally.blocks) else np.zeros(len(classes))
        for block in tally.blocks:
            baseline = baseline + block.family.intercept(classes)
        if self.told is not None:
            for note in [note for note in dict.fromkeys(classes.notes) if note not in self.told]:
                warn(note)
                self.told.add(note)
        return Scorer(
            tally.classes, baseline, evidence, settings.max_evidence, settings.min_probability
        ), classes

    @cached_property
    def scorer(self) -> Scorer:
        return self._estimate[0]

    @property
    def classes(self) -> Classes:
        return self._estimate[1]

    @cached_property
    def columns(self) -> Names:
        """The columns that new data must have."""
        return used_columns(self.tally.blocks)

    @cached_property
    def class_positions(self) -> dict[Any, int]:
        return {label: at for at, label in enumerate(self.tally.classes.tolist())}

    @cached_property
    def request(self) -> Request:
        return Request(self.columns, self.schema.kinds, len(self.tally.classes))

    @property
    def left_out(self) -> dict[Name, str]:
        return {**self.schema.left_out, **self.classes.left_out}

    def with_scores(self, *sketches: Sketch | None) -> "Fit":
        """With these training scores merged as its own."""
        known = [sketch for sketch in sketches if sketch is not None]
        state = replace(self, training_scores=reduce(Sketch.merge, known) if known else None)
        if "_estimate" in vars(self):
            vars(state)["_estimate"] = self._estimate
        return state

    def parameters(self) -> Iterator[Parameters]:
        for block, summary in zip(self.tally.blocks, self.tally.summaries, strict=True):
            yield from block.family.tables(summary, self.new_classes())
