"""Updates that search again when their rows bring what the model's terms cannot learn.

A search chooses other terms, and their summaries can only come from the rows at hand. So it needs nearly all the
rows. Without them the terms stay, a late column gets terms beside them, and a new class gets the others' weights.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from posteriori.auto.recipe import AutoRecipe
from posteriori.auto.roles import FEWEST_ROWS
from posteriori.auto.search import SearchRows, draw_sample, search
from posteriori.auto.terms.token_family import TokenEvidence
from posteriori.auto.updates.held_rows import HeldRows, joined, searchable_columns
from posteriori.auto.updates.late_columns import with_late_columns
from posteriori.auto.updates.memory import MOST_BYTES, Arrival, RowMemory
from posteriori.auto.updates.signs import CLASS, COLUMN, FIT_GROWTH, STREAM_GROWTH, has_terms
from posteriori.data.labels import LabelledBatch
from posteriori.data.parsing.conventions import Conventions
from posteriori.data.sampling import draw
from posteriori.data.sources.source import Request
from posteriori.data.training import TrainingData
from posteriori.engine.fitted import FittedModel
from posteriori.engine.planning import plan_columns
from posteriori.engine.recipe import Recipe
from posteriori.engine.schema import Plan, Schema
from posteriori.engine.statistics import Statistics, summarise
from posteriori.runtime import limits
from posteriori.runtime.errors import warn
from posteriori.runtime.threads import thread_limit

_LEAST_SHARE = 0.8  # of the rows' weight; a fit on four fifths of them is all but as good as one on all
_MEASURED_ROWS = 200
_NOT_GIVEN = "the latest update did not have it"


class _Update(NamedTuple):
    """An update that has been learnt under the old terms."""

    model: FittedModel
    conventions: Conventions  # with those of any column that has its first values
    arrival: Arrival
    too_large: TrainingData | None  # all its rows, if the arrival is only a sample of them
    share: float  # the weight of its rows and of those held, as a share of all that the model has learnt

    def is_due(self, sort: str) -> bool:
        return any(sign.sort == sort for sign in self.arrival.due)


@dataclass(frozen=True)
class RecoveringRecipe(AutoRecipe):
    """AutoBayes's recipe, with the memory of one estimator."""

    memory: RowMemory

    def _search(self, training: TrainingData, planned: Plan) -> tuple[Plan, SearchRows]:
        plan, rows = super()._search(training, planned)
        if self.memory.is_new:  # any later search is of a fold, to tune a threshold on
            self.memory.hold_sample(plan, rows)
            self.memory.searched(plan, rows, STREAM_GROWTH if training.more_to_come else FIT_GROWTH)
        return plan, rows

    def forget(self, model: FittedModel, training: TrainingData) -> FittedModel:
        model = super().forget(model, training)
        self.memory.clear()  # or a search would bring the rows back
        return model

    def decay(self, model: FittedModel, factor: float) -> FittedModel:
        model = super().decay(model, factor)
        self.memory.decay(factor)
        return model

    def update(self, model: FittedModel, training: TrainingData, classes: Any = None) -> FittedModel:
        if not self.memory.is_of_use(model):
            return super().update(model, training, classes)
        with thread_limit(self.settings.n_jobs), training.repeatable() as training:
            updated = super().update(model, training, classes)
            if updated.statistics.rows == model.statistics.rows:
                return updated
            update = self._received(model, updated, training)
            if update.arrival.due and self._can_search(update):
                return self._searched_again(update)
            if update.is_due(COLUMN):
                updated = with_late_columns(updated, self._at_hand(update), self)
        self.memory.add(update.arrival)
        return updated

    def _received(self, before: FittedModel, after: FittedModel, training: TrainingData) -> _Update:
        # This schema also says how to read the columns that have had no value until now.
        schema = Recipe.replan(self, after, training).schema
        rows = _drawn_to_hold(training, schema, self.seed)
        arrival = self.memory.receive(before, rows.table, rows.classes[rows.labels], rows.weights)
        is_held_whole = len(rows.labels) == after.statistics.rows - before.statistics.rows
        added_weight = after.class_weight.sum() - before.class_weight.sum()
        share = (self.memory.weight + added_weight) / after.class_weight.sum()
        return _Update(after, schema.conventions, arrival, None if is_held_whole else training, share)

    def _at_hand(self, update: _Update) -> TrainingData:
        schema = replace(update.model.schema, conventions=update.conventions)
        return joined([*self.memory.pieces(), update.arrival.rows], schema)

    def _can_search(self, update: _Update) -> bool:
        model = update.model
        if len(model.classes) > limits.AUTO_CLASSES:
            return False
        if not has_terms(model.plan):  # so there are no summaries to lose
            return True
        pieces = [*self.memory.pieces(), update.arrival.rows]
        labels_at_hand = {label for piece in pieces for label in piece.labels.tolist()}
        if not labels_at_hand.issuperset(model.classes[model.class_weight > 0].tolist()):
            return False
        # Tokens can score a new class without a search. Other terms need one, even if it has only the sample.
        has_tokens = any(isinstance(block.family, TokenEvidence) for block in model.statistics.blocks)
        needs_the_sample = update.is_due(CLASS) and not has_tokens
        return update.share >= _LEAST_SHARE or (needs_the_sample and self.memory.holds_a_sample)

    def _searched_again(self, update: _Update) -> FittedModel:
        model, at_hand = update.model, self._at_hand(update)
        planned = self._planned_afresh(update, at_hand)
        rows = draw_sample(at_hand, planned, self.seed)
        if update.too_large is not None:
            rows = rows._replace(total=model.statistics.rows)
        plan = search(rows, planned, self.interactions, self.seed)
        counted = self._counted(update, at_hand, plan).with_classes(model.classes)
        statistics = replace(model.statistics, blocks=counted.blocks, summaries=counted.summaries)
        searched = FittedModel(model.name, plan.schema, statistics, model.settings)
        searched = self._tuned(searched, at_hand, keep_plan=True)
        if update.share < _LEAST_SHARE and has_terms(model.plan):
            warn(
                f"AutoBayes chose its terms again for a new class, and counted them on the {update.share:.0%} of "
                "its rows that it holds. Fit it again to use them all."
            )
        self.memory.add(update.arrival)
        self.memory.searched(plan, rows, STREAM_GROWTH)
        return searched

    def _planned_afresh(self, update: _Update, at_hand: TrainingData) -> Plan:
        """The first rows may have been too few to tell text from categories, or either from identifiers.

        A column that the update lacks must wait, or its absence would pass for a sign of that update's classes.
        """
        old = update.model.schema
        absent = tuple(update.arrival.rows.absent_columns(old))
        names = searchable_columns(old)
        if absent:
            names = tuple(name for name in names if name not in absent)
        found = plan_columns(at_hand, self.rules, names)
        left_out = {**dict.fromkeys(absent, _NOT_GIVEN), **old.left_out}
        unplanned = replace(
            old, kinds={}, left_out=left_out, empty_columns=absent, conventions=update.conventions
        )
        return Plan(unplanned.extended(found.schema, names), found.blocks)

    def _counted(self, update: _Update, at_hand: TrainingData, plan: Plan) -> Statistics:
        if update.too_large is None:
            return summarise(at_hand, plan)
        counted, earlier = summarise(update.too_large, plan), self.memory.pieces()
        return counted.merge(summarise(joined(earlier, update.model.schema), plan)) if earlier else counted


def _drawn_to_hold(training: TrainingData, schema: Schema, seed: int) -> LabelledBatch:
    """The rows of an update, or as many as would fill half of the memory."""
    source, names = training.source, searchable_columns(schema)
    if schema.empty_columns or source.names != names:
        given = set(source.names) - set(schema.empty_columns)
        names = tuple(name for name in names if name in given)
    head = source.preview(names).slice(0, _MEASURED_ROWS)
    unused = np.zeros(len(head))
    head_bytes = HeldRows.of(head, schema, unused, unused).nbytes
    size = MOST_BYTES // 2 * len(head) // max(1, head_bytes)
    rows, _ = draw(training, Request(names, schema.kinds), max(size, FEWEST_ROWS), seed)
    return rows
