"""After ``posteriori compile``, ordinary work compiles nothing."""

import subprocess
import sys
from importlib.resources import files

import pytest

from posteriori import cli
from posteriori.runtime import kernel_cache

WORK = """
import sys
from numba.core import event
import pandas as pd, posteriori as po

with event.install_recorder("numba:compile") as recorder:
    table = pd.read_csv(sys.argv[1])
    for model in (po.AutoBayes(), po.NaiveBayes(), po.QuadraticDiscriminantAnalysis()):
        for rows in (sys.argv[1], table):
            model.fit(rows, "species").predict_proba(rows)
        model.explain(table).reasons()
print(sorted({happening.data["dispatcher"].__name__ for _, happening in recorder.buffer}))
"""


def test_a_later_process_finds_every_kernel_that_it_needs(capsys):
    with pytest.raises(SystemExit, match=r"^0$"):
        cli.run(["compile"])
    assert str(kernel_cache.writable_folder()) in capsys.readouterr().err
    penguins = files("posteriori.cli") / "demo_data" / "penguins.csv"
    done = subprocess.run([sys.executable, "-c", WORK, str(penguins)], capture_output=True, text=True)
    assert done.stdout.strip() == "[]", done.stderr


def test_with_nowhere_to_keep_them_it_says_so(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setattr(kernel_cache, "cache_folders", lambda: [tmp_path / "file" / "kernels"])
    with pytest.raises(SystemExit) as stop:
        cli.run(["compile"])
    assert stop.value.code
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err
