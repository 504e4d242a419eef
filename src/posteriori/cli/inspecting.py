"""The commands that show or export a saved model."""

from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING, Annotated

from typer import Option

from posteriori.cli.console import print_exactly, print_json, print_text, say
from posteriori.cli.modelling import read_model
from posteriori.cli.options import Json, ModelFile
from posteriori.cli.outputs import check_output
from posteriori.cli.waiting import progress
from posteriori.runtime.errors import ParameterError, listing

if TYPE_CHECKING:
    import pandas as pd

_RANGE_WIDTH = 44  # with a column's name and the five figures, a line of a card is then about 100 wide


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


def card(
    model: ModelFile,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE.xlsx", help="Write a workbook.")
    ] = None,
    json: Json = False,
) -> None:
    """Print a scorecard's ranges and points, or write them for Excel.

    \b
    Examples:
      posteriori fit loans.csv --target outcome --positive bad --model scorecard -o card.bayes
      posteriori card card.bayes -o card.xlsx
    """
    fitted = read_model(model)
    from posteriori.export.card_workbook import write_card
    from posteriori.scorecard.card import card_of

    scorecard = card_of(fitted)
    if scorecard is None:
        raise ParameterError(f"{model} is not a scorecard. Fit one with --model scorecard.")
    if output is not None:
        write_card(scorecard, output)
    if json:
        print_json(scorecard.table().to_dict("records"))
    elif output is None:
        print_text(f"{_card_text(scorecard.shown())}\n\n{scorecard.scale_text()}")


def _card_text(table: "pd.DataFrame") -> str:
    """The card, with each long list of categories continued on the lines below."""
    import pandas as pd

    lines = []
    for line in table.astype(str).to_dict("records"):
        first, *rest = wrap(line["range"], _RANGE_WIDTH, break_on_hyphens=False) or [""]
        lines.append(line | {"range": first})
        lines += [dict.fromkeys(line, "") | {"range": part} for part in rest]
    return pd.DataFrame(lines).to_string(index=False)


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


def onnx(
    model: ModelFile,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="FILE.onnx", help="Where to write it. By default, beside the model."
        ),
    ] = None,
    json: Json = False,
) -> None:
    """Write a model as ONNX, to score it from any language.

    \b
    Example:
      posteriori onnx loans.bayes -o loans.onnx
    """
    output = output or Path(model).with_suffix(".onnx")
    check_output(output, [model])
    fitted = read_model(model)
    with progress("Writing the model"):
        from posteriori.export.onnx import write_onnx

        inputs = write_onnx(fitted, output)
    if json:
        print_json({"output": str(output), "inputs": inputs, "classes": fitted.classes.tolist()})
    else:
        listed = listing(f"{name}: {element_type}" for name, element_type in inputs.items())
        say(f"Wrote {output}. Its inputs are {listed}.")
