"""What reaches a terminal, a pipe or a file, and what a command must import to start."""

import io
import os
import shlex
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import posteriori as po
from posteriori import cli

PROGRAM = [sys.executable, "-m", "posteriori"]
CASES = Path(__file__).parents[1] / "data" / "cases"
# These would clear the screen, set the window's title, overwrite a line and reverse the text.
NAME, GOOD, BAD, LEVEL = "ci\x1b[2Jty", "go\x1b]0;title\x07od", "b\x9b31m\x08ad", "Łódź\u202e\x1b[8m"

on_posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and limits on files")


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({NAME: [LEVEL, "Oslo"] * 20, "x": [1.5, 7, 2, 8] * 10, "y": [GOOD, BAD] * 20})
    table.loc[0, NAME] = "Oslo"
    table.to_csv("t.csv", index=False)
    po.NaiveBayes().fit("t.csv", "y").save("m.bayes")
    return table


class Terminal(io.TextIOWrapper):
    def isatty(self):
        return True


def run(line):
    with pytest.raises(SystemExit) as stop:
        cli.run(shlex.split(line))
    return stop.value.code


@pytest.mark.parametrize(
    "line",
    [
        "show m.bayes",
        "explain m.bayes t.csv",
        "evaluate m.bayes t.csv",
        "predict m.bayes t.csv --reasons 2",
        "predict m.bayes t.csv --json",
        "sql m.bayes",
        f"fit t.csv -t {shlex.quote(NAME)} --model naive -o other.bayes",
        "fit 'no\x1b[2Jfile' -o other.bayes",
    ],
)
def test_no_cell_steers_a_terminal(line, monkeypatch, capsys):
    terminal = Terminal(io.BytesIO(), "utf-8", write_through=True)
    with monkeypatch.context() as patch:
        patch.setattr("sys.stdout", terminal)
        run(line)
    shown = terminal.buffer.getvalue().decode() + capsys.readouterr().err
    assert "[2J" in shown or "31m" in shown  # the rest of a name or a label
    assert not set(shown) & set("\x1b\x07\x08\x9b\u202e")


def test_a_pipe_gets_each_label_as_it_is(capsys):
    run("predict m.bayes t.csv")
    assert set(pd.read_csv(io.StringIO(capsys.readouterr().out))["prediction"]) == {GOOD, BAD}


def test_a_redirected_query_is_utf8_on_a_windows_code_page(table):
    command = [*PROGRAM, "sql", "m.bayes", "--dialect", "sqlite"]
    result = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True
    )
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("data", database)
        scored = pd.read_sql(result.stdout.decode(), database)
    assert scored[f"p_{BAD}"].tolist() == pytest.approx(
        po.load("m.bayes").predict_proba(table)[:, 0], rel=1e-6, abs=0
    )


def test_messages_name_flags_here_and_parameters_in_python(capsys):
    path = CASES / "headerless-numbers" / "plants.data"
    assert run(f"fit {shlex.quote(str(path))} -o p.bayes") == 1
    message = capsys.readouterr().err
    assert ("--no-header" in message, "--header-line 1" in message, "ReadOptions" in message) == (
        True,
        True,
        False,
    )
    with pytest.raises(po.DataError, match=r"ReadOptions\(header=False\)"):
        po.Files(path)


def test_a_model_of_a_headerless_file_needs_the_flag_only_once(capsys):
    path = shlex.quote(str(CASES / "headerless-numbers" / "plants.data"))
    assert run(f"fit {path} --no-header -t 'column 4' --model naive -o p.bayes") == 0
    assert (run(f"update p.bayes {path}"), run(f"evaluate p.bayes {path}")) == (0, 0)
    assert po.load("p.bayes").class_count_.tolist() == [40, 40]
    capsys.readouterr()
    run(f"predict p.bayes {path}")
    assert len(capsys.readouterr().out.splitlines()) == 41


APPLYING = """
import contextlib, sys
from posteriori import cli

for model in ("m.bayes", "auto.bayes"):
    for command in (["predict", model, "t.csv"], ["explain", model, "t.csv"], ["show", model], ["sql", model]):
        with contextlib.suppress(SystemExit):
            cli.run(command)
print([module for module in ("sklearn", "scipy.stats", "scipy.optimize", "matplotlib") if module in sys.modules])
"""


def test_applying_a_model_imports_nothing_that_only_fitting_needs():
    po.AutoBayes().fit("t.csv", "y").save("auto.bayes")
    result = subprocess.run(
        [sys.executable, "-c", APPLYING], capture_output=True, check=True, encoding="utf-8"
    )
    assert (result.stdout.splitlines()[-1], result.stderr) == ("[]", "")


@on_posix
@pytest.mark.parametrize("rows", [1, 50])  # the disk fills when the workbook is packed, or at a row
def test_a_full_disk_under_a_workbook_gets_one_message(table, rows):
    pd.concat([table] * rows).to_csv("long.csv", index=False)
    before = set(Path().iterdir())
    command = f"ulimit -f 4; exec {shlex.join(PROGRAM)} predict m.bayes long.csv -o out.xlsx"
    result = subprocess.run(["sh", "-c", command], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1, "Error: Cannot write out.xlsx: File too large.\n")
    assert set(Path().iterdir()) == before


# An update that, once it has loaded the model, says so and gives another command time to load it too.
SLOW_UPDATE = """
import sys
from posteriori import cli
from posteriori.cli import learning

def load_and_wait(path, load=learning.load_estimator):
    estimator = load(path)
    print("loaded", flush=True)
    sys.stdin.read()
    return estimator

learning.load_estimator = load_and_wait
cli.run(["update", "m.bayes", "t.csv"])
"""


def test_two_updates_at_once_lose_no_row():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SLOW_UPDATE], **pipes) as slow:
        assert slow.stdout.readline().strip() == b"loaded"
        release = threading.Timer(0.5, slow.stdin.close)
        release.start()
        assert run("update m.bayes t.csv") == 0
        release.join()
    assert po.load("m.bayes").class_count_.sum() == 120


def test_no_file_of_a_folder_that_is_read_is_written_over(table, capsys):
    Path("parts").mkdir()
    table.to_parquet("parts/0.parquet")
    assert run("predict m.bayes parts -o parts/0.parquet") == 1
    assert "one of the input files" in capsys.readouterr().err
    for _ in range(2):
        assert run("fit parts -t y --model naive -o model.sav") == 0


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_under_standard_output_gets_one_message():
    with Path("/dev/full").open("w") as full:
        buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
        result = subprocess.run(
            [*PROGRAM, "show", "m.bayes"], stdout=full, stderr=subprocess.PIPE, env=buffered
        )
    assert (result.returncode, result.stderr) == (1, b"Error: No space left on device.\n")


def test_a_card_wraps_long_lists_of_categories(capsys):
    towns = [f"Borough-number-{number}" for number in range(16)]
    rows = [
        {"town": town, "late": turn < (15 if number % 2 else 2)}
        for number, town in enumerate(towns)
        for turn in range(60)
    ]
    po.Scorecard().fit(rows, "late").save("card.bayes")
    assert run("card card.bayes") == 0
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= 100
    assert set(towns) <= set(printed.replace(",", " ").split())


def test_models_of_different_structures_are_told_which_commands_join_them(capsys, table):
    po.AutoBayes().fit(table, "y ~ x").save("first.bayes")
    po.AutoBayes().fit(table.assign(x=table["x"] ** 2), "y ~ x").save("second.bayes")
    assert run("merge first.bayes second.bayes -o both.bayes") == 1
    assert "with posteriori update --refit" in capsys.readouterr().err
