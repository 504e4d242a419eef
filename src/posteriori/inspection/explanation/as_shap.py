"""An explanation in the form that the plots of the ``shap`` package take."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from posteriori.data.sources.table import Table
from posteriori.inspection.explanation.wording import cell_texts, column_title
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Name, Names


def shap_explanation(values: Array, baseline: Array, terms: Names, data: Array, outputs: Any) -> Any:
    """``values`` is (rows, terms) with one ``baseline``, or (rows, terms, classes) with one for each class."""
    try:
        import shap
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "to_shap() needs the shap package: pip install shap", name="shap"
        ) from error
    base_values = np.repeat(baseline[None], len(values), axis=0)
    names = list(map(column_title, terms))
    return shap.Explanation(values, base_values, data, feature_names=names, output_names=outputs)


def shown_values(table: Table, terms: Sequence[Name], read: Names, kinds: Mapping[Name, Kind]) -> Array:
    """Each row's value of each term: a number, a text, or NaN if it is missing or the model does not read it."""
    places = {name: position for position, name in enumerate(terms)}
    numbers, others = [name for name in read if name not in kinds], [name for name in read if name in kinds]
    values = np.full((len(table), len(terms)), np.nan, object if others else float)
    if numbers:
        values[:, [places[name] for name in numbers]] = table.gather(numbers)
    for name in others:
        texts = cell_texts(table.column(name), np.arange(len(table)), is_date=kinds[name] is Kind.DATE)
        values[:, places[name]] = np.array([np.nan if text is None else text for text in texts], object)
    return values
