"""Evidence for a class that came after the search, and so has neither weights nor tuned evidence of its own.

A token gives such a class what it gives the classes that usually hold it, plus a multiple of its lift: the log of
how much oftener the new class holds it than chance would have it. The constants were chosen on thirteen classes
that were held back from four corpora and then taught with 20 texts, and on six that only copied an old class.
"""

import numpy as np

from posteriori.runtime.records import Array

_LIFT_SMOOTHING = 0.2  # rows, added to both the count and its expectation
_LIFT_WEIGHTS = np.array([4.0, 2.0, 1.0])  # for words, phrases and characters
_USUAL_LIFT_SHARE = 0.5  # how much of the usual classes' own lift is taken off
_PRIOR_ROWS = 3.0  # pull a rare token's usual classes toward all classes
# Few rows understate a lift, since most of the class's words are yet to be seen. Past these rows, its weight falls
# toward this share, at which it about equals the fitted evidence of the other classes.
_FEW_ROWS, _LASTING_SHARE = 20.0, 0.3


def newcomer_slopes(
    slope: Array,
    totals: Array,
    class_totals: Array,
    class_rows: Array,
    sorts: Array,
    is_new: Array,
    trust: float,
) -> Array:
    """The slopes of the new classes, of shape (tokens, new classes), from the ``slope`` of the others.

    ``totals`` is (tokens, classes). ``trust``, from 0 to 1, says how far the search found the tokens to be evidence.
    """
    shares = class_totals / max(class_totals.sum(), 1e-300)
    expected = totals.sum(axis=1, keepdims=True) * shares
    lift = np.log((totals + _LIFT_SMOOTHING) / (expected + _LIFT_SMOOTHING))
    usual_classes = (totals + _PRIOR_ROWS * shares) * ~is_new
    usual_classes /= usual_classes.sum(axis=1, keepdims=True).clip(1e-300)
    usual_slope = (usual_classes * slope).sum(axis=1, keepdims=True)
    usual_lift = (usual_classes * lift).sum(axis=1, keepdims=True)
    youth = _FEW_ROWS / np.maximum(class_rows[is_new], _FEW_ROWS)
    weights = trust * _LIFT_WEIGHTS[sorts, None] * (_LASTING_SHARE + (1 - _LASTING_SHARE) * youth)
    return usual_slope + weights * (lift[:, is_new] - _USUAL_LIFT_SHARE * usual_lift)
