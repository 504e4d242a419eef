"""The commands that apply a saved model to data."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

import posteriori as po
from posteriori.cli.console import print_json, progress
from posteriori.cli.options import Data, Json, ModelFile, Scheduler, Target, Weight, on_cluster, reads_files
from posteriori.runtime.errors import ParameterError

_EXPLAINED_BY_DEFAULT = 10
_MOST_REASONS = 1000


@reads_files
def predict(
    model: ModelFile,
    data: Data,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .jsonl, .parquet or .xlsx file."),
    ] = None,
    keep: Annotated[list[str] | None, Option(metavar="COL", help="Copy this column to the output.")] = None,
    reasons: Annotated[int, Option(metavar="N", min=0, help="Add each row's strongest reasons.")] = 0,
    scheduler: Scheduler = None,
    json: Annotated[bool, Option("--json", help="Print JSON Lines in place of CSV.")] = False,
) -> None:
    """Write each row's prediction and probabilities.

    They go to standard output as CSV, unless -o names a file.

    \b
    Examples:
      posteriori predict loans.bayes new.csv --keep id --reasons 3 -o scored.xlsx
      cat new.csv | posteriori predict loans.bayes -
    """
    from posteriori.data.files import write_table
    from posteriori.estimators.augmenting import scored_batches

    output = None if output == Path("-") else output
    if json and output:
        raise ParameterError("--json prints to standard output, so it does not go with -o.")
    if reasons > _MOST_REASONS:
        raise ParameterError(f"--reasons is at most {_MOST_REASONS}. For every term, use explain --json.")
    estimator = po.load(model)
    fills_the_terminal = output is None and sys.stdout.isatty()
    with (
        on_cluster(data, scheduler) as source,
        nullcontext() if fills_the_terminal else progress("Predicting"),
    ):
        is_workbook = output is not None and output.suffix.lower() == ".xlsx"
        write_table(
            scored_batches(estimator.fitted_model_, source, keep or (), reasons, is_workbook),
            output,
            json=json,
        )


@reads_files
def evaluate(
    model: ModelFile,
    data: Data,
    target: Target = None,
    weight: Weight = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Measure a saved model on rows whose classes are known.

    \b
    Example:
      posteriori evaluate loans.bayes last-month.csv
    """
    estimator = po.load(model)
    with on_cluster(data, scheduler) as source, progress("Evaluating"):
        result = po.evaluate(estimator, source, target, weight)
    if json:
        print_json(result.to_dict())
    else:
        echo(result)


@reads_files
def explain(
    model: ModelFile,
    data: Data,
    row: Annotated[
        list[int] | None,
        Option(metavar="N", min=1, help="A row to explain, from 1. By default, the first ten."),
    ] = None,
    top: Annotated[int, Option(metavar="N", min=1, help="How many reasons to give.")] = 5,
    json: Json = False,
) -> None:
    """Say why each row gets its prediction.

    \b
    Example:
      posteriori explain loans.bayes new.csv --row 17
    """
    estimator, wanted = po.load(model), set(row or range(1, _EXPLAINED_BY_DEFAULT + 1))
    results = list(_explained(estimator, data, wanted, top))
    if row and (absent := wanted - {result["row"] for result in results}):
        raise ParameterError(f"The data has no row {min(absent)}.")
    if json:
        print_json(results)
        return
    for result in results:
        prediction = result["prediction"]
        echo(f"Row {result['row']}: {prediction} ({result['probabilities'][prediction]:.1%})")
        echo("".join(f"  {reason}\n" for reason in result["reasons"]))


def _explained(model: Any, files: Any, wanted: set[int], top: int) -> Iterator[dict[str, Any]]:
    fitted = model.fitted_model_
    for batch in fitted.open(files).batches(fitted.request):
        for number in sorted(number for number in wanted if 0 < number - batch.start <= len(batch)):
            why = model.explain(batch.slice(number - batch.start - 1, number - batch.start))
            classes = why.classes.tolist()
            yield {
                "row": number,
                "prediction": why.predictions.tolist()[0],
                "probabilities": dict(zip(classes, why.proba[0].tolist(), strict=True)),
                "reasons": why.reasons(top)[0],
                "classes": classes,
                "baseline": why.baseline.tolist(),
                "evidence": dict(zip(why.terms, why.values[0].tolist(), strict=True)),
            }
        if batch.start + len(batch) >= max(wanted):
            return
