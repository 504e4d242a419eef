"""Every example in the README, the manual and the docstrings runs."""

import doctest
import importlib
import os
import pkgutil
import re
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import matplotlib
import pytest

import posteriori

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if BLOCK.search(page.read_text("utf-8"))
]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copy(files("posteriori.cli") / "demo_data" / "penguins.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    matplotlib.use("Agg")
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(page, folder):
    names = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "sh":
            done = subprocess.run(["bash", "-euo", "pipefail", "-c", code], capture_output=True, text=True)
            assert done.returncode == 0, f"{code}\n{done.stderr}"
        elif ">>>" in code:
            example = doctest.DocTestParser().get_doctest(code, names, page.name, None, None)
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(example, clear_globs=False).failed
            names = example.globs
        else:
            exec(compile(code, page.name, "exec"), names)


def test_docstrings(folder):
    found = [own.name for own in pkgutil.walk_packages(posteriori.__path__, "posteriori.")]
    modules = [importlib.import_module(name) for name in found if not name.endswith("__main__")]
    failed, attempted = zip(*(doctest.testmod(module, optionflags=FLAGS) for module in modules), strict=True)
    assert sum(failed) == 0 < sum(attempted)
