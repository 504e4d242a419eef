"""The commands that apply a saved model to data."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

import posteriori as po
from posteriori.cli.console import print_json, progress
from posteriori.cli.options import (
    Data,
    Jobs,
    Json,
    ModelFile,
    Scheduler,
    Target,
    Weight,
    on_cluster,
    reads_files,
)
from posteriori.runtime.errors import ParameterError

_EXPLAINED_BY_DEFAULT = 10


@reads_files
def predict(
    model: ModelFile,
    data: Data,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .parquet or .xlsx file.")
    ] = None,
    keep: Annotated[list[str] | None, Option(metavar="COL", help="Copy this column to the output.")] = None,
    reasons: Annotated[int, Option(metavar="N", min=0, help="Add each row's N strongest reasons.")] = 0,
    jobs: Jobs = None,
    json: Annotated[bool, Option("--json", help="Print JSON Lines in place of CSV.")] = False,
) -> None:
    """Write each row's prediction and probabilities, as CSV on standard output unless -o is given.

    \b
    Examples:
      posteriori predict loans.bayes new.csv --keep id --reasons 3 -o scored.xlsx
      cat new.csv | posteriori predict loans.bayes -
    """
    from posteriori.estimators.augmenting import scored_batches
    from posteriori.files import write_table

    if json and output:
        raise ParameterError("--json prints to standard output, so it does not go with -o.")
    batches = scored_batches(po.load(model).set_params(n_jobs=jobs), data, keep or (), reasons)
    if json:
        for row in (row for batch in batches for row in batch.to_pylist()):
            print_json(row)
    elif output is None:
        write_table(batches, None)
    else:
        with progress("Predicting"):
            write_table(batches, output)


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
    with on_cluster(data, scheduler) as source, progress("Evaluating"):
        result = po.evaluate(po.load(model), source, target, weight)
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
        echo(
            f"Row {result['row']}: {result['prediction']} ({result['probabilities'][result['prediction']]:.1%})"
        )
        echo("".join(f"  {reason}\n" for reason in result["reasons"]))


def _explained(model: Any, files: Any, wanted: set[int], top: int) -> Any:
    for batch in model._open(files).batches(model._fit.request):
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
