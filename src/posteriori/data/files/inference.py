"""Telling a column's kind from a sample of its cells."""

import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.files import dates, numbers
from posteriori.data.files.cells import count
from posteriori.runtime.kinds import Kind


def infer_kind(text: pa.Array) -> Kind:
    """The kind of some trimmed cells, none of which is blank or a mark for missing."""
    encoded = text.dictionary_encode()
    values = encoded.dictionary

    def mostly(understood: pa.Array) -> bool:
        """Whether the cells that were not understood look like slips, and not like categories."""
        fitting = count(understood.take(encoded.indices))
        strays = len(text) - fitting
        few_words = count(understood) > 10 * understood.null_count
        if count(understood) > 30 * understood.null_count:
            return True  # however often the odd word comes
        return fitting > strays and (strays <= max(1, len(text) // 100) or few_words)

    read = numbers.read(values, ".")
    if read.null_count:
        read = pc.coalesce(read, numbers.read(values, ","))
    if mostly(read):
        return Kind.STRING if numbers.are_codes(values) else Kind.NUMBER
    if pc.is_in(pc.ascii_lower(values), pa.array(["true", "false"])).false_count == 0:
        return Kind.BOOLEAN
    if mostly(pc.coalesce(dates.read(values, True), dates.read(values, False))):
        return Kind.DATE
    return Kind.STRING
