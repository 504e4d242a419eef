"""Drift as one HTML page, in the look of the report."""

import os
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from posteriori import __version__
from posteriori.inspection.drift.drift import FALSE_ALARMS, LEAST_OUTSIDE, LEAST_PSI, Drift
from posteriori.inspection.explanation.wording import column_title, counted, share_text
from posteriori.runtime.atomic import replacing

_HERE = Path(__file__).parent
_MOST_LISTED = 200  # columns in the table
_MOST_CARDS = 24


def write_page(drift: Drift, path: str | os.PathLike[str]) -> None:
    # The report's style sheet is read as a file, since importing that package would import matplotlib.
    folders = [_HERE / "templates", _HERE.parent / "report" / "templates"]
    environment = Environment(
        loader=FileSystemLoader(folders), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"column": column_title, "counted": counted, "percent": share_text}
    table = drift.table
    drifted_first = table.sort_values("drifted", ascending=False, kind="stable")
    drifted = table.index[table["drifted"]]
    page = environment.get_template("drift.html").render(
        version=__version__,
        model=drift.model,
        title=drift.verdict,
        rows=drift.rows,
        column_count=len(table),
        lines=list(drifted_first.iloc[:_MOST_LISTED].itertuples()),
        cards={name: drift.changes(name) for name in drifted[:_MOST_CARDS]},
        rule={"psi": LEAST_PSI, "outside": LEAST_OUTSIDE, "false_alarms": FALSE_ALARMS},
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace")
