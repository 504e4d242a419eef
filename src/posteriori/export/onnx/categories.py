"""Finding the cells of columns of strings."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from posteriori.encoding.cells import UNSEEN
from posteriori.export.arithmetic.categories import TextCells
from posteriori.export.arithmetic.characters import SPACES, alphabet_of
from posteriori.export.onnx.graph import Tensor
from posteriori.export.onnx.symbols import Symbols, random_codes

_NOT_FOUND = -1


def find_strings(strings: Tensor, tables: Sequence[TextCells]) -> Tensor:
    """The cells of strings of shape (columns, rows). Only one that is not spelt as in training gets a closer look."""
    # With its column's number before each string, one lookup serves all the columns.
    prefixes = [f"{number}:" for number in range(len(tables))]
    as_written = {
        prefix + spelling: cell
        for prefix, table in zip(prefixes, tables, strict=True)
        for spelling, cell in table.as_written.items()
    }
    graph = strings.graph
    cells = graph.apply("StringConcat", np.array(prefixes, object)[:, None], strings).find(as_written, UNSEEN)

    def respelt() -> list[Tensor]:
        places = cells.equals(UNSEEN).apply("NonZero").transpose()
        found = _find_respelt(strings.apply("GatherND", places), places.take(0, axis=1), tables)
        return [cells.apply("ScatterND", places, found)]

    lowest_cell = cells.apply("ReduceMin", keepdims=0)
    (all_cells,) = graph.branch(lowest_cell.equals(UNSEEN), respelt, [cells])
    return all_cells


def _find_respelt(strings: Tensor, column_numbers: Tensor, tables: Sequence[TextCells]) -> Tensor:
    graph = strings.graph
    spellings = [*chain.from_iterable(chain(table.trimmed, table.by_key) for table in tables)]
    symbols = Symbols(alphabet_of(spellings) | set(SPACES), longest=max(map(len, spellings), default=0))

    distinct, _, repeats = graph.apply_many("Unique", [strings], 3)
    fingerprints = graph.for_each(lambda string: _fingerprints(string, symbols), [distinct], np.int64, 2)
    # With a number of each column's own added, one table serves them all.
    salts = random_codes(len(tables), seed=2)
    fingerprints = fingerprints.take(repeats) + column_numbers.positions_in(salts[:, None])

    def find(which: int, by_column: Sequence[dict[str, int]], otherwise: int) -> Tensor:
        found = {0: otherwise}  # a table may not be empty
        for salt, cells in zip(salts, by_column, strict=True):
            found.update(zip((symbols.fingerprints([*cells]) + salt).tolist(), cells.values(), strict=True))
        return fingerprints.take(which, axis=1).find(found, otherwise)

    trimmed = find(0, [table.trimmed for table in tables], _NOT_FOUND)
    by_key = find(1, [table.by_key for table in tables], UNSEEN)
    return trimmed.equals(_NOT_FOUND).choose(by_key, trimmed)


def _fingerprints(string: Tensor, symbols: Symbols) -> Tensor:
    """Those of the string without the spaces around it, and of its key."""
    _, as_written = symbols.split(string)
    is_solid = symbols.table([character not in SPACES for character in symbols.characters], True)
    is_solid[symbols.end] = False

    def trimmed(sequence: Tensor, codes: np.ndarray) -> Tensor:
        solid = sequence.positions_in(is_solid)
        is_inside = (solid.running_count() > 0) & (solid.running_count(reverse=1) > 0)
        inside = is_inside.choose(sequence.positions_in(codes), 0)
        # A running sum, because ONNX Runtime adds integers up as doubles elsewhere.
        running_total = symbols.weighted(inside, is_inside.running_count() - 1).apply("CumSum", 0)
        return running_total.take([-1])

    key = trimmed(symbols.composed(as_written), symbols.lower_case_codes)
    return string.graph.concatenate([trimmed(as_written, symbols.codes), key])
