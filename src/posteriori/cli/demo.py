"""A first run, on a real table that comes with the package."""

import shlex
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Option, echo

import posteriori as po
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
    names = (Path("posteriori-demo" + (f"-{number}" if number > 1 else "")) for number in count(1))
    folder = folder or next(name for name in names if not name.exists())
    folder.mkdir(parents=True, exist_ok=True)
    table, saved, page = (folder / f"penguins.{suffix}" for suffix in ("csv", "bayes", "html"))
    penguins = (files("posteriori.cli") / "demo_data" / "penguins.csv").read_bytes()
    if table.exists() and table.read_bytes() != penguins:
        raise ParameterError(f"{table} is not the demo's own table. Choose another --folder.")
    table.write_bytes(penguins)
    echo("Which species is this penguin?")
    echo("Data: Gorman, Williams and Fraser (2014), Palmer Station LTER, CC0.\n")

    model = po.AutoBayes().fit(table, "species")
    model.save(saved)
    echo(f"{po.cross_validate(model, table, 'species', folds=5)}\n")
    why = model.explain(table)
    echo(f"The first penguin is predicted to be {why.predictions[0]}, because:")
    echo("".join(f"  {reason}\n" for reason in why.reasons()[0]))
    model.report(page, table)

    echo(f"Open {page} for the report. To do the same with your own file, change the names in:\n")
    for command in (
        ["fit", table, "--target", "species", "-o", saved, "--report", page],
        ["cv", table, "--target", "species"],
        ["predict", saved, table, "--reasons", 3, "-o", folder / "predictions.csv"],
    ):
        echo(f"  posteriori {shlex.join(map(str, command))}")
