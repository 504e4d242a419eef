"""The commands that learn from data."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import posteriori as po
from posteriori.cli.console import print_json, say
from posteriori.cli.modelling import (
    MODEL_NAMES,
    ModelFlags,
    import_estimators,
    load_estimator,
    model_flag,
    read_model,
)
from posteriori.cli.options import Data, Formula, Json, ModelFile, Scheduler, Target, Weight
from posteriori.cli.outputs import check_model_output, check_report_output
from posteriori.cli.reading import ReadingFlags, on_cluster, target_of
from posteriori.cli.validating import ValidationFlags
from posteriori.cli.waiting import progress
from posteriori.runtime.errors import DataError, ParameterError

if TYPE_CHECKING:
    from posteriori.estimators.model import Model

_REFIT_NEEDS = "--refit takes a model made with --model auto, and needs -o for the new one."

Output = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="Where to save the model.")]


def fit(
    *,
    data: Data,
    output: Output,
    target: Target = None,
    formula: Formula = None,
    weight: Weight = None,
    model: Annotated[str, model_flag(metavar="NAME", help=MODEL_NAMES)] = "auto",
    modelling: ModelFlags,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a report.")] = None,
    validation: ValidationFlags,
    scheduler: Scheduler = None,
    json: Json = False,
    reading: ReadingFlags,
) -> None:
    """Fit a model and save it.

    \b
    Examples:
      posteriori fit loans.csv --target default -o loans.bayes --report loans.html
      posteriori fit 'logs/*.parquet' --formula 'churn ~ . - id' --model naive -o churn.bayes
    """
    import_estimators()
    check_model_output(output, data)
    if report is not None:
        if report.resolve() == output.resolve():
            raise ParameterError(f"The model and the report cannot both be saved as {output}.")
        check_report_output(report, data)
    elif validation.given():
        raise ParameterError(
            "--folds, --time, --group and --repeats say how to measure the model for --report."
        )
    if validation.groups is not None:  # the model must be the one that the report measures
        modelling = replace(modelling, drop=[*(modelling.drop or ()), validation.groups])
    with reading.open(data) as files:
        estimator = modelling.estimator(model, files.names)
        labels = target_of(target, formula, files)
        with on_cluster(files, scheduler) as source:
            with progress("Fitting"):
                estimator.fit(source, labels, weight)
            if report is not None:
                with progress("Writing the report"):
                    estimator.report(report, po.Dataset(source, labels, weight=weight), **validation.given())
                say(f"Wrote {report}.")
        _save(estimator, output, json)


def update(
    *,
    model: ModelFile,
    data: Annotated[
        list[str] | None, Argument(metavar="DATA...", help="The rows. With --decay they may be left out.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Save here, and leave MODEL as it is.")
    ] = None,
    target: Target = None,
    weight: Weight = None,
    refit: Annotated[
        bool,
        Option("--refit", help="Keep an auto model's structure but forget its rows, for merge. Needs -o."),
    ] = False,
    forget: Annotated[
        bool, Option("--forget", help="Unlearn these rows, which the model has learnt.")
    ] = False,
    decay: Annotated[
        float | None,
        Option("--decay", metavar="FACTOR", help="First multiply the weight of all rows so far by this."),
    ] = None,
    scheduler: Scheduler = None,
    json: Json = False,
    reading: ReadingFlags,
) -> None:
    """Teach a saved model more rows, or have it forget some.

    \b
    Examples:
      posteriori update loans.bayes this-month.csv
      posteriori update spam.bayes today.csv --decay 0.9
      posteriori update spam.bayes mislabelled.csv --forget
      posteriori update north.bayes south.csv --refit -o south.bayes
    """
    if refit and output is None:
        raise ParameterError(_REFIT_NEEDS)
    if refit and (forget or decay is not None):
        raise ParameterError(
            "--refit starts from no rows, so it cannot be combined with --forget or --decay."
        )
    if not data and (forget or decay is None):
        raise ParameterError("Give the DATA to learn or forget. Only --decay works without any.")
    import_estimators()
    if output is not None:
        check_model_output(output, data or [])
    # The data is opened first, so that no other command waits while a pipe fills.
    opened = reading.open(data, read_model(model)) if data else nullcontext()
    with opened as files, _turn_to_write(output or model):
        estimator = load_estimator(model)
        if refit and not isinstance(estimator, po.AutoBayes):
            raise ParameterError(_REFIT_NEEDS)
        if decay is not None and not forget:
            estimator.decay(decay)
        if files is not None:
            learn = getattr(estimator, "refit" if refit else "forget" if forget else "partial_fit")
            with on_cluster(files, scheduler) as source, progress("Updating"):
                estimator = learn(source, target, sample_weight=weight)
        if decay is not None and forget:  # afterwards, so that the rows go with the weights that they had
            estimator.decay(decay)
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
    import_estimators()
    check_model_output(output)
    first, *others = models
    with _turn_to_write(output):
        merged = load_estimator(first)
        for path in others:
            other = load_estimator(path)
            try:
                with progress(f"Merging {path}"):
                    merged = merged.merge(other)
            except (DataError, ParameterError) as error:
                raise DataError(f"{first} and {path}: {error}") from None
        _save(merged, output, json)


@contextmanager
def _turn_to_write(path: Path) -> Iterator[None]:
    """Keep other commands from loading a model to change it until this one has saved it, or rows would be lost."""
    from posteriori.runtime.atomic import locked

    with ExitStack() as held:
        with progress(f"Waiting for another command to finish with {path}"):
            held.enter_context(locked(path))
        yield


def _save(estimator: "Model", output: Path, json: bool) -> None:
    from posteriori.inspection.explanation.overview import headline, outline

    with progress(f"Saving {output}"):
        estimator.save(output)
    if json:
        print_json({"path": str(output), **outline(estimator.fitted_model_)})
    else:
        say(f"{headline(estimator.fitted_model_)}. Saved to {output}.")
