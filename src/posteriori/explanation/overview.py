"""The fitted model as tables and as text."""

from collections.abc import Iterator, Mapping
from html import escape
from itertools import islice
from typing import Any

import pandas as pd

from posteriori.models.classifier import Classifier
from posteriori.models.fit import Fit
from posteriori.runtime.records import Name

_MOST_TABLES = 30
_MOST_LEVELS = 12


class Tables(Mapping[Name, pd.DataFrame]):
    """For each column, its fitted parameters with one row for each class. Frames are made when asked for."""

    def __init__(self, fit: Fit) -> None:
        self._classes = pd.Index(fit.tally.classes, name="class")
        found = {table.column: table for table in fit.parameters()}
        self._parameters = {name: found[name] for name in fit.schema.names if name in found}

    def __getitem__(self, column: Name) -> pd.DataFrame:
        _, labels, values = self._parameters[column]
        return pd.DataFrame(values, self._classes, list(labels))

    def __iter__(self) -> Iterator[Name]:
        return iter(self._parameters)

    def __len__(self) -> int:
        return len(self._parameters)

    def __repr__(self) -> str:
        return repr(dict(islice(self.items(), _MOST_TABLES)))


def families(fit: Fit) -> dict[Name, Any]:
    """Each column's family, or the reason that it is left out."""
    chosen: dict[Name, Any] = dict.fromkeys(fit.schema.names)
    for block in fit.tally.blocks:
        chosen |= block.family.by_column(block.columns)
    return chosen | {name: f"left out: {reason}" for name, reason in fit.left_out.items()}


def headline(model: Classifier) -> str:
    fit = model._fit
    target = "" if fit.schema.target is None else f" of {fit.schema.target}"
    size = f"{fit.tally.rows:,} rows, {len(fit.columns):,} columns, {len(model.classes_)} classes"
    return f"{type(model).__name__}{target}: {size}"


def outline(model: Classifier) -> dict[str, Any]:
    """The main facts, as plain values."""
    fit = model._fit
    return {
        "model": type(model).__name__,
        "target": fit.schema.target,
        "rows": fit.tally.rows,
        "classes": model.classes_.tolist(),
        "priors": model.class_prior_.tolist(),
        "threshold": model.threshold_,
        "families": {name: str(family) for name, family in families(fit).items()},
        "notes": fit.classes.notes,
    }


class Overview(str):
    """What a model learnt. It is a string, which a notebook shows as tables."""

    _html: str

    @classmethod
    def of(cls, model: Classifier) -> "Overview":
        fit = model._fit
        title = headline(model)
        sections = list(_sections(model))
        notes = [f"{name!r} is left out: {why}." for name, why in islice(fit.left_out.items(), _MOST_TABLES)]
        notes += [note for note in fit.classes.notes if "left out as an identifier" not in note]
        if len(fit.columns) > _MOST_TABLES:
            notes.append(f"Only the first {_MOST_TABLES} columns are shown; tables_ has them all.")
        if model.threshold_ is not None:
            notes.append(
                f"{model.classes_.tolist()[1]!r} is predicted from a probability of {model.threshold_:.4g} on."
            )
        style: dict[str, Any] = {
            "float_format": _number,
            "max_cols": _MOST_LEVELS,
            "max_rows": 60,
            "index_names": False,
        }
        text = [f"{heading}\n{frame.to_string(**style)}" for heading, frame in sections]
        overview = cls("\n\n".join([title, *text, *["\n".join(notes)] * bool(notes)]))
        overview._html = "".join(
            [
                f"<h3>{escape(title)}</h3>",
                *(f"<h4>{escape(heading)}</h4>{frame.to_html(**style)}" for heading, frame in sections),
                *(f"<p>{escape(note)}</p>" for note in notes),
            ]
        )
        return overview

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self._html


def _sections(model: Classifier) -> Iterator[tuple[str, pd.DataFrame]]:
    fit = model._fit
    yield "Classes", pd.DataFrame({"weight": model.class_count_, "prior": model.class_prior_}, model.classes_)
    for block in fit.tally.blocks:
        yield from block.family.overview()
    chosen = families(fit)
    for name, table in islice(Tables(fit).items(), _MOST_TABLES):
        if not isinstance(chosen[name], str):
            yield f"{name}: {chosen[name]!r}", table


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4g}"
