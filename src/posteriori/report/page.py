"""Gathering what the report says, and filling its template."""

import os
from collections import Counter
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from posteriori import __version__
from posteriori.evaluation.evaluation import Evaluation
from posteriori.explanation.overview import families
from posteriori.models.classifier import Classifier
from posteriori.plots import style
from posteriori.plots.quality import commonest_confusion, draw_calibration, draw_roc
from posteriori.plots.rankings import ranked, share_text
from posteriori.plots.sample import Data
from posteriori.report.assessment import assess
from posteriori.report.cards import card_of
from posteriori.report.pictures import quality_picture
from posteriori.runtime.atomic import replacing

_MOST_CARDS = 20
_MOST_LINES = 60  # of any one table or list


def write_report(
    model: Classifier, path: str | os.PathLike[str], data: Data | None, held_out: bool = False
) -> None:
    with replacing(path) as scratch:  # entered first, so that a bad path is refused before the work
        template = _environment(model).get_template("report.html")
        page = template.render(_contents(model, data, held_out))
        scratch.write_text(page, encoding="utf-8", errors="replace")


def _environment(model: Classifier) -> Environment:
    environment = Environment(
        loader=PackageLoader("posteriori.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    colours = {label: style.colour(at) for at, label in enumerate(model.classes_.tolist())}
    environment.filters |= {
        "colour": lambda label: colours.get(label, style.FAINT),
        "column": style.column_title,
        "amount": lambda number: (
            f"{number:,.0f}" if number == round(number) or number > 100 else f"{number:.3g}"
        ),
        "decimal": lambda number: "n/a" if np.isnan(number) else f"{number:.3f}",
        "percent": lambda share: "over 99.9%" if 0.9995 <= share < 1 else share_text(share),
        "width": lambda share: f"{100 * share:.1f}%",
    }
    return environment


def _contents(model: Classifier, data: Data | None, held_out: bool) -> dict[str, Any]:
    fit, assessment = model._fit, assess(model, data, held_out)
    ranking, chosen = ranked(fit), families(fit)
    evaluation = assessment.evaluation
    return {
        "version": __version__,
        "most": _MOST_LINES,
        "estimator": type(model).__name__,
        "settings": " ".join(repr(model).split()),
        "target": fit.schema.target,
        "rows": fit.tally.rows,
        "classes": model.classes_.tolist(),
        "class_weights": model.class_count_,
        "priors": model.class_prior_,
        "threshold": model.threshold_,
        "notes": [note for note in fit.classes.notes if "left out as an identifier" not in note],
        "importances": ranking.to_dict(),
        "families": {name: str(chosen[name]) for name in ranking.index[:_MOST_LINES]},
        "rest": Counter(type(chosen[name]).__name__ for name in ranking.index[_MOST_LINES:]),
        "left_out": [
            (name, fit.left_out.get(name, "it adds no evidence"))
            for name in chosen
            if name not in ranking.index
        ],
        "cards": [card_of(fit, name, assessment.sample) for name in ranking.index[:_MOST_CARDS]],
        "assessment": assessment,
        "quality": evaluation and _quality(evaluation),
    }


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
