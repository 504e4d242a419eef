"""How AutoBayes fits: it plans by searching a sample, and updates keep what it found."""

from dataclasses import dataclass, replace

from posteriori.auto.search import SearchRows, draw_sample, search
from posteriori.auto.terms.token_family import TokenEvidence
from posteriori.data.training import TrainingData
from posteriori.engine.fitted import FittedModel
from posteriori.engine.recipe import Recipe
from posteriori.engine.schema import Plan
from posteriori.runtime.errors import DataError
from posteriori.runtime.mentions import mention
from posteriori.summaries.totals import Totals


@dataclass(frozen=True)
class AutoRecipe(Recipe):
    interactions: bool
    seed: int

    @property
    def is_one_pass(self) -> bool:
        return False

    def plan(self, training: TrainingData) -> Plan:
        plan, _ = self._search(training, super().plan(training))
        return plan

    def _search(self, training: TrainingData, planned: Plan) -> tuple[Plan, SearchRows]:
        rows = draw_sample(training, planned, self.seed)
        return search(rows, planned, self.interactions, self.seed), rows

    def replan(self, model: FittedModel, training: TrainingData) -> Plan:
        """Only a search can give a column terms."""
        return model.plan

    def forget(self, model: FittedModel, training: TrainingData) -> FittedModel:
        """The terms stay, except for the words that no row has any more."""
        smaller = super().forget(model, training)
        blocks, summaries = list(smaller.statistics.blocks), list(smaller.statistics.summaries)
        for position, (block, before) in enumerate(model.statistics.by_block()):
            after = summaries[position]
            if (
                isinstance(block.family, TokenEvidence)
                and isinstance(before, Totals)
                and isinstance(after, Totals)
            ):
                family, summaries[position] = block.family.without_forgotten(before, after)
                blocks[position] = block._replace(family=family)
        return replace(smaller, statistics=replace(smaller.statistics, blocks=blocks, summaries=summaries))

    def merge(self, model: FittedModel, other: FittedModel) -> FittedModel:
        model.schema.merge(other.schema)  # a column that only one has is the plainer thing to be told
        if list(model.statistics.blocks) != list(other.statistics.blocks):
            raise DataError(
                "The models cannot be merged: each chose its own structure. Fit one, then make the others "
                f"from it with {mention('refit')}, or add their rows to it with {mention('partial_fit')}."
            )
        return super().merge(model, other)
