"""The command that compares new rows with those that a model learnt from."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option

from posteriori.cli.console import print_json, print_text
from posteriori.cli.modelling import read_model
from posteriori.cli.options import Data, Json, ModelFile, Scheduler
from posteriori.cli.outputs import check_output
from posteriori.cli.reading import ReadingFlags, on_cluster
from posteriori.cli.waiting import progress

if TYPE_CHECKING:
    import pandas as pd

DRIFT_STATUS = 3  # 1 is an error and 2 a wrong command line, which a scheduled job must tell from drift
_MOST_PRINTED = 40  # columns, unless more than that have drifted


def drift(
    *,
    model: ModelFile,
    data: Data,
    report: Annotated[
        Path | None, Option("--report", "--output", "-o", metavar="FILE", help="Also write an HTML page.")
    ] = None,
    fail: Annotated[
        bool, Option("--fail", help=f"Exit with status {DRIFT_STATUS} if a column has drifted.")
    ] = False,
    ignore: Annotated[
        list[str] | None, Option(metavar="COL", help="Leave out a column that always moves, such as a date.")
    ] = None,
    scheduler: Scheduler = None,
    json: Json = False,
    reading: ReadingFlags,
) -> None:
    """Check whether new rows differ from the training rows.

    It needs neither labels nor the training data.

    \b
    Example:
      posteriori drift loans.bayes june.csv --report june.html --fail
    """
    fitted = read_model(model)
    from posteriori.data.formula import column_named
    from posteriori.inspection.drift.drift import Drift

    ignored = {column_named(name, fitted.schema.names, "--ignore") for name in ignore or ()}
    if report is not None:
        check_output(report, [model, *data])
    with reading.open(data, fitted) as files, on_cluster(files, scheduler) as source, progress("Comparing"):
        found = Drift.of(fitted, source, ignored)
        table = found.table
        if report is not None:
            from posteriori.inspection.drift.page import write_page

            write_page(found, report)
    has_drifted = bool(table["drifted"].any())
    if json:
        print_json({"rows": found.rows, "drifted": has_drifted, "columns": table.to_dict("index")})
    else:
        print_text(f"{found.verdict}, over {found.rows:,} rows.")
        if len(table):
            print_text(f"\n{_as_text(table)}")
    if fail and has_drifted:
        raise Exit(DRIFT_STATUS)


def _as_text(table: "pd.DataFrame") -> str:
    from posteriori.inspection.explanation.wording import column_title, counted, share_text, shorten

    def share(value: float) -> str:
        return share_text(value) if value > 0 else "-"

    shown = table[table["drifted"] | (table.reset_index().index < _MOST_PRINTED)]
    formats: dict[str, Callable[[Any], str]] = dict.fromkeys(("missing", "unseen", "outside"), share)
    formats |= {
        "psi": "{:.3f}".format,
        "effect": "{:.2f}".format,
        "drifted": lambda drifted: "yes" if drifted else "no",
    }
    cells = shown.drop(columns="change").rename(index=shorten).rename_axis(None)
    lines = [cells.to_string(formatters=formats, na_rep="unknown")]
    if len(shown) < len(table):
        lines.append(f"and {counted(len(table) - len(shown), 'more column')}, with no drift found")
    changes = [f"{column_title(name)}, {change}" for name, change in table["change"].items() if change]
    return "\n".join([*lines, "", *changes]).rstrip()
