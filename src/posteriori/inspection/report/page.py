"""Gathering what the report says, and filling its template."""

import os
from collections import Counter
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from posteriori import __version__
from posteriori.auto.terms.weighted import Weighted
from posteriori.engine.fitted import FittedModel
from posteriori.engine.recipe import Recipe
from posteriori.families.family import Family
from posteriori.inspection.evaluation.evaluation import Evaluation
from posteriori.inspection.explanation.facts import family_texts
from posteriori.inspection.explanation.importance import ranked
from posteriori.inspection.explanation.overview import decision_text
from posteriori.inspection.explanation.wording import (
    amount_text,
    class_title,
    column_title,
    counted,
    share_text,
)
from posteriori.inspection.plots import style
from posteriori.inspection.plots.quality import commonest_confusion, draw_calibration, draw_roc
from posteriori.inspection.plots.sample import Data
from posteriori.inspection.report.assessment import assess
from posteriori.inspection.report.cards import cards_of, pair_cards
from posteriori.inspection.report.pictures import quality_picture
from posteriori.runtime.atomic import replacing
from posteriori.runtime.records import Name

_MOST_CARDS = 20
_MOST_RANKED = 30
_MOST_LINES = 60  # of any one table or list


def write_report(
    model: FittedModel,
    recipe: Recipe,
    settings: str,
    path: str | os.PathLike[str],
    data: Data | None,
    held_out: bool = False,
) -> None:
    with replacing(path) as scratch:  # entered first, so that a bad path is refused before the work
        template = _environment(model).get_template("report.html")
        page = template.render(_contents(model, recipe, settings, data, held_out))
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _environment(model: FittedModel) -> Environment:
    environment = Environment(
        loader=PackageLoader("posteriori.inspection.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    colours = {label: style.colour(at) for at, label in enumerate(model.classes.tolist())}
    environment.filters |= {
        "colour": lambda label: colours.get(label, style.FAINT),
        "column": column_title,
        "class": class_title,
        "amount": amount_text,
        "counted": counted,
        "decimal": lambda number: "n/a" if np.isnan(number) else f"{number:.3f}",
        "percent": share_text,
        "width": lambda share: f"{100 * share:.1f}%",
    }
    return environment


def _contents(
    model: FittedModel, recipe: Recipe, settings: str, data: Data | None, held_out: bool
) -> dict[str, Any]:
    assessment = assess(model, recipe, data, held_out)
    ranking = ranked(model)
    evaluation = assessment.evaluation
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
        "terms": [own for block in model.statistics.blocks for own in _terms_of(block.family)],
        "cards": cards_of(model, ranking.index[:_MOST_CARDS], assessment.sample),
        "pairs": pair_cards(model, assessment.sample),
        "positive": model.positive_label if len(model.classes) == 2 else None,
        "assessment": assessment,
        "quality": evaluation and _quality(evaluation),
    }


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


def _quality(evaluation: Evaluation) -> dict[str, Any]:
    support, confusion = evaluation.per_class["support"], commonest_confusion(evaluation)
    return {
        "evaluation": evaluation,
        "commonest": support.idxmax(),
        "by_guessing": support.max() / support.sum(),
        "per_class": evaluation.per_class.reset_index().to_dict("records"),
        "predicted": confusion.columns.tolist(),
        "confusion": list(zip(confusion.index.tolist(), confusion.to_numpy().tolist(), strict=True)),
        "calibration": quality_picture(draw_calibration, evaluation),
        "roc": quality_picture(draw_roc, evaluation),
    }
