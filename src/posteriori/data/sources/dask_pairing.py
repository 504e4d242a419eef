"""Keeping each Dask partition with its own labels and weights.

Dask may divide two graphs of the same rows differently, and a shuffle leaves rows in another order on every
run. So rows and labels are paired inside one graph where that is possible, and by counting rows only where
their order is fixed.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed

from posteriori.data.parsing.intake import as_column
from posteriori.runtime.errors import DataError
from posteriori.runtime.records import offsets_of

_REORDERS = re.compile("shuffle|broadcastjoin|hashjoin|p2p")


class Paired(NamedTuple):
    """One partition, with its labels or weights by role."""

    rows: Any
    side_arrays: Mapping[str, Any]


def pair(rows: Any, *side_arrays: Any, roles: Sequence[str] = ()) -> Paired:
    return Paired(rows, dict(zip(roles, side_arrays, strict=True)))


def partitions_of(collection: Any) -> list[Delayed]:
    partitions = collection.to_delayed()
    return list(partitions.ravel()) if isinstance(collection, da.Array) else partitions


def reordering_steps(partitions: Sequence[Delayed]) -> set[str]:
    """The shuffles and joins in a graph, by the names of their tasks.

    The order that they leave rows in varies with timing, and with the columns that are asked for.
    """
    names = {key[0] if isinstance(key, tuple) else key for key in partitions[0].__dask_graph__()}
    return {name for name in names if _REORDERS.search(str(name))}


def paired_by_partition(rows: Any, side_arrays: Mapping[str, Any]) -> list[Delayed] | None:
    """Pair the partitions in turn, which takes no pass over the rows. None if they are not divided alike."""
    roles, sides = tuple(side_arrays), list(side_arrays.values())
    if not all(dask.is_dask_collection(side) and side.npartitions == rows.npartitions for side in sides):
        return None
    if sides and not any(isinstance(collection, da.Array) for collection in (rows, *sides)):
        return _in_one_expression(roles, rows, sides)
    return _side_by_side(roles, partitions_of(rows), [partitions_of(side) for side in sides])


def _in_one_expression(roles: Sequence[str], rows: Any, sides: Sequence[Any]) -> list[Delayed] | None:
    """Dask then optimises them together, and computes what they have in common once."""
    from dask.dataframe import map_partitions

    unchecked = {"align_dataframes": False, "enforce_metadata": False, "meta": (None, object)}
    try:
        return map_partitions(pair, rows, *sides, roles=roles, **unchecked).to_delayed()
    except (AssertionError, ValueError):  # they come from different tables, which Dask divides differently
        return None


def _side_by_side(
    roles: Sequence[str], rows: Sequence[Delayed], sides: Sequence[Sequence[Delayed]]
) -> list[Delayed] | None:
    """Arrays have separate graphs, which keep in step only if they share every shuffle."""
    if any(len(side) != len(rows) or reordering_steps(side) != reordering_steps(rows) for side in sides):
        return None
    return [dask.delayed(pair)(*together, roles=roles) for together in zip(rows, *sides, strict=True)]


def paired_by_position(rows: Any, side_arrays: Mapping[str, Any]) -> list[Delayed]:
    """Cut the labels and weights to the lengths of the partitions, which may take a pass to count."""
    partitions = partitions_of(rows)
    lazy_sides = [partitions_of(side) for side in side_arrays.values() if dask.is_dask_collection(side)]
    if any(map(reordering_steps, [partitions, *lazy_sides])):
        raise DataError(
            "After a merge, shuffle or sort, Dask gives these rows in another order on every run, so they cannot be "
            f"paired with {' and '.join(side_arrays)} from elsewhere. Name a column of the same table, or call "
            "persist() on the table before taking it apart."
        )
    if isinstance(rows, da.Array) and not np.isnan(rows.shape[0]):
        lengths = rows.chunks[0]
    else:
        lengths = dask.compute(*map(dask.delayed(len), partitions))
    pieces = [_cut(values, lengths, role) for role, values in side_arrays.items()]
    roles = tuple(side_arrays)
    return [dask.delayed(pair)(*together, roles=roles) for together in zip(partitions, *pieces, strict=True)]


def _cut(values: Any, lengths: Sequence[int], role: str) -> list[Any]:
    """Labels or weights in pieces of these lengths."""
    if not dask.is_dask_collection(values):
        values = as_column(values)
    elif not isinstance(values, da.Array):
        values = values.map_partitions(np.asarray).compute_chunk_sizes()
    elif np.isnan(values.shape[0]):
        values = values.copy().compute_chunk_sizes()
    starts = offsets_of(lengths)
    if len(values) != starts[-1]:
        raise DataError(f"There are {starts[-1]:,} rows but {len(values):,} {role}. Give one for each row.")
    if isinstance(values, da.Array):
        return partitions_of(values.rechunk({0: tuple(lengths)}))
    return [values[start : start + length] for start, length in zip(starts, lengths, strict=False)]
