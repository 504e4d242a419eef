"""Run every benchmark, then rewrite the figures and the chart of ``docs/performance.md``.

Other arguments go to each benchmark, so ``--older-than 60`` carries on with a run that was interrupted.
"""

import argparse
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from matplotlib.figure import Figure
from timing import Result, duration, load_results

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"
CHART = PAGE.with_suffix(".png")
TITLES = {
    "engine": "The main jobs",
    "classical": "Discriminants, text and densities",
    "sweep": "Unusual inputs",
    "waiting": "Where people wait",
    "auto": "AutoBayes",
    "scorecard": "Scorecards",
    "exports": "SQL and ONNX",
    "explaining": "Explanations and reports",
    "processes": "The command line",
    "cluster": "Clusters",
}
CHARTED = ("engine", "classical", "sweep")  # those that race scikit-learn and river in one process
CALLS = {"fit": "#2b6cb0", "predict": "#dd8a1a", "update, explain, cross-validate": "#718096"}
# The races that the page shows, by the start of their names. The results files have all.
MAIN_JOBS = (
    "GaussianNB, 1M x 50, 5 classes",
    "CategoricalNB, 1M x 30,",
    "MultinomialNB, 300k x 100k words, 20 classes",
    "NaiveBayes, strings and missing values, 500k x 20",
    "Raw text, 200k messages",
    "LDA, 1M x 50, 5 classes",
    "QDA, 1M x 50, 5 classes",
    "GaussianNB, one row of 50",
    "GaussianNB, 1M x 50: 10-fold",
    "GaussianNB, dicts of 20 numbers: predict and learn",
    "Scorecard, give_me_credit: fit",
    "Command line, mixed CSV of 1 GB",
    "Gaussian fit on a Dask array in",
)
Results = dict[str, Result]


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 9.95 else f"{ratio:.1f}x" if ratio >= 1 else f"{ratio:.2f}x"


def table(header: str, rows: list[list[str]]) -> str:
    rule = "|".join(
        "---" if name in ("Work", "Peer", "Unit", "Benchmark") else "--:" for name in header.split(" | ")
    )
    return (
        "\n".join([f"| {header} |", f"|{rule}|", *(f"| {' | '.join(row)} |" for row in rows)]) if rows else ""
    )


def races_of(results: Results) -> Results:
    return {name: own for name, own in results.items() if "ratio" in own}


def race_table(races: Results) -> str:
    rows = [
        [name, times(race["ratio"]), duration(race["seconds"]), race["peer"], duration(race["peer_seconds"])]
        for name, race in races.items()
    ]
    return table("Work | Ratio | posteriori | Peer | Its time", rows)


def overview(suites: dict[str, Results]) -> str:
    groups = {TITLES[suite]: list(races_of(suites[suite]).values()) for suite in CHARTED}
    groups["All of these"] = [race for races in groups.values() for race in races]
    rows = []
    for title, races in groups.items():
        large = [race for race in races if race["large"]]
        means = [
            times(geometric_mean(race[ratio] for race in large)) for ratio in ("ratio", "one_thread_ratio")
        ]
        rows.append([title, str(len(large)), *means])
    return table("Benchmark | Races on large inputs | Geometric mean | With `n_jobs=1`", rows)


def waits(results: Results) -> str:
    figures = {name: figure for name, figure in results.items() if "value" in figure}
    return table(
        "Work | Measured | Unit",
        [[name, f"{figure['value']:.2g}", figure["unit"]] for name, figure in figures.items()],
    )


def chart(races: list[tuple[str, Result]]) -> Figure:
    """A row of dots for each model, one dot for each race."""
    by_model = defaultdict(list)
    for name, own in races:
        model = re.split("[,:(]", name)[0].strip()
        model = {"LinearDiscriminantAnalysis": "LDA", "QuadraticDiscriminantAnalysis": "QDA"}.get(
            model, model
        )
        call = name.rpartition(": ")[2].split(",")[0]
        by_model[model].append(
            (0 if call == "fit" else 1 if call in ("predict", "predict_proba") else 2, own["ratio"])
        )
    figure = Figure(figsize=(9, 1.4 + 0.42 * len(by_model)), layout="constrained")
    axes = figure.subplots()
    points = np.array(
        [(row, call, ratio) for row, own in enumerate(by_model.values()) for call, ratio in own]
    )
    for call, (label, colour) in enumerate(CALLS.items()):
        rows, _, ratios = points[points[:, 1] == call].T
        axes.scatter(
            ratios, rows + 0.22 * (call - 1), 22, colour, alpha=0.75, linewidths=0, label=label, zorder=3
        )
    lowest = min(0.5, points[:, 2].min() / 1.3)
    axes.axvspan(lowest, 1, color="#c53030", alpha=0.08, linewidth=0)
    axes.set(xscale="log", xlim=(lowest, None), ylim=(len(by_model) - 0.5, -0.5))
    ticks = [tick for tick in (0.1, 0.5, 1, 2, 5, 10, 30, 100, 1000) if lowest <= tick <= axes.get_xlim()[1]]
    axes.set_xticks(ticks, [f"{tick:,g}x" for tick in ticks])
    axes.set_yticks(range(len(by_model)), list(by_model))
    axes.set_xlabel(
        "Times as fast as the fastest peer. Each dot is one race, and the shaded ones are losses."
    )
    axes.hlines(np.arange(len(by_model) - 1) + 0.5, *axes.get_xlim(), "#edf2f7", linewidth=0.8)
    axes.grid(axis="x", color="#cbd5e0", linewidth=0.6)
    axes.tick_params(which="both", length=0)
    axes.spines[:].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(CALLS), frameon=False)
    return figure


def filled(page: str, name: str, content: str) -> str:
    """The page with new content between the two comments that carry this name."""
    before, _, after = page.split(mark := f"<!-- {name} -->")
    return f"{before}{mark}\n{content}\n{mark}{after}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--page-only", action="store_true", help="use the saved results, and run nothing")
    options, passed_on = parser.parse_known_args()
    names = list(TITLES)
    for suite in [] if options.page_only else names:
        subprocess.run([sys.executable, HERE / f"{suite}.py", *passed_on], check=True)
    suites = {suite: results for suite in names if (results := load_results(suite))}
    races = {name: race for results in suites.values() for name, race in races_of(results).items()}
    main_jobs = {name: race for start in MAIN_JOBS for name, race in races.items() if name.startswith(start)}
    losses = {name: race for name, race in races.items() if race["ratio"] < 1}
    page = PAGE.read_text(encoding="utf-8")
    page = filled(page, "overview", overview(suites))
    page = filled(page, "main jobs", race_table(main_jobs))
    page = filled(page, "waits", waits(suites["waiting"]))
    page = filled(page, "losses", race_table(losses))
    PAGE.write_text(page, encoding="utf-8")
    chart([race for suite in CHARTED for race in races_of(suites[suite]).items()]).savefig(CHART, dpi=130)


if __name__ == "__main__":
    main()
