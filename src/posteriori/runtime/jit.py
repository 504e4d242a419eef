"""How hot loops are compiled."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import wraps
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable

from posteriori.runtime.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels are serial and release the GIL: Numba's own thread layers break under fork or threads.
# Full fastmath would make isnan() false, and missing values are NaN.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
# Without fused operations, compiled code rounds exactly as Python does.
_EXACT_OPTIONS = _OPTIONS | {"fastmath": False}
_INTERPRETED_CELLS = 2**13  # Python takes about 30 ms over these, a tenth of the quickest compilation
_INTERPRETED_CALLS = 4  # a program that makes more is likely to make many


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the result on disk if there is anywhere to write it."""
    return _cached(function, _OPTIONS)


def object_kernel(function: Function) -> Function:
    """A kernel that keeps the GIL, and so may call Python's C interface."""
    return _cached(function, _OPTIONS | {"nogil": False})


def _cached(function: Function, options: dict[str, Any]) -> Function:
    compiled: Any = numba.njit(**options)(function)
    compiled._cache = KernelCache(cast(Any, function), options)
    return compiled


def light_kernel(function: Function) -> Function:
    """A kernel of plain loops, which Python runs itself until there is enough work to be worth compiling for.

    The size of its first argument measures the work. It may call only ``formula`` helpers.
    """
    return _interpreted_first(function, _cached(function, _EXACT_OPTIONS))


def stand_in_for(compiled: Any) -> Callable[[Function], Function]:
    """Plain loops that Python runs in place of a vectorised kernel, until that is loaded or worth compiling."""
    return lambda function: _interpreted_first(function, compiled)


def _interpreted_first(function: Function, compiled: Any) -> Function:
    cells_left = _INTERPRETED_CELLS

    @wraps(function)
    def run(*arguments: Any) -> Any:
        nonlocal cells_left
        if cells_left >= 0:
            cells_left -= max(arguments[0].size, _INTERPRETED_CELLS // _INTERPRETED_CALLS)
        if cells_left < 0 or compiled.overloads:
            return compiled(*arguments)
        with np.errstate(all="ignore"):
            return function(*arguments)

    return cast(Function, run)


def formula(function: Function) -> Function:
    """A plain function, for numbers or for whole arrays, that kernels can call too."""
    return register_jitable(inline="always", **_EXACT_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Compile a small helper into the kernels that call it."""
    compiled: Any = numba.njit(inline="always", **_OPTIONS)(function)
    return compiled


class _CompileListener(event.Listener):
    def __init__(self, notify: Callable[[bool], None]) -> None:
        self.notify = notify
        self.depth = 0  # a kernel's helpers are compiled in the middle of it

    def on_start(self, _: Any) -> None:
        self.depth += 1
        if self.depth == 1:
            self.notify(True)

    def on_end(self, _: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.notify(False)


def watching_compilation(notify: Callable[[bool], None]) -> AbstractContextManager[object]:
    """Within the block, call ``notify(True)`` when a kernel starts to compile and ``notify(False)`` when it is done."""
    return event.install_listener("numba:compile", _CompileListener(notify))
