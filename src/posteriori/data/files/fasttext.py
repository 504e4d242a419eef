"""fastText's training files: a text on each line, with its class as a word such as ``__label__spam``."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.files.reader import LABEL, TEXT, CellBatch, CellRequest
from posteriori.data.files.text import TextBlock, TextFile, TextReader
from posteriori.runtime.errors import DataError
from posteriori.runtime.kinds import Kind

# The first line starts or ends with a label. In a table, a separator would touch it or a header come first.
STARTS_AS_FASTTEXT = re.compile(
    rb"\s*+(?:__label__[^\s,;]++,?\s|[^\r\n]*[ \t]__label__\S++[ \t]*+(?![^\r\n]))"
)

_PREFIX = "__label__"
# Some files put a comma after the label.
_LABEL_WORD = rf"(?:^|[\s\pZ]){_PREFIX}(?P<label>[^\s\pZ]*[^\s\pZ,])(?:\s?,)?"


class FastText(TextReader):
    """A line without a label is a text without a class."""

    names = (TEXT, LABEL)
    target = LABEL

    def __init__(self, text: TextFile, head: TextBlock) -> None:
        super().__init__(text, head.offset)
        self.declared = {TEXT: Kind.STRING}

    def batches(self, request: CellRequest) -> Iterator[CellBatch]:
        for block in self.blocks(request.size):
            yield self._batch(block, request)

    def _batch(self, block: TextBlock, request: CellRequest) -> CellBatch:
        lines = self.lines(block)
        line_numbers = np.flatnonzero(pc.not_equal(pc.utf8_trim_whitespace(lines), ""))
        lines = lines.take(line_numbers)

        def place(row: int) -> str:
            return self.place_of_line(block, int(line_numbers[row]))

        has_several = pc.greater(pc.count_substring(lines, _PREFIX), 1)
        if has_several.true_count:
            row = pc.index(has_several, True).as_py()
            raise DataError(f"{place(row)} has several labels, but a text can have only one class. Keep one.")
        labels = pc.struct_field(pc.extract_regex(lines, _LABEL_WORD), "label")
        texts = pc.utf8_trim_whitespace(
            pc.replace_substring_regex(lines, _LABEL_WORD, "", max_replacements=1)
        )
        table = pa.table({TEXT: texts, LABEL: labels})
        return CellBatch(table.select(request.names), place, block.progress)
