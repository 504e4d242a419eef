"""The commands that show or export a saved model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

import posteriori as po
from posteriori.cli.console import print_json, progress, say
from posteriori.cli.options import Json, ModelFile, Target, check_output, check_report, reads_files


def show(model: ModelFile, json: Json = False) -> None:
    """Print what a model has learnt.

    \b
    Example:
      posteriori show loans.bayes
    """
    from posteriori.inspection.explanation.overview import outline

    estimator = po.load(model)
    if not json:
        echo(estimator.summary())
        return
    names = getattr(estimator, "feature_names_in_", range(estimator.n_features_in_))
    importances = dict(zip(names, estimator.feature_importances_.tolist(), strict=True))
    tables = {name: table.to_dict("index") for name, table in estimator.tables_.items()}
    print_json({**outline(estimator.fitted_model_), "importances": importances, "tables": tables})


@reads_files
def report(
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
) -> None:
    """Write a page about a model, to send on.

    It is one HTML file that works offline. Given DATA, it also shows the quality and the worst mistakes.

    \b
    Example:
      posteriori report loans.bayes loans.csv -o loans.html
    """
    check_output(output, [model])
    check_report(output)
    with progress("Writing the report"):
        po.load(model).report(output, data, y=target, held_out=held_out)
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
    query = po.load(model).to_sql(table, dialect)
    if json:
        print_json({"dialect": dialect, "sql": query})
    else:
        echo(query)
