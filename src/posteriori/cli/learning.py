"""The commands that learn from data."""

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import posteriori as po
from posteriori.cli import specs
from posteriori.cli.console import print_json, progress, say
from posteriori.cli.options import (
    Data,
    Json,
    ModelFile,
    Scheduler,
    Target,
    Weight,
    check_report,
    on_cluster,
    reads_files,
    target_of,
)
from posteriori.runtime.errors import DataError, ParameterError

_MODELS = (
    "auto, naive, lda, qda, orange, or naive Bayes with one family: robust, kernel, histogram, loess, poisson, "
    "distribution, multinomial, bernoulli, complement, categorical, mestimate, text. "
    "Settings go in brackets: 'robust(method=mad)'."
)


def _modelling(*names: str, metavar: str, help: str) -> Any:
    return Option(*names, metavar=metavar, help=help, rich_help_panel="The model")


Output = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="Where to save the model.")]
Formula = Annotated[str | None, Option(metavar="F", help="The target and predictors, as in 'y ~ . - id'.")]
Columns = Annotated[
    list[str] | None,
    _modelling("--column", metavar="NAME=FAMILY", help="As in zip=categorical or note='text(ngrams=2)'."),
]
Priors = Annotated[
    str | None,
    _modelling(metavar="PRIORS", help="uniform, laplace, or probabilities such as yes=0.3,no=0.7."),
]
Threshold = Annotated[
    str | None,
    _modelling(metavar="P", help="Predict the second of two classes from P on. 'accuracy' tunes it."),
]
Floor = Annotated[float | None, _modelling(metavar="P", help="A floor under every class's probability.")]
Cap = Annotated[float | None, _modelling(metavar="X", help="A cap on one column's evidence, in log odds.")]


@reads_files
def fit(
    data: Data,
    output: Output,
    target: Target = None,
    formula: Formula = None,
    weight: Weight = None,
    model: Annotated[str, _modelling(metavar="NAME", help=_MODELS)] = "auto",
    column: Columns = None,
    priors: Priors = None,
    threshold: Threshold = None,
    min_probability: Floor = None,
    max_evidence: Cap = None,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a report.")] = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Fit a model and save it.

    \b
    Examples:
      posteriori fit loans.csv --target default -o loans.bayes --report loans.html
      posteriori fit 'logs/*.parquet' --formula 'churn ~ . - id' --model naive -o churn.bayes
    """
    files: Any = data
    _check_model_name(output)
    if report is not None and report.resolve() == output.resolve():
        raise ParameterError(f"The model and the report cannot both be saved as {output}.")
    if report is not None:
        check_report(report)
    settings = specs.settings(files.names, column, priors, threshold, min_probability, max_evidence)
    estimator, labels = specs.model(model, settings), target_of(target, formula, files)
    with on_cluster(files, scheduler) as source:
        with progress("Fitting"):
            estimator.fit(source, labels, weight)
        if report is not None:
            with progress("Writing the report"):
                estimator.report(report, po.Dataset(source, labels, weight=weight))
            say(f"Wrote {report}.")
    _save(estimator, output, json)


def _check_model_name(output: Path) -> None:
    """Catch ``-o *.csv``, with which a shell makes the first table the output."""
    from posteriori.data.files import SUFFIXES

    if output.suffix.lower() in SUFFIXES:
        raise ParameterError(f"{output} is a name for a table. Save the model as {output.stem}.bayes, say.")


def _save(model: Any, output: Path, json: bool) -> None:
    from posteriori.inspection.explanation.overview import headline, outline

    model.save(output)
    if json:
        print_json({"path": str(output), **outline(model.fitted_model_)})
    else:
        say(f"{headline(model.fitted_model_)}. Saved to {output}.")


@reads_files
def update(
    model: ModelFile,
    data: Data,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save here, and leave MODEL as it is.")
    ] = None,
    target: Target = None,
    weight: Weight = None,
    refit: Annotated[
        bool,
        Option("--refit", help="Keep an auto model's structure but forget its rows, for merge. Needs -o."),
    ] = False,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Teach a saved model more rows.

    \b
    Examples:
      posteriori update loans.bayes this-month.csv
      posteriori update north.bayes south.csv --refit -o south.bayes
    """
    if output is not None:
        _check_model_name(output)
    estimator = po.load(model)
    if refit and not (output and hasattr(estimator, "refit")):
        raise ParameterError("--refit takes a model made with --model auto, and needs -o for the new one.")
    learn = estimator.refit if refit and isinstance(estimator, po.AutoBayes) else estimator.partial_fit
    with on_cluster(data, scheduler) as source, progress("Updating"):
        estimator = learn(source, target, sample_weight=weight)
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
    _check_model_name(output)
    merged = po.load(models[0])
    for path in models[1:]:
        other = po.load(path)
        try:
            merged = merged.merge(other)
        except (DataError, ParameterError) as error:
            raise DataError(f"{models[0]} and {path}: {error}") from None
    _save(merged, output, json)


@reads_files
def cv(
    data: Data,
    target: Target = None,
    formula: Formula = None,
    weight: Weight = None,
    model: Annotated[
        list[str] | None,
        _modelling(
            metavar="NAME", help=f"Repeat it to compare; by default, auto and naive. Choose {_MODELS}"
        ),
    ] = None,
    column: Columns = None,
    priors: Priors = None,
    threshold: Threshold = None,
    min_probability: Floor = None,
    max_evidence: Cap = None,
    folds: Annotated[int, Option(metavar="N", help="The number of stratified folds.")] = 10,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Compare models by cross-validation.

    \b
    Example:
      posteriori cv loans.csv --target default --model auto --model naive --model lda
    """
    import pandas as pd

    from posteriori.inspection.evaluation.evaluation import MEASURES

    files: Any = data
    settings = specs.settings(files.names, column, priors, threshold, min_probability, max_evidence)
    estimators = {name: specs.model(name, settings) for name in model or ["auto", "naive"]}
    labels, results = target_of(target, formula, files), []
    with on_cluster(files, scheduler) as source:
        for name, estimator in estimators.items():
            start = time.perf_counter()
            with progress(f"Cross-validating {name}"):
                result = po.cross_validate(estimator, source, labels, folds, sample_weight=weight)
            results.append({"model": name, **result.to_dict(), "seconds": time.perf_counter() - start})
    if json:
        print_json(results)
        return
    table = pd.DataFrame(results)[["model", *MEASURES, "seconds"]]
    say(f"{results[0]['rows']:,} rows, {results[0]['method']}")
    echo(table.to_string(index=False, float_format="{:.4f}".format, formatters={"seconds": "{:.2f}".format}))
