"""The fitted model as headed tables, for a terminal or a notebook."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from html import escape
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from posteriori.engine.decisions import Decision
from posteriori.engine.fitted import FittedModel
from posteriori.inspection.explanation.facts import Tables, families, family_texts, weighted_columns
from posteriori.inspection.explanation.importance import ranked, telling_words, text_columns
from posteriori.inspection.explanation.wording import (
    amount_text,
    class_title,
    column_title,
    counted,
    share_text,
    shorten,
)
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Name
from posteriori.scorecard.card import Card, card_of

# The summary is for reading, so it is cut to a few screens of 80 characters. tables_ has all the numbers.
_MOST_COLUMNS = 30
_MOST_LINES = 12  # of one table
_MOST_RANGES = 8  # of a column of numbers
_MOST_ACROSS = 8
_MOST_VALUES_ACROSS = 5  # more values than this go down the page
_MOST_CLASSES = 40
_DIGITS = 4


def headline(model: FittedModel) -> str:
    target = "" if model.schema.target is None else f" of {model.schema.target}"
    rows, columns = counted(model.statistics.rows, "row"), counted(len(model.columns), "column")
    classes = counted(len(model.classes), "class", "classes")
    return f"{model.name}{target}: {rows}, {columns}, {classes}"


def outline(model: FittedModel) -> dict[str, Any]:
    """The main facts, as plain values."""
    return {
        "model": model.name,
        "target": model.schema.target,
        "rows": model.statistics.rows,
        "classes": model.classes.tolist(),
        "priors": model.prior.tolist(),
        "positive": model.positive_label,
        "threshold": model.decision.threshold,
        "families": {name: str(family) for name, family in families(model).items()},
        "notes": list(model.estimate.warnings),
    }


class Section(NamedTuple):
    heading: str
    cells: pd.DataFrame  # of strings

    @classmethod
    def of(cls, heading: str, cells: pd.DataFrame) -> "Section":
        """Turned and cut to fit a screen."""
        if cells.shape[1] > max(_MOST_ACROSS, len(cells)):
            cells = cells.T
        down, across = ([shorten(name) for name in axis] for axis in cells.axes)
        return cls(heading, pd.DataFrame(cells.to_numpy(), down, across))

    def text(self) -> str:
        return f"{self.heading}\n{self.cells.to_string(max_rows=_MOST_CLASSES, max_cols=_MOST_ACROSS)}"

    def html(self) -> str:
        table = self.cells.to_html(max_rows=_MOST_CLASSES, max_cols=_MOST_CLASSES)
        return f"<h4>{escape(self.heading)}</h4>{table}"


class Overview(str):
    """What a model learnt. It is a string, which a notebook shows as tables."""

    _html: str

    @classmethod
    def of(cls, model: FittedModel) -> "Overview":
        title, sections, notes = headline(model), list(_sections(model)), list(_notes(model))
        texts = [title, *(section.text() for section in sections), "\n".join(notes)]
        html = [f"<h3>{escape(title)}</h3>", *(section.html() for section in sections)]
        html += [f"<p>{escape(note)}</p>" for note in notes]
        overview = cls("\n\n".join(texts).rstrip())
        overview._html = "".join(html)
        return overview

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def _sections(model: FittedModel) -> Iterator[Section]:
    counts, priors = map(amount_text, model.class_weight), map(share_text, model.prior)
    yield Section.of("Classes", pd.DataFrame({"rows": list(counts), "prior": list(priors)}, model.classes))
    for block in model.statistics.blocks:
        for heading, weights in block.family.overview():
            cells = weights[:_MOST_LINES].map(lambda weight: f"{weight:.3f}" if weight else "-")
            yield Section.of(heading + _portion(len(cells), len(weights), "terms"), cells)
    yield from _coefficient_sections(model)
    ranking = ranked(model)
    shown = ranking.iloc[:_MOST_COLUMNS]
    described = family_texts(model, shown.index)
    if len(shown) > 1:
        cells = pd.DataFrame({"importance": shown.map(share_text), "family": list(described.values())})
        yield Section.of("Columns" + _portion(len(shown), len(ranking), "columns"), cells)
    card = card_of(model)
    yield from _card_sections(card) if card else _column_sections(model, described)


def _card_sections(card: Card) -> Iterator[Section]:
    for name, lines in card.shown().groupby("column", sort=False):
        yield Section(column_title(name), lines.drop(columns="column").set_index("range").rename_axis(None))


def _coefficient_sections(model: FittedModel) -> Iterator[Section]:
    """LDA's lines: the log odds of the positive one of two classes, or else each class's score."""
    for block, evidence in zip(model.statistics.blocks, model.estimate.evidence, strict=True):
        found = block.family.coefficients(evidence, model.class_context())
        if found is None or len(model.classes) < 2:
            continue
        slopes = pd.DataFrame(found.slopes, list(map(column_title, found.terms)), model.classes)
        slopes -= (found.slopes @ model.prior)[:, None]  # what all classes share changes no probability
        intercepts = found.intercepts + model.estimate.baseline
        intercepts -= intercepts[np.isfinite(intercepts)].mean()
        lines = pd.concat(
            [pd.DataFrame([intercepts], ["(intercept)"], model.classes), slopes[:_MOST_COLUMNS]]
        )
        heading = "Coefficients of each class's score"
        if len(model.classes) == 2:
            positive = model.decision.positive or 0
            lines = (lines.iloc[:, positive] - lines.iloc[:, 1 - positive]).to_frame("coefficient")
            heading = f"Coefficients of the log odds of {class_title(model.positive_label)}"
        portion = _portion(len(lines) - 1, len(slopes), "terms")
        yield Section.of(heading + portion, lines.map("{:z.4g}".format))


def _column_sections(model: FittedModel, described: dict[Name, str]) -> Iterator[Section]:
    """A table for each column, except that those with a single parameter share one."""
    tables, weighted = Tables(model), weighted_columns(model)
    singles: dict[str, dict[Name, pd.Series]] = defaultdict(dict)
    for name, about in described.items():
        table = tables.get(name)
        if table is None:
            continue
        if name in weighted:
            if table.to_numpy().any():
                yield _evidence_section(model, name, table)
        elif table.shape[1] == 1 and name not in model.schema.kinds:
            singles[f"{table.columns[0]}: {about}"][name] = table.iloc[:, 0]
        else:
            yield _column_section(model, name, about, table, _digits)
    for heading, columns in singles.items():
        table = pd.DataFrame(list(columns.values()), list(map(column_title, columns)))
        yield Section.of(heading, _digits(table))


def _evidence_section(model: FittedModel, name: Name, table: pd.DataFrame) -> Section:
    if len(table) == 2:
        about = f"its own evidence, in log odds of {class_title(model.positive_label)}"
        table = table.iloc[[model.decision.positive]]
    else:
        about = "its own evidence; classes differ by log odds"
    return _column_section(model, name, about, table, lambda kept: kept.map("{:z.3f}".format))


def _column_section(
    model: FittedModel,
    name: Name,
    about: str,
    table: pd.DataFrame,
    write: Callable[[pd.DataFrame], pd.DataFrame],
) -> Section:
    kept, noun = _excerpt(model, name, table)
    unit = ", in days from 1970" if model.schema.kinds.get(name) is Kind.DATE else ""
    heading = f"{column_title(name)}: {about}{unit}{_portion(kept.shape[1], table.shape[1], noun)}"
    goes_down = noun == "ranges" or kept.shape[1] > _MOST_VALUES_ACROSS
    return Section.of(heading, write(kept).T if goes_down else write(kept))


def _excerpt(model: FittedModel, name: Name, table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """As much of a long table as is worth reading, and what its columns are."""
    width = table.shape[1]
    if width <= _MOST_LINES:
        return table, "values"
    if name in text_columns(model):
        words = telling_words(model, name, max(1, _MOST_LINES // len(model.classes)))["word"]
        return table[words.tolist()], "words, the most telling"
    if model.schema.kinds.get(name) in (Kind.STRING, Kind.BOOLEAN):
        return table.iloc[:, :_MOST_LINES], "values"
    return table.iloc[:, np.linspace(0, width - 1, _MOST_RANGES).round().astype(int)], "ranges"


def _portion(shown: int, count: int, noun: str) -> str:
    return f" ({shown} of {count:,} {noun})" if shown < count else ""


def _digits(table: pd.DataFrame) -> pd.DataFrame:
    """With the decimals that the smallest parameter needs, so that the points line up."""
    sizes = table.abs().where(np.isfinite(table)).max()
    sizes = sizes[sizes > 0]
    if sizes.empty or sizes.min() < 1e-6 or sizes.max() >= 1e15:
        return table.map(lambda value: f"{value:.{_DIGITS}g}")
    smallest = sizes.median() if len(sizes) > 3 else sizes.min()  # among many, a few may round to 0
    decimals = max(0, _DIGITS - 1 - int(np.floor(np.log10(smallest))))
    return table.map(lambda value: f"{value:z.{decimals}f}")


def _notes(model: FittedModel) -> Iterator[str]:
    if card := card_of(model):
        yield card.scale_text()
    left_out = model.left_out
    for name in list(left_out)[:_MOST_LINES]:
        yield f"{name!r} is left out: {left_out[name]}."
    if len(left_out) > _MOST_LINES:
        yield f"families_ lists {counted(len(left_out) - _MOST_LINES, 'more column')} left out."
    yield from model.estimate.notes
    if (rule := decision_text(model.decision, model.classes)) is not None:
        yield rule


def decision_text(decision: Decision, classes: Array) -> str | None:
    """The rule in a sentence, unless it is simply to predict the likeliest class."""
    if decision.is_likeliest:
        return None
    if decision.positive is None or (decision.costs is not None and len(classes) != 2):
        return "The class of least expected cost is predicted."
    positive = class_title(classes.tolist()[decision.positive])
    reason = "" if decision.costs is None else " That has the least expected cost."
    return f"From a probability of {decision.cutoff:.4g} on, {positive} is predicted.{reason}"
