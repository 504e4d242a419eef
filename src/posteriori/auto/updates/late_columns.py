"""Terms for columns that were empty at first, in a model whose earlier rows are not at hand.

Such a model keeps its terms. The late columns are searched by themselves, and their evidence then gets one more
weight: that which it earns beside what the model already says.
"""

from copy import copy
from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from posteriori.auto.recipe import AutoRecipe
from posteriori.auto.search import draw_sample, search
from posteriori.auto.terms.column_terms import OneColumnTerms
from posteriori.auto.terms.weighted import Weighted
from posteriori.auto.updates.signs import has_value
from posteriori.data.labels import LabelledBatch, unite_classes
from posteriori.data.training import TrainingData
from posteriori.engine.fitted import FittedModel
from posteriori.engine.planning import plan_columns
from posteriori.engine.schema import Plan, Schema
from posteriori.engine.statistics import Statistics, used_columns
from posteriori.families.family import Block
from posteriori.runtime.records import Array, Names

_FEWEST_VALUES = 100  # these terms are chosen once, so they wait for enough rows to choose well
_NO_HELP = "it has not helped to predict the class so far"
_FACTORS = np.linspace(0, 1, 11)
_LEAST_GAIN = 2.0  # in log likelihood, which is about what chance gives one weight in twenty


def with_late_columns(model: FittedModel, at_hand: TrainingData, recipe: AutoRecipe) -> FittedModel:
    """The model with terms for those of its empty columns that have enough values in these rows."""
    waiting = model.schema.empty_columns
    table = at_hand.source.preview(waiting)
    is_known = {name: has_value(table.column(name)) for name in waiting}
    late = [name for name in waiting if is_known[name].sum() >= _FEWEST_VALUES]
    if not late:
        return model
    weights = at_hand.side_arrays["weights"] * np.any([is_known[name] for name in late], axis=0)
    with_values = replace(at_hand, side_arrays={**at_hand.side_arrays, "weights": weights})
    found = plan_columns(with_values, recipe.rules, late)
    schema = replace(model.schema, conventions=at_hand.source.conventions)
    planned = Plan(schema.extended(found.schema, late), found.blocks)
    drawn = draw_sample(with_values, planned, recipe.seed)
    schema, (*blocks, _) = search(drawn, planned, interactions=False, seed=recipe.seed)

    rows = drawn.batch._replace(table=drawn.batch.table.parsed(model.request))
    factor = _best_factor(model, _joined(model, blocks, rows), rows) if blocks else 0.0
    blocks = [block._replace(family=_scaled(block, factor)) for block in blocks if factor]
    return replace(_joined(model, blocks, rows), schema=_still_waiting(schema, late, used_columns(blocks)))


def _still_waiting(schema: Schema, late: Names, used: Names) -> Schema:
    """Columns that did not help go on waiting, since more rows may show that they do."""
    waiting = [name for name in late if name not in used and name not in schema.left_out]
    return replace(
        schema,
        kinds={name: kind for name, kind in schema.kinds.items() if name not in waiting},
        left_out={**schema.left_out, **dict.fromkeys(waiting, _NO_HELP)},
        empty_columns=(*schema.empty_columns, *waiting),
    )


def _joined(model: FittedModel, blocks: list[Block], rows: LabelledBatch) -> FittedModel:
    added, known = Statistics.of(rows, blocks).with_classes(model.classes), model.statistics
    statistics = replace(
        known, blocks=[*blocks, *known.blocks], summaries=[*added.summaries, *known.summaries]
    )
    return replace(model, statistics=statistics)


def _best_factor(before: FittedModel, after: FittedModel, rows: LabelledBatch) -> float:
    """How much of the evidence that ``after`` adds makes the rows' classes likeliest."""
    _, _, positions = unite_classes(before.classes, rows.classes)
    truth = np.arange(len(rows.labels)), positions[rows.labels]
    old, new = (np.nan_to_num(model.scorer.log_proba(rows.table), neginf=-700) for model in (before, after))

    def log_likelihood(factor: float) -> float:
        scores: Array = old + factor * (new - old)
        return float(rows.weights @ (scores[truth] - logsumexp(scores, axis=1)) / rows.weights.mean())

    fits = np.array(list(map(log_likelihood, _FACTORS)))
    return float(_FACTORS[fits.argmax()]) if fits.max() - fits[0] > _LEAST_GAIN else 0.0


def _scaled(block: Block, factor: float) -> Weighted:
    family = copy(block.family)
    assert isinstance(family, Weighted)
    family.weights = replace(family.weights, values=factor * family.weights.values)
    if isinstance(family, OneColumnTerms):  # it would offset the search's own intercepts, which are not used
        family.if_missing = replace(family.if_missing, values=np.zeros_like(family.if_missing.values))
    return family
