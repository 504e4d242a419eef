"""The commands that show or export a saved model."""

from typing import Annotated

from typer import Option

from posteriori.cli.console import print_exactly, print_json, print_text
from posteriori.cli.modelling import read_model
from posteriori.cli.options import Json, ModelFile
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
