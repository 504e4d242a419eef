"""How to fit a model: what an estimator's parameters come to, without the estimator."""

from dataclasses import dataclass, replace
from typing import Any

from posteriori.data.training import TrainingData
from posteriori.engine.decisions import check_named_classes
from posteriori.engine.fitted import FittedModel
from posteriori.engine.folds import Stratified
from posteriori.engine.held_out import held_out_scores, refitted_models, summarise_pieces
from posteriori.engine.planning import Rules, plan_columns
from posteriori.engine.schema import Plan
from posteriori.engine.settings import Settings
from posteriori.engine.statistics import summarise
from posteriori.engine.targets import check_has_rows, check_is_categorical, with_declared_classes
from posteriori.runtime.errors import warn
from posteriori.runtime.mentions import mention
from posteriori.runtime.threads import thread_limit

# Five, as in scikit-learn's TunedThresholdClassifierCV. The seed is not that of any outer folds by default.
_TUNING_FOLDS = Stratified(count=5, seed=2**31)


@dataclass(frozen=True)
class Recipe:
    """Chooses a family for each column by its type. A subclass may plan in a way of its own."""

    name: str
    rules: Rules
    settings: Settings

    @property
    def is_one_pass(self) -> bool:
        """Whether summarising the rows once is all that fitting does, so that folds can be merged."""
        return not self.settings.tunes_threshold

    def plan(self, training: TrainingData) -> Plan:
        return plan_columns(training, self.rules)

    def fit(self, training: TrainingData) -> FittedModel:
        """The model of these rows, which are all that there are."""
        training = replace(training, more_to_come=False)
        with thread_limit(self.settings.n_jobs), training.repeatable(needed=not self.is_one_pass) as training:
            model = self._summarised(training, classes=None)
            check_is_categorical(model.statistics, training.target)
            model.check_priors(complete=True)
            if training.select is None:  # the rows of a fold may lack a rare class
                check_named_classes(self.settings.positive, self.settings.costs, model.classes)
            model = self._tuned(model, training)
        if (
            self.settings.tunes_threshold
            and model.decision.positive is not None
            and model.decision.is_likeliest
        ):
            warn(
                f"There are too few rows to tune {mention('threshold')}, so the likeliest class is predicted."
            )
        return model

    def begin(self, training: TrainingData, classes: Any = None) -> FittedModel:
        """The model of the first of several batches. Later ones may bring more classes."""
        training = replace(training, more_to_come=True)
        with thread_limit(self.settings.n_jobs), training.repeatable(needed=not self.is_one_pass) as training:
            model = self._summarised(training, classes)
            model.check_priors(complete=False)
            return self._tuned(model, training)

    def _summarised(self, training: TrainingData, classes: Any) -> FittedModel:
        plan = self.plan(training)
        statistics = summarise(training, plan)
        check_has_rows(statistics)
        statistics = with_declared_classes(statistics, classes, statistics.rows)
        class_count = len(statistics.classes)
        if self.settings.threshold is not None and self.settings.positive is None and class_count > 2:
            warn(
                f"{mention('threshold')} is for two classes, so with {class_count} it has no effect. "
                f"Name the class that it is for with {mention('positive')}."
            )
        return FittedModel(self.name, plan.schema, statistics, self.settings)

    def _tuned(self, model: FittedModel, training: TrainingData, *, keep_plan: bool = False) -> FittedModel:
        """``model``, which has just learnt these rows, with its threshold tuned if it is to be."""
        if not self.settings.tunes_on_held_out_rows:
            return model.tuned_on(training)
        cases = max(model.statistics.rows, model.class_weight.sum())
        if model.decision.positive is None or cases < 2 * _TUNING_FOLDS.count:
            return model
        untuned = replace(self, settings=self.settings._replace(threshold=None))
        training = replace(training, even_batches=True)  # every pass must deal the same folds
        if keep_plan or untuned.is_one_pass:
            pieces = summarise_pieces(training, model.plan, _TUNING_FOLDS)
            models = [replace(model, statistics=part) for part in _TUNING_FOLDS.training_statistics(pieces)]
        else:
            models = list(refitted_models(untuned.fit, training, _TUNING_FOLDS))
        scores = held_out_scores(models, training, _TUNING_FOLDS, model.positive_label)
        return model.with_scores(held_out=scores)

    def update(self, model: FittedModel, training: TrainingData, classes: Any = None) -> FittedModel:
        """``model`` with these rows added, under this recipe's settings."""
        model = self.resume(model)
        reads_twice = self.update_reads_twice(model)
        with thread_limit(self.settings.n_jobs), training.repeatable(needed=reads_twice) as training:
            return model.update(training, self.replan(model, training), classes)

    def forget(self, model: FittedModel, training: TrainingData) -> FittedModel:
        return model.forget(training)

    def decay(self, model: FittedModel, factor: float) -> FittedModel:
        return model.decay(factor)

    def refit(self, model: FittedModel, training: TrainingData) -> FittedModel:
        """A model with the plan of ``model``, whose summaries come from these rows alone."""
        with training.repeatable(needed=self.settings.tunes_threshold) as training:
            refitted = replace(model, settings=self.settings).refit(training)
            check_has_rows(refitted.statistics)
            if self.settings.tunes_on_held_out_rows:
                return self._tuned(refitted, training, keep_plan=True)
            return refitted

    def merge(self, model: FittedModel, other: FittedModel) -> FittedModel:
        return replace(model, settings=self.settings).merge(other)

    def resume(self, model: FittedModel) -> FittedModel:
        """The model that an update builds on. Parameters may have changed since it was fitted."""
        return replace(model, settings=self.settings)

    def update_reads_twice(self, model: FittedModel) -> bool:
        return self.settings.tunes_threshold

    def replan(self, model: FittedModel, training: TrainingData) -> Plan:
        """The model's plan, with a family for any column that has had no value until now."""
        schema = model.schema
        arrived = [name for name in schema.empty_columns if name in training.source.names]
        if not arrived:
            return model.plan
        found = plan_columns(replace(training, features=schema.names, excluded={}), self.rules, arrived)
        return Plan(schema.extended(found.schema, arrived), [*model.statistics.blocks, *found.blocks])
