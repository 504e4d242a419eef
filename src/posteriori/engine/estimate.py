"""From summaries to evidence: the step at which smoothing and priors come in."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated

import numpy as np
from scipy.special import xlogy

from posteriori.engine.priors import class_prior, class_shares
from posteriori.engine.settings import Settings
from posteriori.engine.statistics import Statistics
from posteriori.evidence.shape import Evidence
from posteriori.families.context import Classes
from posteriori.families.family import Block
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array, Name, Record
from posteriori.runtime.threads import thread_limit


class Estimate(Record):
    """What the families make of the summaries. A model file holds it, so loading changes no prediction."""

    baseline: Annotated[Array, "classes"]  # the log prior, plus any intercepts
    evidence: Sequence[Sequence[Evidence]]  # of each block
    notes: Sequence[str]  # what the families noticed about the data
    left_out: Mapping[Name, str]  # the columns that they found they could not use, and why

    @classmethod
    def of(cls, statistics: Statistics, settings: Settings, classes: Classes) -> "Estimate":
        _check_classes(classes, settings)
        with thread_limit(settings.n_jobs):
            evidence = [block.family.evidence(summary, classes) for block, summary in statistics.by_block()]
        baseline = baseline_of(statistics.blocks, classes, settings)
        return cls(baseline, evidence, list(dict.fromkeys(classes.notes)), classes.left_out)

    @cached_property
    def warnings(self) -> list[str]:
        left_out = [f"Column {name!r} is left out as {reason}." for name, reason in self.left_out.items()]
        return [*self.notes, *left_out]


def class_context(labels: Array, weight: Array, settings: Settings, version_1_variances: bool) -> Classes:
    """What a family is told about the classes, with no notes yet."""
    priors = settings.priors
    shares = class_shares(priors, weight)
    if priors is None:
        return Classes(labels, weight, shares, shares, version_1_variances)
    # A mapping may name classes that a later update will bring. A list of priors cannot.
    prior = class_prior(priors, labels, weight, complete=not isinstance(priors, Mapping))
    return Classes(labels, weight, shares, prior, version_1_variances)


def baseline_of(blocks: Sequence[Block], classes: Classes, settings: Settings) -> Array:
    """Each class's score before any evidence: its log prior, plus any intercepts."""
    prior = classes.prior if settings.uses_prior(blocks) else np.ones(len(classes))
    baseline = xlogy(1, prior)  # which takes the log of 0 without a warning
    for block in blocks:
        intercept = block.family.intercept(classes)
        if isinstance(intercept, np.ndarray) or intercept:
            baseline += intercept
    return baseline


def _check_classes(classes: Classes, settings: Settings) -> None:
    count = len(classes)
    if (settings.min_probability or 0) * count >= 1:
        raise ParameterError(f"{mention('min_probability')} must be under 1/{count} with {count} classes.")
    if count == 1:
        (label,) = classes.labels.tolist()
        classes.notes.append(f"The data has only one class, {label!r}, so it is always predicted.")
