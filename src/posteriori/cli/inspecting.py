"""The commands that show or export a saved model."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from posteriori.cli.console import print_exactly, print_json, print_text, say
from posteriori.cli.modelling import load_estimator, read_model
from posteriori.cli.options import Json, ModelFile, Target
from posteriori.cli.outputs import check_report_output
from posteriori.cli.reading import ReadingFlags
from posteriori.cli.waiting import progress


def show(model: ModelFile, json: Json = False) -> None:
    """Print what a model has learnt.

    \b
    Example:
      posteriori show loans.bayes
    """
    fitted = read_model(model)
    with progress("Summarising"):
        from posteriori.inspection.explanation.importance import importances
        from posteriori.inspection.explanation.overview import Overview, Tables, outline

        if json:
            shares = dict(zip(fitted.schema.names, importances(fitted).tolist(), strict=True))
            tables = {name: table.to_dict("index") for name, table in Tables(fitted).items()}
            facts = {**outline(fitted), "importances": shares, "tables": tables}
        else:
            overview = Overview.of(fitted)
    if json:
        print_json(facts)
    else:
        print_text(overview)


def report(
    *,
    model: ModelFile,
    data: Annotated[
        list[str] | None, Argument(metavar="[DATA]...", help="Labelled rows to measure and draw.")
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.html", help="Where to write the page.")
    ] = Path("report.html"),
    target: Target = None,
    held_out: Annotated[
        bool,
        Option(
            "--held-out", help="The model never saw these rows, so score it on them. Else, cross-validate."
        ),
    ] = False,
    reading: ReadingFlags,
) -> None:
    """Write a page about a model, to send on.

    It is one HTML file that works offline. Given DATA, it also shows the quality and the worst mistakes.

    \b
    Example:
      posteriori report loans.bayes loans.csv -o loans.html
    """
    estimator = load_estimator(model)
    check_report_output(output, [model, *(data or ())])
    with reading.open(data) if data else nullcontext() as files, progress("Writing the report"):
        estimator.report(output, files, y=target, held_out=held_out)
    say(f"Wrote {output}.")


def sql(
    model: ModelFile,
    table: Annotated[str, Option(metavar="NAME", help="The table or view to score.")] = "data",
    dialect: Annotated[str, Option(metavar="NAME", help="duckdb, sqlite or postgres.")] = "duckdb",
    json: Json = False,
) -> None:
    """Print a query that scores a table inside a database.

    \b
    Example:
      posteriori sql loans.bayes --table applications --dialect postgres > score.sql
    """
    fitted = read_model(model)
    with progress("Writing the query"):
        from posteriori.export.sql import select_predictions

        query = select_predictions(fitted, table, dialect)
    if json:
        print_json({"dialect": dialect, "sql": query})
    else:
        print_exactly(query)
