"""The names that a model file gives to the parts of a model. They are the format, and never change.

A class or a field can be renamed in Python by changing only its side of this table. A field that is added
needs a default, which files without it take. Public families are named by their own registry.
"""

from collections.abc import Mapping
from typing import NamedTuple

from posteriori.auto.terms.column_terms import CalendarTerms, CategoryTerms, NumberTerms
from posteriori.auto.terms.pair_terms import PairTerms
from posteriori.auto.terms.row_terms import Clusters, RowTerms
from posteriori.auto.terms.token_family import TokenEvidence
from posteriori.auto.terms.token_tuning import Tuned
from posteriori.auto.terms.weighted import EmptySummary, Intercept, Weights
from posteriori.auto.trees.family import Corrections, TreeTerms
from posteriori.data.parsing.conventions import Conventions
from posteriori.encoding.calendar import CalendarBins
from posteriori.encoding.cells import Bins, Levels
from posteriori.encoding.coordinates import Coordinates, Warp
from posteriori.encoding.counts import ColumnCounts
from posteriori.encoding.damping import DampedCounts, DampedWords
from posteriori.encoding.design import Design
from posteriori.encoding.grid import Grid
from posteriori.encoding.trees import Trees
from posteriori.encoding.words import Words
from posteriori.engine.estimate import Estimate
from posteriori.engine.fitted import FittedModel
from posteriori.engine.schema import Schema
from posteriori.engine.settings import Settings
from posteriori.engine.statistics import Statistics
from posteriori.evidence.curve import Curve
from posteriori.evidence.densities import Normals, Prototypes
from posteriori.evidence.density_margins import DensityMargins
from posteriori.evidence.linear import Linear
from posteriori.evidence.lookup import Lookup
from posteriori.evidence.multivariate_normal import QuadraticForm
from posteriori.evidence.quadratic import Quadratic
from posteriori.evidence.trees import TreeEvidence
from posteriori.families.codes import Codes
from posteriori.families.counts import UnroundedBernoulli
from posteriori.families.family import Block
from posteriori.families.flags import GaussianOrFlag
from posteriori.scorecard.characteristics import Characteristic
from posteriori.scorecard.terms import PointsScale, WeightOfEvidence
from posteriori.summaries.cell_counts import CellCounts
from posteriori.summaries.cluster_sums import ClusterSums
from posteriori.summaries.moments import Moments
from posteriori.summaries.ranges import Ranges
from posteriori.summaries.scatter import Scatter
from posteriori.summaries.sketch import Sketch
from posteriori.summaries.totals import Totals


class Part(NamedTuple):
    """A class, and for each of its fields in a file, the attribute that holds it."""

    python_class: type
    attributes: Mapping[str, str]


def _part(python_class: type, /, *same: str, **different: str) -> Part:
    """``same`` are fields whose attribute has their name. The others are given as ``field="attribute"``."""
    return Part(python_class, {**{name: name for name in same}, **different})


_MODEL = {
    "model": _part(
        FittedModel,
        "name",
        "schema",
        "statistics",
        "settings",
        "training_scores",
        "tuned_threshold",
        "version_1_variances",
        "held_out_scores",
    ),
    "schema": _part(
        Schema,
        "named",
        "documents",
        "kinds",
        "left_out",
        "target",
        "weight",
        "empty_columns",
        "conventions",
        predictors="names",
        may_be_text="undecided",
    ),
    "conventions": _part(Conventions, "missing", "decimal", "day_first", "first_year", "lost_to_pandas"),
    "statistics": _part(
        Statistics, "classes", "class_weight", "rows", "unlabelled", "blocks", "summaries", "ranges"
    ),
    "ranges": _part(Ranges, "columns", "low", "high"),
    "block": _part(Block, "family", "columns", categorical="discrete"),
    "settings": _part(
        Settings,
        "priors",
        "max_evidence",
        "min_probability",
        "n_jobs",
        "ignore_prior",
        "threshold",
        "positive",
        "costs",
    ),
    "estimate": _part(Estimate, "baseline", "evidence", "notes", "left_out"),
}

