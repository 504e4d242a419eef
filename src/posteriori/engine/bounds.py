"""The floor that a user may put under probabilities. The cap on evidence is applied by each shape."""

import numpy as np

from posteriori.runtime.records import Array


def floored(proba: Array, floor: float) -> Array:
    """Lift the probabilities under ``floor`` to it, and scale the others down to make room."""
    is_low = proba < floor
    while True:  # scaling down may take another class under the floor
        room = 1 - floor * is_low.sum(axis=1, keepdims=True)
        rest = np.where(is_low, 0, proba).sum(axis=1, keepdims=True)
        result = np.where(is_low, floor, proba * room / rest)
        has_sunk = result < floor
        if not has_sunk.any():
            return result
        is_low |= has_sunk
