"""From rows to the blocks of a model: draw a sample, find the features that matter, and weigh their terms."""

import heapq
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from posteriori.auto.roles import FEWEST_ROWS, Roles
from posteriori.auto.selection.ranks import Feature, features_of
from posteriori.auto.selection.relevance import association
from posteriori.auto.selection.sample import Sample, assign_folds
from posteriori.auto.terms.text_terms import TokenOffer
from posteriori.auto.terms.token_matrix import Bag
from posteriori.auto.terms.weighted import Intercept, Weights
from posteriori.auto.weighing import Weighed, validation_size, weigh
from posteriori.data.labels import LabelledBatch
from posteriori.data.sampling import draw
from posteriori.data.sources.source import Request
from posteriori.data.training import TrainingData
from posteriori.engine.schema import Plan, Schema
from posteriori.engine.statistics import used_columns
from posteriori.families.family import Block
from posteriori.runtime import limits
from posteriori.runtime.errors import LimitError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.mentions import mention
from posteriori.runtime.records import Array
from posteriori.runtime.threads import serial_blas

# Each column's table holds about a hundred numbers for each class. Only a table too wide for that is thinned.
_MOST_COLUMNS, _CLASS_COLUMNS = 5000, 100_000
_LEAST_SHARE, _MOST_EMPHASIS = 0.1, 100  # in placing ranges, a class counts for a tenth of an equal share
_OUTGROWN = 10  # times the rows of a small search


class SearchRows(NamedTuple):
    """The rows to search, in memory."""

    batch: LabelledBatch
    total: int  # the number of rows that they were drawn from


def draw_sample(training: TrainingData, planned: Plan, seed: int) -> SearchRows:
    """As many rows as the search can afford. ``planned`` says which columns hold what."""
    size = Roles.of(planned.blocks, training.source).sample_size(training.source)
    request = Request(used_columns(planned.blocks), planned.schema.kinds)
    return SearchRows(*draw(training, request, size, seed))


def search(rows: SearchRows, planned: Plan, interactions: bool, seed: int) -> Plan:
    """The terms and weights that suit these rows. The last block holds the intercepts and the unused columns."""
    drawn, schema = rows.batch, planned.schema
    class_count = len(drawn.classes)
    if class_count > limits.AUTO_CLASSES:
        raise LimitError(
            f"The target has more than {limits.AUTO_CLASSES:,} classes, which is the limit for AutoBayes. "
            f"If it is the right column, use {mention('NaiveBayes')}."
        )
    roles = Roles.of(planned.blocks, drawn.table)
    weighed = Weighed([], Weights(drawn.classes, np.ones(class_count), np.zeros((1, 1, class_count))), False)
    if class_count > 1:
        with serial_blas():
            features, passed_over = _features(drawn, roles, schema)
            weighed = _weigh_sample(rows, roles, features, passed_over, interactions, seed)

    accounted_for = {*used_columns(weighed.blocks), *schema.left_out}
    unused = tuple(name for name in used_columns(planned.blocks) if name not in accounted_for)
    unused_numbers = tuple(name for name in (*roles.numbers, *roles.counts) if name not in accounted_for)
    outgrown_at = _OUTGROWN * float(drawn.weights.sum()) if rows.total < FEWEST_ROWS // 2 else None
    intercept = Intercept(
        weighed.intercept, unused_numbers, outgrown_at, weighed.found_nothing, searches_again=True
    )
    return Plan(replace(schema, undecided=()), [*weighed.blocks, Block(intercept, unused)])


def _features(drawn: LabelledBatch, roles: Roles, schema: Schema) -> tuple[list[Feature], int]:
    """The features worth a closer look, and how many were passed over."""
    class_count = len(drawn.classes)
    dates = [name for name, kind in schema.kinds.items() if kind is Kind.DATE]
    every_feature = features_of(drawn.table, roles.numbers, dates, roles.categories, drawn.weights)
    features = (feature for feature in every_feature if feature.varies)
    column_count = len(roles.numbers) + len(roles.categories)
    most = min(_MOST_COLUMNS, _CLASS_COLUMNS // class_count)
    if column_count <= most:
        return list(features), 0
    weights = drawn.weights / drawn.weights.mean()
    best = heapq.nlargest(
        most, features, key=lambda feature: round(association(feature, drawn.labels, weights, class_count), 6)
    )
    return best, column_count - most


def _weigh_sample(
    rows: SearchRows,
    roles: Roles,
    features: Sequence[Feature],
    passed_over: int,
    interactions: bool,
    seed: int,
) -> Weighed:
    drawn = rows.batch
    bags = [Bag.of_text(drawn.table, name, family) for name, family in roles.texts.items()]
    if roles.counts:
        bags.append(Bag.of_counts(drawn.table, roles.counts))
    validated = validation_size(len(drawn.classes), len(features), len(bags))
    sample = assign_folds(drawn, features, [bag.marks for bag in bags], validated, seed)
    emphasis = _emphasis(sample)
    features = [feature.of_rows(sample.rows, emphasis) for feature in features]
    has_every_row = rows.total == len(drawn.labels)
    tokens = [TokenOffer(sample, bag, has_every_row) for bag in bags]
    return weigh(sample, features, passed_over, tokens, interactions)


def _emphasis(sample: Sample) -> Array:
    """Weights by which to cut and clip columns. A rare class counts for more, so that its ranges keep detail."""
    shares = np.bincount(sample.labels, sample.weights) / sample.weights.sum()
    emphasis = np.clip(_LEAST_SHARE / len(shares) / shares, 1, _MOST_EMPHASIS)
    return sample.weights * emphasis[sample.labels]
