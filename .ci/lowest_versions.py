"""Print a pip constraint that pins each dependency of the library and its extras to its declared minimum."""

import re
import tomllib
from pathlib import Path

FOR_DEVELOPMENT = {"test", "lint", "bench"}

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
requirements = list(project["dependencies"])
for extra, needs in project["optional-dependencies"].items():
    if extra not in FOR_DEVELOPMENT:
        requirements += needs

for requirement in requirements:
    declared = re.fullmatch(r"([\w.-]+)(?:\[.*\])?>=([\w.]+)", requirement)
    if declared is None:
        raise SystemExit(f"{requirement!r} declares no minimum version.")
    print("==".join(declared.groups()))
