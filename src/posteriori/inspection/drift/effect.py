"""How much each column's drift moves the predictions.

The training rows are gone, so made-up rows stand in for both sides. The same quantiles are drawn for both, so that
a column which has not changed gets the same evidence twice.
"""

from collections.abc import Sequence

import numpy as np

from posteriori.data.sources.frame import Frame
from posteriori.engine.fitted import FittedModel
from posteriori.evidence.shape import capped, centred
from posteriori.inspection.drift.by_words import WordWatch
from posteriori.inspection.drift.watch import Watch
from posteriori.runtime.records import Array, Name

_MOST_ROWS = 1000  # they resolve a change of 0.1% in a share
_DECISIVE = np.log(10_000)  # a class that one column puts this far behind is not moved by going further
_FEWEST_ROWS = 8
_MOST_VALUES = 2**22  # of evidence, which takes 32 MB


def effects(model: FittedModel, watches: Sequence[Watch], tallies: Sequence[Array]) -> Array:
    """For each of the model's columns, the mean distance in log odds between its old evidence and its new.

    That is the earth mover's distance, for the class that moves most against the mean of the others.
    """
    classes = len(model.classes)
    rows = int(np.clip(_MOST_VALUES // max(1, len(model.columns) * classes), _FEWEST_ROWS, _MOST_ROWS))
    random = np.random.default_rng(0)
    before: dict[Name, Array] = {}
    after: dict[Name, Array] = {}
    for watch, tally in reversed(
        list(zip(watches, tallies, strict=True))
    ):  # so that the first watch prevails
        quantiles = random.permuted(np.tile((np.arange(rows) + 0.5) / rows, (len(watch.columns), 1)), axis=1)
        stand_ins = watch.stand_ins(tally, quantiles)
        before.update(zip(watch.columns, stand_ins.before, strict=True))
        after.update(zip(watch.columns, stand_ins.after, strict=True))
    old, new = (np.sort(_evidence(model, side, rows), axis=0) for side in (before, after))
    distance = np.abs(new - old).mean(axis=0)

    for watch, tally in zip(watches, tallies, strict=True):
        if isinstance(watch, WordWatch):
            readers = [shape for shape in model.scorer.evidence if shape.columns == watch.columns]
            shifts = [watch.mean_shift(tally, words) for shape in readers if (words := shape.words())]
            if shifts:
                distance[model.columns.index(watch.columns[0])] = np.abs(
                    centred(capped(np.sum(shifts, axis=0), _DECISIVE))
                )
    return distance.max(axis=1) * classes / max(1, classes - 1)


def _evidence(model: FittedModel, values: dict[Name, Array], rows: int) -> Array:
    """Of shape (rows, columns, classes). A term of several columns is divided among them."""
    columns, unknown = model.columns, np.full(rows, np.nan)
    table = Frame(columns, rows, lambda position: values.get(columns[position], unknown))
    total = np.zeros((rows, len(columns), len(model.classes)))
    for evidence in model.scorer.evidence:
        if evidence.is_text or evidence.cycles(evidence.columns[0]):  # made-up dates have no true hours
            continue
        terms = centred(capped(evidence.split(table), min(model.scorer.max_evidence or _DECISIVE, _DECISIVE)))
        for position, term in enumerate(evidence.terms):
            for name in term:
                total[:, table.positions[name]] += terms[:, position] / len(term)
    return total