_WORD_FIELDS = "columns", "shortest", "longest", "presence", "punctuation", "spelling", "spelling_offsets"
_ENCODINGS = {
    "levels": _part(Levels, "columns", "levels"),
    "bins": _part(Bins, "columns", "edges", "edge_offsets"),
    "grid": _part(Grid, "columns", "bins", "levels", "pairs"),
    "calendar bins": _part(CalendarBins, "columns", "part", "bins"),
    "trees": _part(
        Trees,
        "columns",
        "inputs",
        "node_offsets",
        cell_ranks="ranks",
        tested_feature="feature",
        lowest_rank="low",
        highest_rank="high",
        left_child="left",
    ),
    "design": _part(Design, "numbers", "levels"),
    "column counts": _part(ColumnCounts, "columns", "signed", present_above="above"),
    "damped column counts": _part(DampedCounts, "columns", "signed", present_above="above"),
    "words": _part(Words, *_WORD_FIELDS, "characters"),
    "damped words": _part(DampedWords, *_WORD_FIELDS, "characters"),
    "warp": _part(Warp, "knots", "heights"),
    "coordinates": _part(
        Coordinates, "warps", "levels", "regressions", indicator_counts="counts", level_shares="shares"
    ),
}

_SUMMARIES = {
    "moments": _part(Moments, "columns", "weight", "mean", "parts", squared_deviations="squares"),
    "cell counts": _part(CellCounts, "cells", "counts"),
    "totals": _part(Totals, "counter", "totals", row_weight="rows", missing_weight="missing"),
    "sketch": _part(Sketch, "columns", "offsets", "dropped_bits", "keys", "values", "weights"),
    "scatter": _part(
        Scatter,
        "design",
        "weight",
        "mean",
        "pooled",
        "by_class",
        "pairwise",
        "parts",
        incomplete_weight="incomplete",
        missing_weight="missing",
        third_moments="third",
        fourth_moments="fourth",
    ),
    "cluster sums": _part(ClusterSums, "columns", "sums"),
    "no summary": _part(EmptySummary, "columns"),
}

_EVIDENCE = {
    "parabolas": _part(Quadratic, "columns", "mean", "variance", "background", outlier_share="outliers"),
    "lookup": _part(Lookup, "cells", "values", "counts"),
    "curves": _part(Curve, "bins", "anchors", "coefficients", "is_density", typical_values="typical"),
    "lines": _part(Linear, "counter", "slope", "intercept", "veto", "factorial", "mean_count"),
    "multivariate normal": _part(
        QuadraticForm, "design", "centre", "cholesky", used_dimensions="used", class_offsets="offset"
    ),
    "tree evidence": _part(TreeEvidence, "trees", "values", "column_importance"),
    "density margins": _part(DensityMargins, "coordinates", "densities", "views", "weights"),
    "normal densities": _part(Normals, "mean", "cholesky"),
    "student densities": _part(Prototypes, "share", "mean", "cholesky"),
}

# The families that an estimator makes for itself, and what they hold.
_INNER_FAMILIES = {
    "gaussian or flag": _part(GaussianOrFlag, "ddof", "var_smoothing"),
    "unrounded bernoulli": _part(UnroundedBernoulli, "alpha", "binarize"),
    "category codes": _part(Codes, "alpha", "min_categories"),
    "number terms": _part(NumberTerms, "bins", "weights", "if_missing", "dates", "if_dated"),
    "calendar terms": _part(CalendarTerms, "cells", "weights"),
    "category terms": _part(CategoryTerms, "columns", "weights", "if_missing"),
    "pair terms": _part(PairTerms, "grid", "weights"),
    "row terms": _part(RowTerms, "coordinates", "clusters", "weights", "densities"),
    "tree terms": _part(TreeTerms, "corrections", "weights"),
    "tree corrections": _part(Corrections, "trees", "values", "counts", "column_importance"),
    "token terms": _part(TokenEvidence, "counter", "grows", "tuned", "weights", "lifts_new_classes"),
    "intercept": _part(
        Intercept, "weights", "outgrown_at", "found_nothing", "searches_again", unused_numbers="numbers"
    ),
    "term weights": _part(Weights, "values", classes="labels", observation_weight="units"),
    "clusters": _part(Clusters, "centres", "counts"),
    "tuned tokens": _part(Tuned, "words", "tokens", "slope"),
}

_SCORECARD = {
    "weights of evidence": _part(
        WeightOfEvidence, "cells", "characteristics", "offset", "scale", classes="labels"
    ),
    "characteristic": _part(
        Characteristic, "column", "ranges", "range_of_cell", "rising", "special", "weights"
    ),
    "points scale": _part(PointsScale, "points", "odds", "double_every", "risky"),
}

PARTS: dict[str, Part] = _MODEL | _ENCODINGS | _SUMMARIES | _EVIDENCE | _INNER_FAMILIES | _SCORECARD
TAGS: dict[type, str] = {part.python_class: tag for tag, part in PARTS.items()}
