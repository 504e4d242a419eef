"""One shared pool of threads, and the rules for how many of them a call may use."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import chain, islice
from numbers import Integral
from typing import TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from posteriori.runtime.errors import ParameterError
from posteriori.runtime.mentions import mention

Item = TypeVar("Item")
Result = TypeVar("Result")

_n_jobs: ContextVar[int | None] = ContextVar("n_jobs", default=None)
_core_count = cache(joblib.cpu_count)
_libraries = cache(ThreadpoolController)
_blas_lock = cache(threading.Lock)


class thread_limit:
    """Bound the threads of everything inside the block, as ``n_jobs`` does in scikit-learn."""

    def __init__(self, n_jobs: int | None) -> None:
        if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
            raise ParameterError(f"{mention('n_jobs')} must be a whole number other than 0, not {n_jobs!r}.")
        self.n_jobs = n_jobs

    def __enter__(self) -> None:
        self.token = _n_jobs.set(self.n_jobs or _n_jobs.get())

    def __exit__(self, *_: object) -> None:
        _n_jobs.reset(self.token)


def thread_count() -> int:
    """The threads to use here. Unless told, that is every core that an outer loop has not taken."""
    n_jobs, cores = _n_jobs.get(), _core_count()
    if n_jobs is not None:
        return min(n_jobs, cores) if n_jobs > 0 else max(1, cores + 1 + n_jobs)
    # joblib and Dask set this variable in their worker processes.
    granted = os.environ.get("OMP_NUM_THREADS", "")
    if granted.isdigit():
        return max(1, min(int(granted), cores))
    return 1 if joblib.parallel.get_active_backend()[0].nesting_level else cores


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_core_count(), "posteriori")


def _submit(function: Callable[[Item], Result], item: Item) -> Future[Result]:
    """Run a function on one thread of the pool, with the caller's listeners and wording of messages."""
    context = copy_context()
    context.run(_n_jobs.set, 1)  # it must not wait for the pool that it runs on
    return _pool().submit(context.run, function, item)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like ``map``, in order, on the pool. Only a few items are in flight, so a stream stays a stream."""
    items = iter(items)
    first = list(islice(items, 2))
    threads = thread_count() if len(first) > 1 else 1
    items = chain(iter(first), items)
    del first
    if threads == 1:
        yield from map(function, items)
        return
    # Queueing work keeps the pool busy, but only the pool's own size would bound it.
    window = threads + 1 if threads == _core_count() else threads
    running: deque[Future[Result]] = deque()
    with serial_blas():  # or its threads would spin beside ours
        try:
            for item in items:
                running.append(_submit(function, item))
                if len(running) == window:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            wait([future for future in running if not future.cancel()])


def row_ranges(count: int, smallest: int) -> list[slice]:
    """Cut ``range(count)`` into one run for each thread, none much under ``smallest``."""
    parts = min(thread_count(), count // smallest) if count >= 2 * smallest else 1
    return [slice(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread. Its setting is process-wide, so only the first thread to ask changes it."""
    if not (lock := _blas_lock()).acquire(blocking=False):
        yield
        return
    try:
        with _libraries().limit(limits=1, user_api="blas"):
            yield
    finally:
        lock.release()


if hasattr(os, "register_at_fork"):
    # Threads do not survive a fork, so the child starts afresh.
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_blas_lock.cache_clear)
