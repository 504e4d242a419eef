"""The single arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Data = Annotated[
    list[str], Argument(metavar="DATA...", help="Files, folders or patterns, or - for standard input.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Target = Annotated[str | None, Option("--target", "-t", metavar="COL", help="The column of classes.")]
Formula = Annotated[str | None, Option(metavar="F", help="The target and predictors, as in 'y ~ . - id'.")]
Weight = Annotated[str | None, Option(metavar="COL", help="A column of row weights.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on a Dask cluster whose workers see the same paths.")
]
