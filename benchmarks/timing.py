"""What all benchmarks share: timing both sides, checking that they agree, and keeping the results.

A benchmark is a list of cases handed to ``main``::

    def gaussian_fit():
        X, y = ...
        return Race(
            ours=lambda: po.GaussianNB().fit(X, y),
            peers={"scikit-learn": lambda: GaussianNB().fit(X, y)},
            check=same_predictions(X[:1000]),
            reads=X,
        )

    main("engine", [Case("Gaussian, 1M x 50: fit", gaussian_fit, target=20)])
"""

import argparse
import compileall
import gc
import json
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import posteriori
from posteriori.runtime.threads import thread_limit

RESULTS = Path(__file__).parent / "results"
RUNS = 7  # at most; fewer once a side has used up its time
SECONDS_A_SIDE = 0.7
SECONDS_FOR_ONE_RUN = 3.0  # anything quicker runs at least twice, since a first run pays for fresh memory
SHORTEST_RUN = 0.01  # quicker calls are timed in a loop

Call = Callable[[], Any]
Check = Callable[[Any, Any], None]
Result = dict[str, Any]


def same_numbers(ours: Any, theirs: Any) -> None:
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5)


def same_predictions(rows: Any) -> Check:
    """A check of two fitted models."""
    return lambda ours, theirs: same_numbers(ours.predict_proba(rows), theirs.predict_proba(rows))


@dataclass(frozen=True)
class Race:
    """Our call against the fastest of the peers' calls."""

    ours: Call
    peers: Mapping[str, Call]
    check: Check = same_numbers  # gets our result and each peer's, and raises if they disagree
    reads: Any = None  # an array or sparse matrix, of which one plain read is timed for scale
    runs: int = RUNS


@dataclass(frozen=True)
class Figure:
    """A measurement without a peer, such as memory or rows a second."""

    value: float
    unit: str
    lower_is_better: bool = True


@dataclass(frozen=True)
class Case:
    name: str
    prepare: Callable[[], Race | Figure]  # called only if the case is selected
    target: float | None = None  # the least ratio of a race, or the bound on a figure
    large: bool = True  # whether the race counts in the geometric mean over large inputs


def timed(call: Call, repeats: int = 1) -> tuple[float, Any]:
    """The seconds that one call takes, and its result."""
    start = time.perf_counter()
    for _ in range(repeats):
        result = call()
    return (time.perf_counter() - start) / repeats, result


def best_time(call: Call, runs: int = RUNS, *, warm_up: bool = False) -> tuple[float, Any]:
    """The best of a few runs, and the first one's result. A run to ``warm_up`` may compile, and is not counted."""
    gc.collect()
    best, result = timed(call)
    if warm_up:
        best = timed(call)[0]
    spent = best
    for done in range(1, runs):
        if spent > (SECONDS_FOR_ONE_RUN if done == 1 else SECONDS_A_SIDE):
            break
        repeats = max(1, int(SHORTEST_RUN / best))
        seconds = timed(call, repeats)[0]
        best, spent = min(best, seconds), spent + seconds * repeats
    return best, result


def plain_read(data: Any) -> float:
    """The seconds that one thread takes to look at every byte, which NumPy's ``max`` does at the memory's speed."""
    arrays = [data.data, data.indices] if sparse.issparse(data) else [data]
    return best_time(lambda: [array.ravel("K").view(np.uint8).max() for array in arrays])[0]


def run_race(race: Race, earlier: Result | None = None) -> Result:
    """With an ``earlier`` result, its peer's time is reused and nothing is checked."""
    seconds, ours = best_time(race.ours, race.runs, warm_up=race.runs > 1)
    result: Result = {"seconds": seconds}
    if race.reads is not None:
        result["read_seconds"] = plain_read(race.reads)
    if earlier:
        peer_times = {earlier["peer"]: earlier["peer_seconds"]}
    else:
        peer_times = {}
        for peer, call in race.peers.items():
            peer_times[peer], theirs = best_time(call, race.runs)
            race.check(ours, theirs)
    peer = min(peer_times, key=peer_times.__getitem__)
    return result | {"peer": peer, "peer_seconds": peer_times[peer], "ratio": peer_times[peer] / seconds}


def run_case(case: Case, earlier: Result | None = None) -> Result:
    work = case.prepare()
    if isinstance(work, Race):
        result = run_race(work, earlier) | {"large": case.large}
        if case.large:
            with thread_limit(1):
                result["one_thread_ratio"] = result["peer_seconds"] / best_time(work.ours, runs=3)[0]
        met = case.target is None or result["ratio"] >= case.target
    else:
        result = {"value": work.value, "unit": work.unit}
        met = case.target is None or (work.value <= case.target) == work.lower_is_better
    rounded = {key: float(f"{value:.4g}") for key, value in result.items() if isinstance(value, float)}
    return result | rounded | {"target": case.target, "met": bool(met), "measured_at": int(time.time())}


def duration(seconds: float) -> str:
    for unit, size in (("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def describe(name: str, result: Result) -> str:
    if "ratio" in result:
        times = f"{duration(result['seconds'])} against {duration(result['peer_seconds'])} ({result['peer']})"
        read = f", plain read {duration(result['read_seconds'])}" if "read_seconds" in result else ""
        line = f"{result['ratio']:8.1f}x  {name}: {times}{read}"
    else:
        line = f"{result['value']:9.4g}  {name} ({result['unit']})"
    return line if result["met"] else f"{line}  MISSES its target of {result['target']:g}"


def load_results(suite: str) -> dict[str, Result]:
    path = RESULTS / f"{suite}.json"
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def save_results(suite: str, results: Mapping[str, Result]) -> None:
    lines = [f" {json.dumps(name, ensure_ascii=False)}: {json.dumps(own)}" for name, own in results.items()]
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{suite}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def _arguments(suite: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=f"Run the {suite} benchmarks and save their results.")
    add = parser.add_argument
    add("words", nargs="*", help="run only the cases whose names contain all of these")
    add("--list", action="store_true", help="show the saved results, worst first, and run nothing")
    add("--reuse-peers", action="store_true", help="time only our side, against the saved times of the peers")
    add("--older-than", type=float, default=0, metavar="MINUTES", help="skip cases measured more recently")
    add("--stop-after", type=float, default=np.inf, metavar="SECONDS", help="start no case after this long")
    return parser.parse_args()


def main(suite: str, cases: Iterable[Case]) -> None:
    """Run the cases that the command line selects, and merge their results into ``results/<suite>.json``."""
    options, cases, results = _arguments(suite), list(cases), load_results(suite)
    chosen = [case for case in cases if all(word.lower() in case.name.lower() for word in options.words)]
    if options.list:
        saved = [case.name for case in chosen if case.name in results]
        for name in sorted(saved, key=lambda name: results[name].get("ratio", np.inf)):
            print(describe(name, results[name]))
        return
    warnings.simplefilter("ignore")
    # pip writes the bytecode of what it installs, as it did for the peers, but not that of a checkout.
    compileall.compile_dir(Path(posteriori.__file__).parent, quiet=1)
    started = time.time()
    fresh_since = started - 60 * options.older_than
    due = [case for case in chosen if results.get(case.name, {}).get("measured_at", 0) <= fresh_since]
    for done, case in enumerate(due):
        if time.time() - started > options.stop_after:
            print(f"Stopped with {len(due) - done} cases to go. Use --older-than to go on.")
            return
        results[case.name] = run_case(case, results.get(case.name) if options.reuse_peers else None)
        print(describe(case.name, results[case.name]), flush=True)
        save_results(suite, {own.name: results[own.name] for own in cases if own.name in results})
