"""The commands that learn from data."""

import time
from functools import reduce
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import posteriori as po
from posteriori.cli import options, specs
from posteriori.cli.console import print_json, progress, say
from posteriori.cli.options import (
    Columns,
    Data,
    Formula,
    Jobs,
    Json,
    ModelFile,
    Scheduler,
    Target,
    Weight,
    reads_files,
)

Output = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="Where to save the model.")]
Priors = Annotated[str | None, Option(help="uniform, laplace, or probabilities such as yes=0.3,no=0.7.")]
Threshold = Annotated[
    str | None,
    Option(help="Predict the second of two classes from this probability on, or 'accuracy' to tune it."),
]


@reads_files
def fit(
    data: Data,
    output: Output,
    target: Target = None,
    formula: Formula = None,
    model: Annotated[str, Option(metavar="NAME", help=options.MODELS)] = "auto",
    column: Columns = None,
    weight: Weight = None,
    priors: Priors = None,
    threshold: Threshold = None,
    min_probability: Annotated[float | None, Option(help="A floor under every class's probability.")] = None,
    max_evidence: Annotated[float | None, Option(help="A cap on one column's evidence, in log odds.")] = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a report.")] = None,
    scheduler: Scheduler = None,
    jobs: Jobs = None,
    json: Json = False,
) -> None:
    """Fit a model and save it.

    \b
    Examples:
      posteriori fit loans.csv --target default -o loans.bayes --report loans.html
      posteriori fit 'logs/*.parquet' --formula 'churn ~ . - id' --model naive -o churn.bayes
    """
    files: Any = data
    settings = {"priors": specs.priors(priors), "threshold": specs.threshold(threshold), "n_jobs": jobs}
    settings |= {"min_probability": min_probability, "max_evidence": max_evidence}
    estimator = specs.model(model, column or (), files.names, settings)
    labels = options.target_of(target, formula, files)
    with options.on_cluster(files, scheduler) as source, progress("Fitting"):
        estimator.fit(source, labels, weight)
        if report is not None:
            estimator.report(report, po.Dataset(source, labels, weight=weight))
    _save(estimator, output, json)


def _save(model: Any, output: Path, json: bool) -> None:
    from posteriori.explanation.overview import headline, outline

    model.save(output)
    if json:
        print_json({"path": str(output), **outline(model)})
    else:
        say(f"{headline(model)}. Saved to {output}.")


@reads_files
def update(
    model: ModelFile,
    data: Data,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Save here, and leave MODEL as it is.")
    ] = None,
    target: Target = None,
    weight: Weight = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Teach a saved model more rows.

    \b
    Example:
      posteriori update loans.bayes this-month.csv
    """
    estimator = po.load(model)
    with options.on_cluster(data, scheduler) as source, progress("Updating"):
        estimator.partial_fit(source, target, sample_weight=weight)
    _save(estimator, output or model, json)


def merge(
    models: Annotated[list[Path], Argument(metavar="MODEL...", help="Models fitted with the same settings.")],
    output: Output,
    json: Json = False,
) -> None:
    """Join models into one that has learnt from all their rows.

    \b
    Example:
      posteriori merge north.bayes south.bayes -o all.bayes
    """
    _save(reduce(lambda left, right: left.merge(right), map(po.load, models)), output, json)


@reads_files
def cv(
    data: Data,
    target: Target = None,
    formula: Formula = None,
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"Repeat it to compare. {options.MODELS}")
    ] = None,
    column: Columns = None,
    weight: Weight = None,
    priors: Priors = None,
    threshold: Threshold = None,
    folds: Annotated[int, Option(help="The number of stratified folds.")] = 10,
    scheduler: Scheduler = None,
    jobs: Jobs = None,
    json: Json = False,
) -> None:
    """Compare models by cross-validation.

    \b
    Example:
      posteriori cv loans.csv --target default --model auto --model naive --model lda
    """
    import pandas as pd

    from posteriori.evaluation.evaluation import MEASURES

    files: Any = data
    settings = {"priors": specs.priors(priors), "threshold": specs.threshold(threshold), "n_jobs": jobs}
    estimators = {
        name: specs.model(name, column or (), files.names, settings) for name in model or ["auto", "naive"]
    }
    labels, results = options.target_of(target, formula, files), []
    with options.on_cluster(files, scheduler) as source:
        for name, estimator in estimators.items():
            start = time.perf_counter()
            with progress("Cross-validating"):
                result = po.cross_validate(estimator, source, labels, folds, sample_weight=weight)
            results.append({"model": name, **result.to_dict(), "seconds": time.perf_counter() - start})
    if json:
        print_json(results)
    else:
        say(f"{results[0]['rows']:,} rows, {results[0]['method']}")
        echo(
            pd.DataFrame(results)[["model", *MEASURES, "seconds"]].to_string(
                index=False, float_format="{:.4f}".format
            )
        )
