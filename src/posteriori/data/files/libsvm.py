"""The format of libsvm and SVMlight: on each line a label, and ``index:value`` for each value that is not 0.

scikit-learn's reader holds the whole file in memory, and prediction would have to import it.
"""

import re
from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from posteriori.data.files import reader
from posteriori.data.files.reader import LABEL, CellBatch, CellRequest
from posteriori.data.files.text import TextBlock, TextFile, TextReader
from posteriori.runtime import limits
from posteriori.runtime.errors import DataError, LimitError
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array

_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_LINE = rf"{_NUMBER}(?:[ \t]+qid:\d+)?(?:[ \t]+\d{{1,18}}:(?:{_NUMBER}|nan))*"
_COMMENTS = r"(?:\s*+#[^\r\n]*+)*+\s*+"
# A row of zeros is a label alone, so the first pair may come some lines down.
_ROWS_OF_ZEROS = rf"(?:{_NUMBER}(?: qid:\d+)?[ \t]*+[\r\n]++){{0,20}}+"
_LABELS_AND_PAIR = rf"[-+\d.,eE]++[ \t]++(?:qid:\d+[ \t]+)?\d++:{_NUMBER}(?!\S)"
STARTS_AS_LIBSVM = re.compile(f"{_COMMENTS}{_ROWS_OF_ZEROS}{_LABELS_AND_PAIR}".encode())


class _ParsedRows(NamedTuple):
    """The rows of a block. Their entries are in the order of the rows."""

    line_numbers: Array
    labels: Array
    rows: Array
    indexes: Array
    values: Array


class Libsvm(TextReader):
    """Columns are named by their indexes. They are those that occur in the file, and any that are expected."""

    target = LABEL

    def __init__(self, text: TextFile, head: TextBlock, expected: Collection[str]) -> None:
        super().__init__(text, head.offset)
        indexes = {int(name) for name in expected if name.isdecimal()}
        self._has_whole_labels = True
        for block in self.blocks(reader.CHUNK_BYTES):
            entries = self._entries(block)
            indexes.update(pc.unique(pa.array(entries.indexes)).to_pylist())
            self._has_whole_labels &= bool(np.all((entries.labels % 1 == 0) & (abs(entries.labels) < 2**53)))
            if len(indexes) > limits.LIBSVM_COLUMNS:
                raise LimitError(
                    f"{self.origin.name} has more than {limits.LIBSVM_COLUMNS:,} columns, which is the limit for a "
                    "libsvm file. In Python, fit the sparse matrix that scikit-learn's load_svmlight_file makes of it."
                )
        self.name_columns(indexes)

    def name_columns(self, indexes: Collection[int]) -> None:
        """Any index can be a column, as it is 0 wherever it does not occur."""
        self.indexes = indexes
        self.names = (*map(str, sorted(indexes)), LABEL)
        self.declared = dict.fromkeys(self.names, Kind.NUMBER)

    def _entries(self, block: TextBlock) -> _ParsedRows:
        lines = self.lines(block)
        if b"#" in block.data:
            lines = pc.replace_substring_regex(lines, "#.*", "")
        lines = pc.ascii_trim_whitespace(lines)
        line_numbers = np.flatnonzero(pc.not_equal(lines, ""))
        lines = lines.take(line_numbers)
        is_sound = pc.match_substring_regex(lines, f"^{_LINE}$")
        if is_sound.false_count:
            line_number = int(line_numbers[pc.index(is_sound, False).as_py()])
            raise DataError(
                f"{self.place_of_line(block, line_number)} is not one label and then pairs such as 3:0.5, "
                "as the lines of a libsvm file are. Correct it."
            )
        if b"qid" in block.data:
            lines = pc.replace_substring_regex(lines, r"qid:\d+", "")
        words = pc.ascii_split_whitespace(pc.ascii_rtrim_whitespace(pc.replace_substring(lines, ":", " ")))
        numbers = words.flatten().cast(pa.float64()).to_numpy()
        label_positions = words.offsets.to_numpy()[:-1]
        pairs = np.delete(numbers, label_positions).reshape(-1, 2)
        rows = np.repeat(np.arange(len(lines)), words.value_lengths().to_numpy() // 2)
        return _ParsedRows(
            line_numbers, numbers[label_positions], rows, pairs[:, 0].astype(np.int64), pairs[:, 1]
        )

    def batches(self, request: CellRequest) -> Iterator[CellBatch]:
        features = [name for name in request.names if name != LABEL]
        wanted = pa.array(list(map(int, features)), pa.int64())
        step = max(
            1, request.size // max(1, len(features))
        )  # a cell takes eight bytes, where text took one or none
        for block in self.blocks(request.size):
            entries = self._entries(block)
            positions = pc.index_in(pa.array(entries.indexes), wanted).fill_null(-1).to_numpy()
            for top in range(0, len(entries.labels), step):
                labels = entries.labels[top : top + step]
                span = slice(*np.searchsorted(entries.rows, [top, top + step]))
                cells = np.zeros((len(features) + 1, len(labels)))  # the last takes what is not wanted
                cells[positions[span], entries.rows[span] - top] = entries.values[span]
                columns = dict(zip(features, cells, strict=False))
                columns[LABEL] = labels.astype(np.int64) if self._has_whole_labels else labels
                place = partial(self._place_of_row, block, entries.line_numbers[top:])
                yield CellBatch(pa.table(columns).select(request.names), place, block.progress)

    def _place_of_row(self, block: TextBlock, line_numbers: Array, row: int) -> str:
        return self.place_of_line(block, int(line_numbers[row]))
