"""Fitting on a Dask cluster of worker processes on this machine, each with one thread."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any

import dask.array as da
import numpy as np
from dask_ml import naive_bayes as dask_ml
from distributed import Client, LocalCluster, wait
from processes import SIZES, file_of
from timing import Case, Race, main, same_numbers, same_predictions

import posteriori as po
from posteriori.data.sources.cluster import FilePartitions

ROWS, COLUMNS, CLASSES, ROWS_A_CHUNK = 4_000_000, 50, 5, 250_000

_clusters = ExitStack()


@cache
def client_of(workers: int) -> Client:
    no_dashboard = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(
        n_workers=workers, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=no_dashboard
    )
    return _clusters.enter_context(Client(_clusters.enter_context(cluster), set_as_default=False))


def on(workers: int, work: Callable[[], Any]) -> Callable[[], Any]:
    """The work as a call on a cluster of this size, whose workers have imported and compiled what it needs."""

    def call() -> Any:
        with client_of(workers).as_current():
            return work()

    call()
    return call


def gaussian_rows(seed: int = 0) -> tuple[da.Array, da.Array]:
    """Rows that are drawn when they are needed, unless the workers already hold those of this seed."""
    random = da.random.default_rng(seed)
    y = random.integers(CLASSES, size=ROWS, chunks=ROWS_A_CHUNK)
    return random.standard_normal((ROWS, COLUMNS), chunks=(ROWS_A_CHUNK, -1)) + y[:, None] / 4, y


@cache
def held_by(client: Client) -> tuple[da.Array, da.Array]:
    """Those rows in the memory of a cluster's workers."""
    X, y = client.persist(gaussian_rows(seed=1))
    with client.as_current():
        wait([X, y])
    return X, y


def against_dask_ml() -> Race:
    X, y = held_by(client_of(2))

    def theirs() -> Any:
        model = dask_ml.GaussianNB(classes=np.arange(CLASSES)).fit(X, y)
        return da.compute(model.theta_, model.sigma_)  # its fit is lazy

    return Race(
        ours=on(2, lambda: po.GaussianNB().fit(X, y)),
        peers={"dask-ml": on(2, theirs)},
        check=lambda model, moments: same_numbers([model.theta_, model.var_], moments),
    )


def two_against_one(fit: Callable[[], Any], rows: Any) -> Race:
    return Race(on(2, fit), {"one worker": on(1, fit)}, same_predictions(rows))


def scaling_on_an_array() -> Race:
    return two_against_one(lambda: po.GaussianNB().fit(*gaussian_rows()), np.eye(COLUMNS))


def scaling_in_memory() -> Race:
    return two_against_one(lambda: po.GaussianNB().fit(*held_by(Client.current())), np.eye(COLUMNS))


def scaling_on_a_file() -> Race:
    def fit() -> Any:
        files = po.Files(file_of(SIZES["1 GB"]))
        return po.NaiveBayes().fit(FilePartitions(files, Client.current()), "status")

    return two_against_one(fit, file_of(SIZES["300 rows"]))


CASES = [
    Case("Gaussian fit on a Dask array in the workers' memory, 4M x 50", against_dask_ml, 3, large=False),
    Case(
        "Two workers: Gaussian fit on a Dask array drawn as it is read", scaling_on_an_array, 1.7, large=False
    ),
    Case("Two workers: Gaussian fit on a Dask array in their memory", scaling_in_memory, 1.7, large=False),
    Case("Two workers: naive fit on a 1 GB mixed CSV", scaling_on_a_file, 1.7, large=False),
]

if __name__ == "__main__":
    with _clusters:
        main("cluster", CASES)
