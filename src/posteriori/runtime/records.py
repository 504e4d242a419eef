"""Plain data that a model is made of: immutable, with named axes, and safe to save."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from typing import Any, ClassVar, Self, cast, dataclass_transform, get_type_hints

import numpy as np

Array = np.ndarray[Any, Any]
Name = Hashable
Names = Sequence[Any]


@dataclass_transform(eq_default=False, frozen_default=True)
class Record:
    """A frozen dataclass whose array fields name their axes: ``Annotated[Array, "classes columns"]``.

    The names let one piece of code rearrange any axis, and check the shapes in a loaded file.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False, repr=False)(cls)

    def contents(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __getstate__(self) -> dict[str, Any]:
        return self.contents()  # cached properties are rebuilt on demand

    def arrays(self) -> Iterator[tuple[str, Array, list[str]]]:
        """Each array that is present, with its field's name and its axes."""
        for name, axes in _axes(cast(Hashable, type(self))).items():
            if (array := getattr(self, name)) is not None:
                yield name, array, axes

    def sizes(self) -> Mapping[str, int]:
        """The lengths that the other fields imply for the axes. Raises ValueError if they make no sense."""
        return {}

    def placed(self, axis: str, positions: Array, size: int, **changes: Any) -> Self:
        """Lengthen ``axis`` to ``size`` with zeros, moving entry ``i`` to ``positions[i]``."""
        for name, array, axes in self.arrays():
            for dimension in [at for at, label in enumerate(axes) if label == axis]:
                shape = (*array.shape[:dimension], size, *array.shape[dimension + 1 :])
                larger = np.zeros(shape, array.dtype)
                larger[(slice(None),) * dimension + (positions,)] = array
                changes[name] = array = larger
        return replace(self, **changes)


@cache
def _axes(record: Hashable) -> dict[str, list[str]]:
    hints = get_type_hints(record, include_extras=True)
    return {
        name: hint.__metadata__[0].split() for name, hint in hints.items() if hasattr(hint, "__metadata__")
    }


def same(left: Any, right: Any) -> bool:
    if left is right:
        return True
    if isinstance(left, Record):
        return type(left) is type(right) and same([*left.contents().values()], [*right.contents().values()])
    if isinstance(left, np.ndarray) or isinstance(right, np.ndarray):
        return np.array_equal(left, right)
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and all(map(same, left, right))
    return bool(left == right)


def offsets_of(lengths: Sequence[Any] | Array) -> Array:
    """Where each run starts when runs of these lengths are laid end to end, and where the last ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def checked_end(offsets: Array, runs: int) -> int:
    """The total length of the runs. Kernels trust offsets, so those from a file must pass through here."""
    if (
        offsets.dtype != np.int64
        or offsets.shape != (runs + 1,)
        or offsets[0]
        or (np.diff(offsets) < 0).any()
    ):
        raise ValueError("offsets are out of order")
    return int(offsets[-1])


def union(first: Names, second: Names) -> tuple[Names, Array]:
    """``first`` followed by what only ``second`` has, and where each of ``second`` stands in that."""
    positions = {value: at for at, value in enumerate(first)}
    places = [positions.setdefault(value, len(positions)) for value in second]
    return (first if len(positions) == len(first) else tuple(positions)), np.array(places, np.int64)
