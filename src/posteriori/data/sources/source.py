"""What every source of rows can do: name its columns, show a sample, and run work over its batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from posteriori.data.files import find_columns
from posteriori.data.parsing.columns import as_column
from posteriori.runtime.errors import DataError, listing
from posteriori.runtime.kinds import Kind
from posteriori.runtime.records import Array, Name, Names
from posteriori.runtime.threads import parallel_map

if TYPE_CHECKING:
    from posteriori.data.sources.table import Table

Result = TypeVar("Result")

# Whoever shows progress puts a listener here, and hears the share of each pass that is done.
progress_listener: ContextVar[Callable[[float | None], None] | None] = ContextVar("progress", default=None)


@dataclass(frozen=True)
class Request:
    """What one pass over a source needs from it."""

    columns: Names
    kinds: Mapping[Name, Kind] = field(default_factory=dict)  # a column that is not listed holds numbers
    scores: int = 0  # values computed for each row, which calls for batches that stay in the cache
    kept: Names = ()  # columns to carry to the output as they were written
    side_arrays: Mapping[str, Any] = field(
        default_factory=dict
    )  # labels or weights that came apart from the rows
    even_batches: bool = False  # cut the rows at places that depend on nothing but the source
    counts_rows: bool = False  # tell each batch the rows in earlier partitions, which may take a pass


class Source(ABC):
    """Rows that can be read in batches."""

    names: Names
    named = True  # False when the columns are known by position only
    target: Name | None = None
    metas: Names = ()  # columns that the source itself says are not predictors
    declared_categories: Names = ()
    row_count: int | None = None
    is_documents = False  # a bare list of strings

    @abstractmethod
    def preview(self, columns: Names) -> "Table":
        """The first rows of at least these columns, from which to judge what they hold."""

    @abstractmethod
    def batches(self, request: Request) -> Iterator["Table"]:
        """The rows in order, cut at the same places on every pass."""

    def kind(self, name: Name) -> Kind:
        return self.preview([name]).kind(name)

    @property
    def is_numeric(self) -> bool:
        """Whether all columns are known to hold numbers, without a look at each."""
        return False

    def map_reduce(
        self,
        summarise: Callable[["Table"], Result],
        merge: Callable[[Result, Result], Result],
        request: Request,
    ) -> Result:
        """Summarise every batch and merge the results."""
        merged = self.map_reduce_or_none(summarise, merge, request)
        if merged is None:
            raise DataError("The data has no rows (0 samples), and at least one is needed.")
        return merged

    def map_reduce_or_none(
        self,
        summarise: Callable[["Table"], Result],
        merge: Callable[[Result, Result], Result],
        request: Request,
    ) -> Result | None:
        merged = None
        for result in parallel_map(summarise, self._accompanied(request)):
            merged = result if merged is None else merge(merged, result)
        return merged

    def _accompanied(self, request: Request) -> Iterator["Table"]:
        """The batches, each with its own part of the values that came beside the rows."""
        side_arrays = {role: as_column(values) for role, values in request.side_arrays.items()}
        stop = 0
        for batch in self.batches(request):
            stop = batch.start + len(batch)
            batch.side_arrays = {role: values[batch.start : stop] for role, values in side_arrays.items()}
            if all(stop <= len(values) for values in side_arrays.values()):
                yield batch
        for role, values in side_arrays.items():
            if len(values) != stop:
                raise DataError(f"There are {stop:,} rows but {len(values):,} {role}. Give one for each row.")

    def collect(self, compute: Callable[["Table"], Array], request: Request, empty: Array) -> Any:
        """One result row for each row. ``empty`` shows their shape and type."""
        if self.row_count is None:
            return np.concatenate([empty, *parallel_map(compute, self.batches(request))])
        results = np.empty((self.row_count, *empty.shape[1:]), empty.dtype)

        def fill(batch: "Table") -> None:
            results[batch.start : batch.start + len(batch)] = compute(batch)

        for _ in parallel_map(fill, self.batches(request)):
            pass
        return results

    @contextmanager
    def repeatable(self) -> Iterator["Source"]:
        """The same rows, from a source that can be read more than once."""
        yield self

    def renamed(self, names: Names) -> Self:
        """The same columns, in order, under other names."""
        raise DataError(
            "The model was fitted on columns without names, so it takes arrays or in-memory frames. "
            "Fit it on a table with named columns to use it on files and streams."
        )

    def _respelt(self, names: Names) -> Self:
        """As ``renamed``, for names that differ only in how they are typed."""
        return self.renamed(names)

    def having(self, names: Names) -> Self:
        """With these columns, which it may spell in another letter case."""
        present = self.names if isinstance(self.names, range) else set(self.names)
        if not (absent := [name for name in names if name not in present]):
            return self
        wanted = set(names)
        spare = [own for own in self.names if isinstance(own, str) and own not in wanted]
        spelt = find_columns([name for name in absent if isinstance(name, str)], spare)
        if absent := [name for name in absent if name not in spelt]:
            raise DataError(
                f"The data has no column {listing(absent)}. Its columns are {listing(self.names, 20)}. "
                "If the values are unknown, add the column and leave it blank."
            )
        meant: dict[Name, Name] = {own: name for name, own in spelt.items()}
        return self._respelt(tuple(meant.get(own, own) for own in self.names))
