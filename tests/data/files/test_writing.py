import math
import sys
from datetime import datetime, timedelta

import fastexcel
import pyarrow as pa
import pytest

from posteriori.data.files import stream_table, workbook_writing, write_table
from posteriori.runtime.errors import LimitError, ParameterError


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "xlsx"])
def test_round_trip(tmp_path, read, suffix):
    table = pa.table({"label": ['a,"b"\nc', "<=50K", None], "p": [0.125, None, 1e-30], "ok": [True] * 3})
    write_table([table[:0], table[:1], table[1:]], tmp_path / f"t.{suffix}")
    assert read(tmp_path / f"t.{suffix}") == table.to_pydict()


def test_times_are_written_plainly(capsys):
    table = pa.table({"at": [datetime(2024, 1, 31, 9)], "took": [timedelta(minutes=90)]})
    stream_table([table], sys.stdout.buffer, ".csv")
    assert capsys.readouterr().out == "at,took\n2024-01-31 09:00:00,1:30:00\n"


def test_formulas_stay_text_and_labels_stay_as_they_are(tmp_path, read, capsys):
    table = pa.table({"=x": ["=1+1", "@A1", "-2+3", "+", "-1", "<=50K"]})
    stream_table([table], sys.stdout.buffer, ".csv")
    assert capsys.readouterr().out.split() == ["'=x", "'=1+1", "'@A1", "'-2+3", "+", "-1", "<=50K"]
    write_table([table], tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx") == table.to_pydict()


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    def tables():
        yield pa.table({"x": [1]})
        raise KeyboardInterrupt

    (tmp_path / "t.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_table(tables(), tmp_path / "t.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_refusals(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook_writing, "SHEET_ROWS", 2)
    with pytest.raises(LimitError, match="A sheet holds"):
        write_table([pa.table({"x": [1, 2]})], tmp_path / "t.xlsx")
    with pytest.raises(ParameterError, match="must end in"):
        write_table([], tmp_path / "t.doc")
    assert not list(tmp_path.iterdir())


def test_a_workbook_holds_as_text_what_excel_would_change(tmp_path):
    row = {"markup": "<r>a & b</r>", "id": 1234567890123456789, "born": datetime(1850, 1, 2), "top": math.inf}
    write_table([pa.Table.from_pylist([row])], tmp_path / "t.xlsx")
    written = fastexcel.read_excel(tmp_path / "t.xlsx").load_sheet(0).to_arrow()
    assert written.to_pylist() == [{name: str(value) for name, value in row.items()}]
