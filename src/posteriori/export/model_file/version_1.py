"""Migrating the manifest of a version 1 file, whose tags and fields were Python's names in release 0.1.0.

Such a file holds summaries but no estimate, so the model is estimated when it is loaded. Where a default has
changed since, the migration writes out the old one, so that the model predicts and learns as it did.
"""

from dataclasses import replace
from typing import Any

from posteriori.data.parsing.columns import plain
from posteriori.encoding.cells import Levels
from posteriori.engine.fitted import FittedModel
from posteriori.engine.identifiers import IDENTIFIER
from posteriori.engine.promotion import without_column
from posteriori.families.categorical import Categorical, MEstimate
from posteriori.summaries.cell_counts import CellCounts
from posteriori.summaries.summary import Summary

Json = Any

# For each old tag: the new one, and the fields whose names changed.
_PARTS: dict[str, tuple[str, dict[str, str]]] = {
    "Fit": ("model", {"tally": "statistics"}),
    "Schema": ("schema", {"names": "predictors", "undecided": "may_be_text"}),
    "Tally": ("statistics", {}),
    "Block": ("block", {"discrete": "categorical"}),
    "Settings": ("settings", {}),
    "Levels": ("levels", {}),
    "Bins": ("bins", {}),
    "Grid": ("grid", {}),
    "Design": ("design", {}),
    "ColumnCounts": ("column counts", {"above": "present_above"}),
    "DampedCounts": ("damped column counts", {"above": "present_above"}),
    "Words": ("words", {}),
    "DampedWords": ("damped words", {}),
    "Warp": ("warp", {}),
    "Coordinates": ("coordinates", {"counts": "indicator_counts", "shares": "level_shares"}),
    "Moments": ("moments", {"squares": "squared_deviations"}),
    "CellCounts": ("cell counts", {}),
    "Totals": ("totals", {"rows": "row_weight", "blanks": "missing_weight"}),
    "Sketch": ("sketch", {}),
    "Scatter": (
        "scatter",
        {
            "incomplete": "incomplete_weight",
            "blank": "missing_weight",
            "third": "third_moments",
            "fourth": "fourth_moments",
        },
    ),
    "ClusterSums": ("cluster sums", {}),
    "Nothing": ("no summary", {}),
    "Quadratic": ("parabolas", {"outliers": "outlier_share"}),
    "Lookup": ("lookup", {}),
    "Curve": ("curves", {"typical": "typical_values"}),
    "Linear": ("lines", {"usual": "mean_count"}),
    "QuadraticForm": ("multivariate normal", {"used": "used_dimensions", "offset": "class_offsets"}),
    "Gaps": ("density margins", {}),
    "Normals": ("normal densities", {}),
    "Prototypes": ("student densities", {}),
    "Weights": ("term weights", {"labels": "classes", "units": "observation_weight"}),
    "Clusters": ("clusters", {}),
    "Tuned": ("tuned tokens", {}),
    # These were written as families.
    "Codes": ("category codes", {}),
    "NumberEvidence": ("number terms", {"if_blank": "if_missing"}),
    "CategoryEvidence": ("category terms", {"if_blank": "if_missing"}),
    "PairEvidence": ("pair terms", {}),
    "RowEvidence": ("row terms", {"kinds": "densities"}),
    "TokenEvidence": ("token terms", {}),
    "Remainder": ("intercept", {"numbers": "unused_numbers"}),
}

_FAMILIES = {
    "Gaussian": "gaussian",
    "RobustGaussian": "robust",
    "KernelDensity": "kernel",
    "Histogram": "histogram",
    "Loess": "loess",
    "Poisson": "poisson",
    "Distribution": "distribution",
    "Categorical": "categorical",
    "MEstimate": "mestimate",
    "Multinomial": "multinomial",
    "Bernoulli": "bernoulli",
    "Complement": "complement",
    "Text": "text",
    "MultivariateGaussian": "multivariate",
}

_EMPTY_COLUMN = "it is blank in every row"  # version 1 recorded such columns by this reason alone
_IDENTIFIER_LEVELS = 100


def migrate(manifest: dict[str, Json]) -> dict[str, Json]:
    """The same model as a manifest of version 2."""
    parameters = _renamed(manifest["parameters"])
    if manifest["estimator"] == "BernoulliNB":  # None used to mean that any positive value is present
        parameters["value"] = [
            [name, 0.0 if (name, value) == ("binarize", None) else value]
            for name, value in parameters["value"]
        ]
    model = _renamed(manifest["fit"])
    fields = model["value"]
    del fields["told"]
    fields["version_1_variances"] = True
    fields["name"] = manifest["estimator"]
    fields["settings"]["value"]["threshold"] = dict(parameters["value"]).get("threshold")
    schema = fields["schema"]["value"]
    schema["empty_columns"] = [
        name for name, reason in schema["left_out"]["value"] if reason == _EMPTY_COLUMN
    ]
    return {
        "estimator": manifest["estimator"],
        "parameters": parameters,
        "model": model,
        "estimate": None,
        "own_evidence": _renamed(manifest["evidence"]),
    }


def with_current_categories(model: FittedModel) -> FittedModel:
    """Version 1 kept the counts of an identifier, though it took no evidence from them, and untrimmed levels."""
    statistics, left_out = model.statistics, dict(model.schema.left_out)
    for block, summary in model.statistics.by_block():
        if type(block.family) not in (Categorical, MEstimate) or not isinstance(summary, CellCounts):
            continue
        for term, name in enumerate(summary.columns):
            level_weights = summary.counts[:, summary.cells.span(term)].sum(axis=0)
            if len(level_weights) >= _IDENTIFIER_LEVELS and (level_weights == 1).all():
                statistics = without_column(statistics, name)
                left_out[name] = IDENTIFIER
    statistics = replace(statistics, summaries=list(map(_with_trimmed_levels, statistics.summaries)))
    return replace(model, statistics=statistics, schema=replace(model.schema, left_out=left_out))


def _with_trimmed_levels(summary: Summary) -> Summary:
    """Updates trim their categories, which must then join these."""
    if not isinstance(summary, CellCounts) or not isinstance(summary.cells, Levels):
        return summary
    levels = []
    for written in summary.cells.levels:
        trimmed = written if isinstance(written, range) else list(map(plain, written))
        stay_distinct = trimmed is written or len(set(trimmed) - {None}) == len(written)
        levels.append(trimmed if stay_distinct else written)
    return replace(summary, cells=Levels(summary.columns, levels))


def _renamed(value: Json) -> Json:
    if isinstance(value, list):
        return [_renamed(item) for item in value]
    if not isinstance(value, dict):
        return value
    tag, content = value["type"], value["value"]
    if tag == "family":
        return _family(content["name"], content["settings"])
    if tag in _PARTS:
        return _part(tag, content)
    return {"type": tag, "value": _renamed(content)}


def _part(old_tag: str, fields: dict[str, Json]) -> Json:
    tag, new_names = _PARTS[old_tag]
    return {
        "type": tag,
        "value": {new_names.get(name, name): _renamed(item) for name, item in fields.items()},
    }


def _family(name: str, settings: dict[str, Json]) -> Json:
    if name in _PARTS:
        return _part(name, settings)
    settings = {setting: _renamed(value) for setting, value in settings.items()}
    if name in _FAMILIES:
        return {"type": "family", "value": {"name": _FAMILIES[name], "settings": settings}}
    return {"type": "own family", "value": {"name": name, "settings": settings}}
