"""How hot loops are compiled."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

import numba
from numba.core import event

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
