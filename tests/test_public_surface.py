"""What editors, type checkers and ``help`` show of the package."""

import ast
import inspect
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from numpydoc.docscrape import NumpyDocString

import posteriori as po
from posteriori.families import FAMILIES

PUBLIC = {name: getattr(po, name) for name in po.__all__}
DOCUMENTED = {name: value for name, value in PUBLIC.items() if not name.endswith(("Error", "Warning"))}


def is_ours(value):
    return (getattr(value, "__module__", None) or "").startswith("posteriori.")


def public_methods():
    """Each once, however many classes inherit it. A family's other methods are for the engine to call."""
    classes = [value for value in DOCUMENTED.values() if inspect.isclass(value)]
    methods = {po.Family.parameters, po.Family.log_density}
    for owner in (one for one in classes if not issubclass(one, po.Family)):
        members = inspect.getmembers(owner, inspect.isfunction)
        methods |= {inspect.unwrap(method) for name, method in members if not name.startswith("_")}
    return sorted(filter(is_ours, methods), key=lambda method: method.__qualname__)


def named(entries):
    return [name.strip("\\* ") for entry in entries for name in entry.name.split(",")]


def parameters_of(value):
    return [name for name in inspect.signature(value).parameters if name not in ("self", "cls")]


@pytest.mark.parametrize("name", DOCUMENTED)
def test_a_public_name_has_a_full_docstring(name):
    value = DOCUMENTED[name]
    sections = NumpyDocString(inspect.cleandoc(value.__doc__))
    assert sections["Summary"]
    assert sections["Examples"]
    if inspect.isfunction(value):
        assert sections["Returns"]
    elif hasattr(value, "fit"):
        assert "classes_" in named(sections["Attributes"])
    is_made_for_users = sections["Attributes"] and not sections["Parameters"] and not hasattr(value, "fit")
    if not is_made_for_users:
        assert named(sections["Parameters"]) == parameters_of(value)


@pytest.mark.parametrize("method", public_methods(), ids=lambda method: method.__qualname__)
def test_a_public_method_documents_what_it_takes_and_returns(method):
    sections = NumpyDocString(inspect.getdoc(method) or "")
    assert sections["Summary"]
    assert named(sections["Parameters"]) == parameters_of(method)
    if inspect.signature(method).return_annotation is not None:
        assert sections["Returns"] or sections["Yields"]


def test_the_registry_of_families_is_what_is_exported():
    exported = {value for value in PUBLIC.values() if inspect.isclass(value) and issubclass(value, po.Family)}
    assert exported == {po.Family, *FAMILIES.values()}


def test_no_two_classes_share_a_name():
    modules = (ast.parse(path.read_text("utf-8")) for path in Path(po.__file__).parent.rglob("*.py"))
    classes = (node for module in modules for node in ast.walk(module) if isinstance(node, ast.ClassDef))
    counts = Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, count in counts.items() if count > 1] == []


PROGRAM = """
import posteriori as po
model = po.NaiveBayes(numeric=po.Gaussian(ddof=1)).fit([[1.0]], ["a"])
accuracy: float = po.evaluate(model, [[1.0]], ["a"]).accuracy
po.NaiveBays()
po.NaiveBayes(nonsense=1)
po.NaiveBayes().fitt()
po.Gaussian(ddof="one")
po.load("model.bayes").to_sql("rows") + 1
"""


def test_a_type_checker_finds_a_users_mistakes(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    # The libraries underneath are left unread, which would take most of the time.
    command = [sys.executable, "-m", "mypy", "--no-site-packages", "--follow-imports=silent", "program.py"]
    environment = os.environ | {"MYPYPATH": str(Path(po.__file__).parent.parent)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    lines = [int(line.split(":")[1]) for line in done.stdout.splitlines() if ": error:" in line]
    assert lines == [5, 6, 7, 8, 9], done.stdout + done.stderr
