"""How the templates write numbers, names and colours."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from posteriori.inspection.explanation.wording import (
    amount_text,
    class_title,
    column_title,
    counted,
    share_text,
    value_text,
)
from posteriori.inspection.plots import style
from posteriori.runtime.records import Array


def filters_for(classes: Array) -> dict[str, Callable[..., str]]:
    colours = {label: style.colour(position) for position, label in enumerate(classes.tolist())}
    return {
        "colour": lambda label: colours.get(label, style.FAINT),
        "column": column_title,
        "class": class_title,
        "amount": amount_text,
        "counted": counted,
        "decimal": _or_dash("{:.3f}".format),
        "fine": _or_dash(lambda number: f"{number:.4f}" if number < 0.1 else f"{number:.3f}"),
        "times": _or_dash("{:.1f}x".format),
        "percent": _or_dash(share_text),
        "probability": _probability_text,
        "moment": _moment_text,
        "width": lambda share: f"{100 * share:.1f}%",
    }


def _or_dash(text: Callable[[float], str]) -> Callable[[float], str]:
    return lambda number: "n/a" if np.isnan(number) else text(number)


def _probability_text(probability: float) -> str:
    """With enough digits to tell neighbouring thresholds apart, near 0 and near 1."""
    margin = min(probability, 1 - probability)
    if margin < 1e-8:
        return "nearly 0%" if probability < 0.5 else "nearly 100%"
    return f"{probability:.{max(1, -int(np.floor(np.log10(margin))))}%}"


def _moment_text(moment: Any) -> str:
    return str(moment).removesuffix(" 00:00:00") if isinstance(moment, pd.Timestamp) else value_text(moment)
