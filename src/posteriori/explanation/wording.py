"""Values and evidence in plain words."""

import math
from typing import Any

import numpy as np
import pandas as pd

from posteriori.data import columns as cells

_LONGEST = 40


def cell_texts(column: cells.Column, is_date: bool) -> list[str]:
    """The cells of a column as a person would write them."""
    if is_date:
        return [date_text(day) for day in cells.numbers_of(column).tolist()]
    codes, values = cells.categories_of(column)
    return np.array([*map(value_text, values), "blank"], object)[codes].tolist()


def date_text(days: float) -> str:
    if not abs(days) < 100_000:
        return "blank" if math.isnan(days) else f"{days:.4g} days"
    return str(pd.Timestamp(round(days * cells.SECONDS_A_DAY), unit="s")).removesuffix(" 00:00:00")


def value_text(value: Any) -> str:
    if value is None:
        return "blank"
    if isinstance(value, str):
        return value if len(value) <= _LONGEST else f"{value[: _LONGEST - 1]}…"
    if isinstance(value, bool):
        return str(value)
    if not 1000 <= abs(value) < 1e15:
        return f"{value:.4g}"
    return f"{value:.0f}" if value < 10_000 and value == round(value) else f"{value:,.0f}"


def factor_text(log_odds: float) -> str:
    if log_odds > math.log(1e6):
        return "over 1,000,000x"
    factor = math.exp(log_odds)
    return f"{factor:,.{2 if factor < 1.1 else 1 if factor < 10 else 0}f}x"


def reason(subject: str, pull: float, winner: Any, rival: Any) -> str:
    return f"{subject}: {factor_text(abs(pull))} toward {winner if pull > 0 else rival}"
