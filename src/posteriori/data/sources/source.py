"""What every source of rows can do: name its columns, show a sample, and run work over its batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from posteriori.data.files import ReadOptions, find_columns
from posteriori.data.formula import column_named
from posteriori.data.parsing.conventions import NO_CONVENTIONS, Conventions, Overrides
from posteriori.data.parsing.inference import Guess
from posteriori.data.parsing.intake import as_column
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
    )  # labels or weights given apart from the rows
    even_batches: bool = False  # cut the rows at places that depend on nothing but the source
    counts_rows: bool = False  # tell each batch the rows in earlier partitions, which may take a pass

    @cached_property
    def kind_of_each(self) -> dict[Name, Kind]:
        return {name: self.kinds.get(name, Kind.NUMBER) for name in self.columns}


class Source(ABC):
    """Rows that can be read in batches. Each column of a batch is of the kind that was requested."""

    names: Names
    named = True  # False when the columns are known by position only
    target: Name | None = None
    weight: Name | None = None
    metas: Names = ()  # columns that the source itself says are not predictors
    declared_categories: Names = ()
    row_count: int | None = None
    is_documents = False  # a bare list of strings
    is_lazy = False  # whether ``collect`` leaves the work for later

    conventions: Conventions = NO_CONVENTIONS  # those of the model that the rows are for
    overrides = Overrides()
    types: Mapping[Name, Kind] = {}  # the kinds that the user gives

    @abstractmethod
    def preview(self, columns: Names) -> "Table":
        """The first rows of at least these columns, from which to judge what they hold."""

    @abstractmethod
    def batches(self, request: Request) -> Iterator["Table"]:
        """The rows in order, cut at the same places on every pass."""

    def _like(self, **changes: Any) -> Self:
        """A shallow copy with other values for some attributes."""
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__ | changes
        return twin

    # How the cells are read

    def remembering(self, conventions: Conventions) -> Self:
        """The same rows, to be read by a model's conventions wherever they show none of their own."""
        return self if conventions is self.conventions else self._like(conventions=conventions)

    def with_options(self, options: ReadOptions) -> Self:
        """The same rows, to be read as the user says."""
        types = {
            column_named(name, self.names, "a key of types"): Kind(kind)
            for name, kind in options.types.items()
        }
        missing = tuple(str(mark).strip() for mark in options.missing)
        return self._like(overrides=Overrides(options.decimal, options.day_first, missing), types=types)

    def _preview_as_told(self, columns: Names) -> "Table":
        told = {"conventions": self.conventions, "overrides": self.overrides, "types": self.types}
        return self.preview(columns)._like(**told)

    def guesses(self, columns: Names) -> dict[Name, Guess]:
        """What each of these columns seems to hold."""
        return self._preview_as_told(columns).guesses(columns)

    def kind(self, name: Name) -> Kind:
        return self.guesses([name])[name].kind

    def label_kind(self, name: Name) -> Kind:
        """How to read a column of labels. Strings in memory stay as they were given."""
        return self.types.get(name, Kind.STRING)

    def conventions_for(self, request: Request) -> Conventions:
        """The conventions by which the requested columns are read."""
        if self.is_numeric and not self.overrides.missing:
            return self.conventions
        return self._preview_as_told(request.columns).conventions_for(request)

    def head(self, request: Request, row_count: int) -> "Table":
        """The first rows as a batch: ``row_count`` or more, if so many can be had without using the source up."""
        return self._preview_as_told(request.columns).parsed(request)

    @property
    def is_numeric(self) -> bool:
        """Whether all columns are known to hold numbers, without a look at each."""
        return False

    # Passes over the rows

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
        for result in parallel_map(summarise, self._batches_with_side_arrays(request)):
            merged = result if merged is None else merge(merged, result)
        return merged

    def _batches_with_side_arrays(self, request: Request) -> Iterator["Table"]:
        """The batches, each with its part of the labels and weights that were given apart."""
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

    # Names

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
        absent = [name for name in names if name not in present]
        if not absent:
            return self
        wanted = set(names)
        spare = [name for name in self.names if isinstance(name, str) and name not in wanted]
        spelt = find_columns([name for name in absent if isinstance(name, str)], spare)
        if absent := [name for name in absent if name not in spelt]:
            raise DataError(
                f"The data has no column {listing(absent)}. Its columns are {listing(self.names, 20)}. "
                "If the values are unknown, add the column and leave it empty."
            )
        meant: dict[Name, Name] = {spelling: name for name, spelling in spelt.items()}
        return self._respelt(tuple(meant.get(name, name) for name in self.names))
