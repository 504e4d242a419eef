"""Gathering what the report says, and filling its template."""

import os
from collections import Counter
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from posteriori import __version__
from posteriori.auto.terms.weighted import Weighted
from posteriori.engine.fitted import FittedModel
from posteriori.engine.recipe import Recipe
from posteriori.families.family import Family
from posteriori.inspection.evaluation.splitting.scheme import Scheme
from posteriori.inspection.explanation.facts import family_texts
from posteriori.inspection.explanation.importance import ranked
from posteriori.inspection.explanation.overview import decision_text
from posteriori.inspection.plots.sample import Data
from posteriori.inspection.report.assessment import assess, focus_of
from posteriori.inspection.report.cards import cards_of, pair_cards
from posteriori.inspection.report.filters import filters_for
from posteriori.inspection.report.layout import in_lanes
from posteriori.inspection.report.quality import TOP_SHARE, Quality
from posteriori.runtime.atomic import replacing
from posteriori.runtime.records import Name
from posteriori.scorecard.card import card_of

_MOST_CARDS = 20
_MOST_RANKED = 30
_MOST_LINES = 60  # of any one table or list


def write_report(
    model: FittedModel,
    recipe: Recipe,
    settings: str,
    path: str | os.PathLike[str],
    data: Data | None,
    held_out: bool,
    scheme: Scheme,
) -> None:
    with replacing(path) as scratch:  # entered first, so that a bad path is refused before the work
        template = _environment(model).get_template("report.html")
        page = template.render(_contents(model, recipe, settings, data, held_out, scheme))
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _environment(model: FittedModel) -> Environment:
    environment = Environment(
        loader=PackageLoader("posteriori.inspection.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= filters_for(model.classes)
    return environment


def _contents(
    model: FittedModel, recipe: Recipe, settings: str, data: Data | None, held_out: bool, scheme: Scheme
) -> dict[str, Any]:
    assessment = assess(model, recipe, data, held_out, scheme)
    ranking = ranked(model)
    evaluation = assessment.evaluation
    focused = _seen_from_focus(model)
    cards = cards_of(focused, ranking.index[:_MOST_CARDS], assessment.sample)
    return {
        "version": __version__,
        "most": _MOST_LINES,
        "estimator": model.name,
        "settings": " ".join(settings.split()),
        "target": model.schema.target,
        "rows": model.statistics.rows,
        "classes": model.classes.tolist(),
        "class_weights": model.class_weight,
        "priors": model.prior,
        "decision": decision_text(model.decision, model.classes),
        "notes": model.estimate.notes,
        "importances": ranking.to_dict(),
        "families": family_texts(model, ranking.index[:_MOST_RANKED]),
        "rest": Counter(family_texts(model, ranking.index[_MOST_RANKED:]).values()),
        "left_out": _by_reason(model.left_out),
        "terms": [sort for block in model.statistics.blocks for sort in _terms_of(block.family)],
        "scorecard": card_of(model),
        "cards": cards,
        "lanes": in_lanes(cards),
        "pairs": pair_cards(focused, assessment.sample),
        "positive": focused.positive_label if len(model.classes) == 2 else None,
        "assessment": assessment,
        "quality": evaluation and Quality(evaluation, model),
        "is_by_time": scheme.time is not None,
        "is_group_a_predictor": isinstance(scheme.groups, str) and scheme.groups in ranking.index,
        "has_costs": model.decision.costs is not None,
        "top_share": TOP_SHARE,
    }


def _seen_from_focus(model: FittedModel) -> FittedModel:
    """For drawing the columns' evidence toward the class that the rest of the page is about."""
    options = model.settings._replace(positive=focus_of(model).positive, threshold=None, costs=None)
    return model.with_scoring_options(options)


def _by_reason(reasons: dict[Name, str]) -> dict[str, list[Name]]:
    columns: dict[str, list[Name]] = {}
    for name, reason in reasons.items():
        columns.setdefault(reason, []).append(name)
    return columns


def _terms_of(family: Family) -> list[tuple[str, list[Name]]]:
    """What sort of terms AutoBayes kept in a family, and their names from the heaviest down."""
    if not isinstance(family, Weighted):
        return []
    return [(family.heading, weights.index.tolist()) for _, weights in family.overview()]
