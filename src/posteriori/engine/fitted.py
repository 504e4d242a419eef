"""A fitted model as an immutable value. An update makes a new one, which is why a failed call changes nothing."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from posteriori.data.files import matching_paths
from posteriori.data.parsing.columns import spread_rows
from posteriori.data.sources.source import Request, Source
from posteriori.data.sources.table import Table
from posteriori.data.training import DataWithTarget, TrainingData
from posteriori.engine.decisions import Decision, cost_matrix, positive_position
from posteriori.engine.estimate import Estimate, class_context
from posteriori.engine.priors import class_prior
from posteriori.engine.promotion import reconsider, without_column
from posteriori.engine.schema import Plan, Schema
from posteriori.engine.scorer import Scorer
from posteriori.engine.settings import Settings
from posteriori.engine.statistics import Statistics, summarise, used_columns
from posteriori.engine.strange_values import Lookout
from posteriori.engine.targets import with_declared_classes
from posteriori.engine.tuning import best_threshold, sketch_scores
from posteriori.families.context import Classes, Parameters
from posteriori.runtime.errors import DataError, ParameterError
from posteriori.runtime.records import Array, Name, Names, Record
from posteriori.runtime.threads import thread_limit
from posteriori.summaries.sketch import Sketch

_FEW_ROWS = 16  # too few to be worth cutting into batches
_GLANCE = 200  # rows


class FittedModel(Record):
    """The columns, summaries and settings of a model. Inspection and export take this, not an estimator.

    The evidence is estimated when it is first needed, so that a run of updates pays for that once.
    """

    name: str  # of the estimator, for headings and messages
    schema: Schema
    statistics: Statistics
    settings: Settings
    # The log odds of the positive class that a threshold is tuned on, and the result.
    training_scores: Sketch | None = None
    tuned_threshold: float | None = None
    held_out_scores: Sketch | None = None
    # In a model from a version 1 file, a class of several equal values gets the floor and borrows no variance,
    # and a constant or collinear column is always left out.
    version_1_variances: bool = False

    # Learning

    @property
    def plan(self) -> Plan:
        return Plan(self.schema, self.statistics.blocks)

    def update(self, training: TrainingData, plan: Plan | None = None, classes: Any = None) -> "FittedModel":
        """The model that has also learnt these rows.

        ``plan`` may add families to this model's own, and ``classes`` may add classes that have no rows yet.
        """
        plan = plan or self.plan
        if classes is not None:
            training = training.with_labels_as_written()
        with thread_limit(self.settings.n_jobs):
            added = summarise(training, plan)
            schema = plan.schema.remembering(training.source, self.request) if added.rows else self.schema
            schema, statistics = reconsider(schema, self.statistics.merge(added))
        statistics = with_declared_classes(statistics, classes, added.rows, known=self.classes)
        model = replace(self, schema=schema, statistics=statistics)
        model.check_priors(complete=False)
        if self.settings.tunes_on_held_out_rows:
            return model.with_scores(held_out=self._scores_if_ready(training))
        return model.tuned_on(training)

    def forget(self, training: TrainingData) -> "FittedModel":
        """The model without these rows, which it must have learnt. A tuned threshold stays as it is."""
        with thread_limit(self.settings.n_jobs):
            removed = summarise(training, self.plan)
        model = replace(self, statistics=self.statistics.subtract(removed))
        model.class_context()  # which checks that given priors still suit the classes
        return model

    def decay(self, factor: float) -> "FittedModel":
        """The model that the same rows would give with their weights multiplied by ``factor``."""
        training, held_out = (
            None if scores is None else scores.scaled(factor)
            for scores in (self.training_scores, self.held_out_scores)
        )
        statistics = self.statistics.scaled(factor)
        return replace(self, statistics=statistics, training_scores=training, held_out_scores=held_out)

    def refit(self, training: TrainingData) -> "FittedModel":
        """A model with the same plan, whose summaries come from these rows alone."""
        return FittedModel(self.name, self.schema, Statistics.empty(), self.settings).update(
            training, self.plan
        )

    def merge(self, other: "FittedModel") -> "FittedModel":
        """The model of the rows of both, with this one's settings."""
        schema = self.schema.merge(other.schema)
        if list(self.statistics.blocks) != list(other.statistics.blocks):
            self.statistics.check_compatible(other.statistics)
        statistics = self.statistics.merge(other.statistics).without(schema.left_out)
        for name in schema.left_out:  # one model may have had too few rows to know an identifier
            statistics = without_column(statistics, name)
        model = replace(self, schema=schema, statistics=statistics)
        model.check_priors(complete=False)
        return model.with_scores_of(other)

    def check_priors(self, *, complete: bool) -> None:
        """Raise if the given priors do not suit the classes. Unless ``complete``, more classes may yet come."""
        if self.settings.priors is not None:
            class_prior(self.settings.priors, self.classes, self.class_weight, complete=complete)

    # The estimate

    @cached_property
    def estimate(self) -> Estimate:
        return Estimate.of(self.statistics, self.settings, self.class_context())

    def with_estimate(self, estimate: Estimate) -> "FittedModel":
        """The same model, which takes this estimate in place of making its own."""
        model = replace(self)
        vars(model)["estimate"] = estimate
        return model

    def _with_same_estimate(self, **changes: Any) -> "FittedModel":
        """For changes that the evidence does not depend on."""
        model = replace(self, **changes)
        return model.with_estimate(self.estimate) if "estimate" in vars(self) else model

    def __getstate__(self) -> dict[str, Any]:
        """A copy keeps the estimate, which may have come from a file and not from this release's formulas."""
        kept = {"estimate": self.estimate} if "estimate" in vars(self) else {}
        return self.contents() | kept

    @property
    def warnings_so_far(self) -> list[str]:
        """Those of the estimate, if there is one yet."""
        return self.estimate.warnings if "estimate" in vars(self) else []

    @cached_property
    def scorer(self) -> Scorer:
        evidence = [shape for of_block in self.estimate.evidence for shape in of_block]
        cap, floor = self.settings.max_evidence, self.settings.min_probability
        return Scorer(self.classes, self.estimate.baseline, evidence, cap, floor)

    @property
    def left_out(self) -> dict[Name, str]:
        """Why each column that gives no evidence is left out."""
        reasons: dict[Name, str] = {}
        for block in self.statistics.blocks:
            reasons |= block.family.unused(block.columns)
        return {**reasons, **self.schema.left_out, **self.estimate.left_out}

    def parameters(self) -> Iterator[Parameters]:
        """The fitted parameters of each column, for people to read."""
        for block, summary in self.statistics.by_block():
            yield from block.family.tables(summary, self.class_context())

    # The classes

    @property
    def classes(self) -> Array:
        """The labels, sorted."""
        return self.statistics.classes

    @property
    def class_weight(self) -> Array:
        return self.statistics.class_weight

    @property
    def prior(self) -> Array:
        return self.class_context().prior

    def class_context(self) -> Classes:
        return class_context(self.classes, self.class_weight, self.settings, self.version_1_variances)

    @cached_property
    def class_positions(self) -> dict[Any, int]:
        return {label: position for position, label in enumerate(self.classes.tolist())}

    # The decision

    @property
    def named_positive(self) -> Any:
        """The class of interest, if the settings name one or a family was built to be about one."""
        built_for = [block.family.class_of_interest() for block in self.statistics.blocks]
        return next((label for label in (self.settings.positive, *built_for) if label is not None), None)

    @cached_property
    def decision(self) -> Decision:
        """The rule that turns this model's probabilities into predictions."""
        settings = self.settings
        positive = positive_position(self.named_positive, self.classes)
        if settings.costs is not None:
            return Decision(positive, costs=cost_matrix(settings.costs, self.classes))
        if settings.threshold is None or positive is None or len(self.classes) < 2:
            return Decision(positive)
        threshold = self.tuned_threshold if settings.tunes_threshold else float(settings.threshold)
        return Decision(positive, threshold)

    @property
    def positive_label(self) -> Any:
        """The class of interest, or None if there is none."""
        positive = self.decision.positive
        return None if positive is None else self.classes.tolist()[positive]

    def with_scoring_options(self, options: Settings) -> "FittedModel":
        """With those of the settings that take effect without another fit."""
        settings = self.settings._replace(
            threshold=options.threshold, positive=options.positive, costs=options.costs, n_jobs=options.n_jobs
        )
        model = self._with_same_estimate(settings=settings, tuned_threshold=None)
        if model.positive_label != self.positive_label:  # the scores are those of the other class
            return model._with_same_estimate(training_scores=None, held_out_scores=None)
        return model.with_scores()

    def tuned_on(self, training: TrainingData) -> "FittedModel":
        """With a threshold for accuracy tuned on these rows too, if there is one. That takes another pass."""
        if not self.settings.tunes_threshold or self.decision.positive is None:
            return self
        return self.with_scores(training=self._scores(training))

    def _scores(self, training: TrainingData) -> Sketch:
        sketch_batch = partial(sketch_scores, scorer=self.scorer, positive_label=self.positive_label)
        with thread_limit(self.settings.n_jobs):
            return training.map_reduce(sketch_batch, Sketch.merge, self.request)

    def _scores_if_ready(self, training: TrainingData) -> Sketch | None:
        """Rows that are about to be learnt are held out from this model, which may be too young to score."""
        if self.decision.positive is not None and self.statistics.rows:
            with suppress(DataError, ParameterError):
                return self._scores(training)
        return None

    def with_scores_of(self, other: "FittedModel") -> "FittedModel":
        if other.positive_label != self.positive_label:
            return self
        return self.with_scores(training=other.training_scores, held_out=other.held_out_scores)

    def with_scores(self, *, training: Sketch | None = None, held_out: Sketch | None = None) -> "FittedModel":
        """With these scores added to its own, and the threshold tuned on them all."""
        training = _merged_scores(self.training_scores, training)
        held_out = _merged_scores(self.held_out_scores, held_out)
        scores = held_out if self.settings.tunes_on_held_out_rows else training
        measure = self.settings.threshold
        threshold = (
            best_threshold(scores, measure) if scores is not None and isinstance(measure, str) else None
        )
        return self._with_same_estimate(
            training_scores=training, held_out_scores=held_out, tuned_threshold=threshold
        )

    # New rows

    @cached_property
    def columns(self) -> Names:
        """The columns that new data must have."""
        return used_columns(self.statistics.blocks)

    @cached_property
    def request(self) -> Request:
        return Request(self.columns, self.schema.kinds, len(self.classes))

    @cached_property
    def lookout(self) -> Lookout:
        return Lookout(self.schema, self.statistics, self.columns)

    def open(self, data: Any) -> Source:
        """Anything that holds rows, as a source with this model's names for the columns."""
        rows = data.source if isinstance(data, DataWithTarget) else data
        return self.schema.open(rows, self.request, self.name)

    def open_labelled(self, data: Any, target: Any = None, weight: Any = None) -> TrainingData:
        """As ``open``, with labels. The target and weight columns default to those of training."""
        if isinstance(data, str) and not matching_paths(data):
            self.schema.refuse_lone_text(data)
        training = TrainingData.of(
            data, target, weight, (self.schema.target, self.schema.weight), expected=self.schema.names
        )
        source = self.schema.conform(training.source, self.request, self.name, training.features)
        return replace(training, source=source, more_to_come=True).for_classes(self.classes)

    def score(self, data: Any) -> Any:
        """The probability of each class for each row, of shape (rows, classes). It is lazy for Dask."""
        return self.collect(self.open(data), self.scorer.proba, len(self.classes))

    def warn_of_strange_values(self, source: Source) -> None:
        """As ``collect`` does, for a pass that does not go through it. Files are judged by their first rows."""
        if source.named:
            head = source.head(self.request, _GLANCE)
            self.collect(head.take(spread_rows(len(head), _GLANCE)), self.scorer.scores, len(self.classes))

    def collect(
        self, source: Source, compute: Callable[[Table], Array], *shape: int, dtype: Any = float
    ) -> Any:
        """Run ``compute`` on every batch. ``shape`` and ``dtype`` are those of its result for one row."""
        if isinstance(source, Table) and 0 < source.row_count <= _FEW_ROWS:
            return compute(source)
        with thread_limit(self.settings.n_jobs), self.lookout.watching(source, compute) as compute:
            return source.collect(compute, self.request, np.empty((0, *shape), dtype))


def _merged_scores(first: Sketch | None, second: Sketch | None) -> Sketch | None:
    if first is None or second is None:
        return second if first is None else first
    return first.merge(second)
