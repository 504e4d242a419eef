"""How hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from posteriori.runtime.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels are serial and release the GIL: Numba's own thread layers break under fork or threads.
# Full fastmath would make isnan() false, and missing values are NaN.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk if there is anywhere to write it."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    compiled._cache = KernelCache(cast(Any, function), _OPTIONS)
    return compiled


def inlined(function: Function) -> Function:
    """Compile a small helper into the kernels that call it."""
    compiled: Any = numba.njit(inline="always", **_OPTIONS)(function)
    return compiled
