"""How AutoBayes fits: it plans by searching a sample, and updates keep what it found."""

from dataclasses import dataclass, replace

from posteriori.auto.search import draw_sample, search
from posteriori.data.training import TrainingData
from posteriori.engine.fitted import FittedModel
from posteriori.engine.recipe import Recipe
from posteriori.engine.schema import Plan
from posteriori.runtime.errors import DataError


@dataclass(frozen=True)
class AutoRecipe(Recipe):
    interactions: bool
    seed: int

    @property
    def is_one_pass(self) -> bool:
        return False

    def plan(self, training: TrainingData) -> Plan:
        planned = super().plan(training)
        return search(draw_sample(training, planned, self.seed), planned, self.interactions, self.seed)

    def resume(self, model: FittedModel) -> FittedModel:
        """A model that found no terms has no structure to keep, so it searches the new rows."""
        model = super().resume(model)
        if len(model.statistics.blocks) > 1:
            return model
        return replace(model, statistics=replace(model.statistics, blocks=(), summaries=()))

    def update_reads_twice(self, model: FittedModel) -> bool:
        return super().update_reads_twice(model) or not model.statistics.blocks

    def replan(self, model: FittedModel, training: TrainingData) -> Plan:
        if model.statistics.blocks:
            return model.plan
        return self.plan(replace(training, features=model.schema.names))

    def merge(self, model: FittedModel, other: FittedModel) -> FittedModel:
        model.schema.merge(other.schema)  # a column that only one has is the plainer thing to be told
        if list(model.statistics.blocks) != list(other.statistics.blocks):
            raise DataError(
                "The models cannot be merged: each chose its own structure. Fit one, then make the others "
                "with its refit method, or add their rows to it with partial_fit."
            )
        return super().merge(model, other)
