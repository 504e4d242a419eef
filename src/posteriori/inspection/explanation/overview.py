"""The fitted model as headed tables, for a terminal or a notebook."""

from collections.abc import Iterator
from html import escape
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from posteriori.auto.terms.weighted import Weighted
from posteriori.engine.decisions import Decision
from posteriori.engine.fitted import FittedModel
from posteriori.inspection.explanation.facts import Tables, families, family_text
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

_MOST_COLUMNS = 30
_MOST_LINES = 12
_MOST_RANGES = 8
_MOST_ACROSS = 8
_MOST_CLASSES = 40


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
        overview = cls("\n\n".join([title, *(own.text() for own in sections), "\n".join(notes)]).rstrip())
        paragraphs = (f"<p>{escape(note)}</p>" for note in notes)
        overview._html = "".join(
            [f"<h3>{escape(title)}</h3>", *(own.html() for own in sections), *paragraphs]
        )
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
    ranking, chosen = ranked(model), families(model)
    shown = ranking[:_MOST_COLUMNS]
    if len(shown) > 1:
        cells = pd.DataFrame({"importance": shown.map(share_text)})
        cells["family"] = [family_text(chosen[name]) for name in shown.index]
        yield Section.of("Columns" + _portion(len(shown), len(ranking), "columns"), cells)
    yield from _column_sections(model, {name: chosen[name] for name in shown.index})


def _column_sections(model: FittedModel, chosen: dict[Name, Any]) -> Iterator[Section]:
    """A table for each column, except that those with a single parameter share one."""
    tables, singles = Tables(model), dict[str, dict[Name, pd.Series]]()
    for name, family in chosen.items():
        if name not in tables or (isinstance(family, Weighted) and not tables[name].to_numpy().any()):
            continue
        table = tables[name]
        about = "its own evidence, in log odds" if isinstance(family, Weighted) else family_text(family)
        if table.shape[1] == 1 and name not in model.schema.kinds:
            singles.setdefault(f"{table.columns[0]}: {about}", {})[name] = table.iloc[:, 0]
            continue
        kept, noun = _excerpt(model, name, table)
        unit = ", in days from 1970" * (model.schema.kinds.get(name) is Kind.DATE)
        heading = f"{column_title(name)}: {about}{unit}{_portion(kept.shape[1], table.shape[1], noun)}"
        cells = kept.map("{:z.3f}".format) if isinstance(family, Weighted) else _digits(kept)
        yield Section.of(heading, cells.T if noun == "ranges" or kept.shape[1] > 5 else cells)
    for heading, columns in singles.items():
        yield Section.of(
            heading, _digits(pd.DataFrame(list(columns.values()), list(map(column_title, columns))))
        )


def _excerpt(model: FittedModel, name: Name, table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """As much of a long table as is worth reading, and what its columns are."""
    width = table.shape[1]
    if width <= _MOST_LINES:
        return table, "values"
    if name in text_columns(model):
        words = telling_words(model, name, max(1, _MOST_LINES // len(table)))["word"]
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
        return table.map("{:.4g}".format)
    smallest = sizes.median() if len(sizes) > 3 else sizes.min()
    decimals = max(0, 3 - int(np.floor(np.log10(smallest))))
    return table.map(lambda value: f"{value:z.{decimals}f}")


def _notes(model: FittedModel) -> Iterator[str]:
    absent = model.left_out
    for name in list(absent)[:_MOST_LINES]:
        yield f"{name!r} is left out: {absent[name]}."
    if len(absent) > _MOST_LINES:
        yield f"families_ lists {counted(len(absent) - _MOST_LINES, 'more column')} left out."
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
