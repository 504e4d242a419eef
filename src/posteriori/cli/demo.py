"""A first run, on a real table that comes with the package."""

import shlex
from importlib.resources import files
from pathlib import Path
from typing import Annotated

from typer import Option

import posteriori as po
from posteriori.cli.console import print_text
from posteriori.cli.modelling import import_estimators
from posteriori.cli.waiting import progress
from posteriori.runtime.errors import ParameterError


def demo(
    folder: Annotated[
        Path | None, Option(metavar="PATH", help="Where to put the files. By default, a new posteriori-demo.")
    ] = None,
) -> None:
    """Try it all on a table of penguins.

    It fits, measures and explains a model, writes a report, and shows how to do that with your own file.

    \b
    Example:
      posteriori demo
    """
    folder = folder or _unused_folder()
    table, saved, page = folder / "penguins.csv", folder / "penguins.bayes", folder / "penguins.html"
    _write_penguins(table)
    print_text("Which species is this penguin?")
    print_text("Data: Gorman, Williams and Fraser (2014), Palmer Station LTER, CC0.\n")

    import_estimators()
    with progress("Fitting"):
        model = po.AutoBayes().fit(table, "species")
        model.save(saved)
    with progress("Cross-validating"):
        quality = po.cross_validate(model, table, "species", folds=5)
    print_text(f"{quality}\n")
    with progress("Explaining"):
        why = model.explain(table)
        reasons = why.reasons()[0]
    print_text(f"The first penguin is predicted to be {why.predictions[0]}, because:")
    print_text("".join(f"  {reason}\n" for reason in reasons))
    with progress("Writing the report"):
        model.report(page, table)

    print_text(f"Open {page} for the report. To do the same with your own file, change the names in:\n")
    for command in (
        ["fit", table, "--target", "species", "-o", saved, "--report", page],
        ["cv", table, "--target", "species"],
        ["predict", saved, table, "--reasons", 3, "-o", folder / "predictions.csv"],
    ):
        print_text(f"  posteriori {shlex.join(map(str, command))}")


def _unused_folder() -> Path:
    folder, number = Path("posteriori-demo"), 1
    while folder.exists():
        number += 1
        folder = Path(f"posteriori-demo-{number}")
    return folder


def _write_penguins(table: Path) -> None:
    penguins = (files("posteriori.cli") / "demo_data" / "penguins.csv").read_bytes()
    if table.exists() and table.read_bytes() != penguins:
        raise ParameterError(f"{table} is not the demo's own table. Choose another --folder.")
    table.parent.mkdir(parents=True, exist_ok=True)
    table.write_bytes(penguins)
