"""The commands that apply a saved model to new rows."""

import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from posteriori.cli.console import exact_output, print_json, print_text
from posteriori.cli.modelling import read_model
from posteriori.cli.options import Data, Json, ModelFile, Scheduler
from posteriori.cli.outputs import check_output
from posteriori.cli.reading import ReadingFlags, on_cluster
from posteriori.cli.waiting import progress
from posteriori.runtime.errors import ParameterError

if TYPE_CHECKING:
    import pyarrow as pa

    from posteriori.data.files import Files
    from posteriori.engine.fitted import FittedModel

_EXPLAINED_BY_DEFAULT = 10
_REASONS_BY_DEFAULT = 3
_MOST_REASONS = 1000  # each is a column of the output

ReasonsToward = Annotated[
    str | None, Option(metavar="CLASS", help="Give only the reasons that favour this class.")
]


def predict(
    *,
    model: ModelFile,
    data: Data,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .jsonl, .parquet or .xlsx file."),
    ] = None,
    keep: Annotated[list[str] | None, Option(metavar="COL", help="Copy this column to the output.")] = None,
    reasons: Annotated[int, Option(metavar="N", min=0, help="Add each row's strongest reasons.")] = 0,
    reasons_toward: ReasonsToward = None,
    scheduler: Scheduler = None,
    json: Annotated[bool, Option("--json", help="Print JSON Lines in place of CSV.")] = False,
    reading: ReadingFlags,
) -> None:
    """Write each row's prediction and probabilities.

    They go to standard output as CSV, unless -o names a file.

    \b
    Examples:
      posteriori predict loans.bayes new.csv --keep id --reasons 3 -o scored.xlsx
      posteriori predict loans.bayes new.csv --reasons 4 --reasons-toward default
      cat new.csv | posteriori predict loans.bayes -
    """
    if output == Path("-"):
        output = None
    if json and output is not None:
        raise ParameterError("--json prints to standard output, so it does not go with -o.")
    if reasons > _MOST_REASONS:
        raise ParameterError(f"--reasons is at most {_MOST_REASONS}. For every term, use explain --json.")
    fitted = read_model(model)
    from posteriori.cli.predictions import predicted_batches
    from posteriori.data.files import write_table
    from posteriori.engine.decisions import find_class

    if reasons_toward is not None:
        find_class(reasons_toward, fitted.classes, "toward")  # to refuse a wrong name before any row is read
        reasons = reasons or _REASONS_BY_DEFAULT
    if output is not None:
        check_output(output, [model, *data])
    is_workbook = output is not None and output.suffix.lower() == ".xlsx"
    with reading.open(data, fitted) as files, on_cluster(files, scheduler) as source:
        batches = predicted_batches(
            fitted, source, keep or (), reasons, toward=reasons_toward, typed=is_workbook
        )
        if output is None:
            _print_predictions(batches, json)
        else:
            with progress("Predicting"):
                write_table(batches, output)


def _print_predictions(batches: Iterator["pa.Table"], json: bool) -> None:
    from posteriori.data.files import stream_table

    suffix = ".jsonl" if json else ".csv"
    with progress("Predicting"):
        if not sys.stdout.isatty():
            stream_table(batches, exact_output(), suffix)
            return
        first = next(batches)
    # From here on the rows themselves show the progress, and a bar would be drawn over them.
    stream_table(chain([first], batches), exact_output(), suffix)


def explain(
    *,
    model: ModelFile,
    data: Data,
    row: Annotated[
        list[int] | None,
        Option(metavar="N", min=1, help="A row to explain, from 1. By default, the first ten."),
    ] = None,
    top: Annotated[int, Option(metavar="N", min=1, help="How many reasons to give.")] = 5,
    reasons_toward: ReasonsToward = None,
    json: Json = False,
    reading: ReadingFlags,
) -> None:
    """Say why each row gets its prediction.

    \b
    Example:
      posteriori explain loans.bayes new.csv --row 17
    """
    fitted = read_model(model)
    wanted = set(row or range(1, _EXPLAINED_BY_DEFAULT + 1))
    with reading.open(data, fitted) as files, progress("Explaining"):
        results = list(_explained_rows(fitted, files, wanted, top, reasons_toward))
    absent = wanted - {result["row"] for result in results}
    if row and absent:
        raise ParameterError(f"The data has no row {min(absent)}.")
    if json:
        print_json(results)
        return
    for result in results:
        prediction = result["prediction"]
        print_text(f"Row {result['row']}: {prediction} ({result['probabilities'][prediction]:.1%})")
        print_text("".join(f"  {reason}\n" for reason in result["reasons"]))


def _explained_rows(
    model: "FittedModel", files: "Files", wanted: set[int], top: int, toward: str | None
) -> Iterator[dict[str, Any]]:
    """The facts about each wanted row, which are numbered from 1. Reading stops at the last of them."""
    from posteriori.inspection.explanation.explanation import Explanation

    for batch in model.open(files).batches(model.request):
        rows_so_far = batch.start + len(batch)
        for number in sorted(number for number in wanted if batch.start < number <= rows_so_far):
            position = number - batch.start - 1
            why = Explanation(model, batch.slice(position, position + 1))
            classes = why.classes.tolist()
            yield {
                "row": number,
                "prediction": why.predictions.tolist()[0],
                "probabilities": dict(zip(classes, why.proba[0].tolist(), strict=True)),
                "reasons": why.reasons(top, toward)[0],
                "classes": classes,
                "baseline": why.baseline.tolist(),
                "evidence": dict(zip(why.terms, why.values[0].tolist(), strict=True)),
            }
        if rows_so_far >= max(wanted):
            return
