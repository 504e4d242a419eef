"""Threads, memory and the cache of compiled kernels."""

import os
import shutil
import subprocess
import sys
import threading
import time
import tracemalloc
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import posteriori as po
from posteriori.runtime import threads
from posteriori.summaries.moments import Moments

X = np.random.default_rng(0).normal(size=(300_000, 20))
Y = np.arange(len(X)) % 2


@pytest.fixture
def busiest(monkeypatch):
    """On a pretended eight cores, a list whose largest entry is the most batches that were in work at once."""
    monkeypatch.setattr(threads, "_core_count", lambda: 8)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    threads._pool.cache_clear()
    summarise, at_work, seen = Moments.of, set(), []

    def watched(rows, columns):
        at_work.add(threading.get_ident())
        time.sleep(0.02)
        seen.append(len(at_work))
        at_work.remove(threading.get_ident())
        return summarise(rows, columns)

    monkeypatch.setattr(Moments, "of", watched)
    yield seen
    threads._pool.cache_clear()


@pytest.mark.parametrize(("n_jobs", "most"), [(1, 1), (3, 3), (-6, 3), (None, 8)])
def test_n_jobs_bounds_the_threads(busiest, n_jobs, most):
    po.GaussianNB(n_jobs=n_jobs).fit(X, Y)
    assert len(busiest) == most
    assert max(busiest) <= most


def test_a_loop_over_threads_is_not_oversubscribed(busiest):
    joblib.Parallel(2, prefer="threads")(joblib.delayed(po.GaussianNB().fit)(X, Y) for _ in range(4))
    assert max(busiest) <= 2


def test_blas_is_serial_inside_our_threads_and_the_callers_again_afterwards():
    def counts(_=None):
        return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}

    before = counts()
    po.QuadraticDiscriminantAnalysis().fit(X, Y).explain(X[:5000])
    assert counts() == before
    if threads.thread_count() > 1:
        assert list(threads.parallel_map(counts, range(4))) == [{1}] * 4
    with threadpool_limits(1, "blas"):
        assert counts() == {1}


def test_a_loop_over_processes_is_not_oversubscribed(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    counts = joblib.Parallel(2)(joblib.delayed(threads.thread_count)() for _ in range(2))
    assert counts == [max(1, joblib.cpu_count() // 2)] * 2


@pytest.mark.parametrize(
    "convert", [np.asfortranarray, lambda X: pd.DataFrame(dict(enumerate(X.T)), copy=False)]
)
def test_the_input_is_never_copied_whole(convert):
    data, model = convert(X), po.GaussianNB(n_jobs=1)
    model.fit(data, Y).predict(data)
    tracemalloc.start()
    model.fit(data, Y).predict(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


def test_kernels_run_with_nowhere_to_cache_them(tmp_path):
    """Files stand where the cache folders would go, which stops even a user whom permissions do not."""
    package = tmp_path / "posteriori"
    shutil.copytree(Path(po.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    nowhere = str(package / "__pycache__")
    environment = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], nowhere)
    script = (
        "import numpy as np; from posteriori.engine import softmax;"
        "softmax.fill_rows(rows := np.zeros((1, 2)), np.ones((1, 2))); print(softmax.__file__, rows.sum())"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.stdout.split() == [str(package / "engine" / "softmax.py"), "2.0"], done.stderr
