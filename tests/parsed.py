"""What the parser makes of any data, in plain Python values."""

import pyarrow as pa

from posteriori.data.sources.opening import open_source
from posteriori.data.sources.source import Request


def kinds_of(data):
    source = open_source(data)
    return {name: guess.kind for name, guess in source.guesses(source.names).items()}


def cells_of(data, kinds=None):
    """Each column as a list, read as ``kinds`` or else as the kinds that the predictors seem to be."""
    source = open_source(data)
    kinds = kinds or {name: kind for name, kind in kinds_of(source).items() if name not in source.metas}
    batches = list(source.batches(Request(list(kinds), kinds)))
    return {
        name: [cell for batch in batches for cell in pa.table([batch.column(name)], [""])[0].to_pylist()]
        for name in kinds
    }
