"""Headers, titles, units, notes and columns that are lined up with spaces."""

import io
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import posteriori as po
from posteriori.data.files import Files, ReadOptions, reader
from posteriori.runtime.errors import DataError, DataWarning, ParameterError
from posteriori.runtime.kinds import Kind

CASES = Path(__file__).parents[1] / "cases"
PLANTS = pd.DataFrame(
    {
        "kind": ["reed", "rush"] * 15,
        "length": np.arange(30) * 1.5 + 0.25,
        "shade": ["pale", "dark", "dark"] * 10,
        "stems": np.arange(30) % 7,
    }
)
TABLE = PLANTS.to_dict("list")
HEADER, *ROWS = [list(PLANTS), *PLANTS.to_numpy().tolist()]
UNITS = ["species", "cm", "", "count"]

# Each is the same table, with the warning that it draws.
LAYOUTS = {
    "title with a comma": ([["Plants", " as measured"], HEADER, *ROWS], None),
    "keys and values": ([*([f"key {n}", n] for n in range(15)), [], HEADER, *ROWS], None),
    "groups of columns": ([["name", "size", "name", "size"], HEADER, *ROWS], None),
    "comment of full width": ([["# by us", " in May", " by hand", " twice"], [], HEADER, *ROWS], None),
    "rule": ([HEADER, ["-----"] * 4, *ROWS], None),
    "units": ([HEADER, UNITS, *ROWS], "2 holds units"),
    "one unit": ([HEADER, ["", "(cm)", "", ""], *ROWS], "2 holds units"),
    "questions and units": (
        [HEADER, ["Which?", "How long?", "How dark?", "How many?"], UNITS, *ROWS],
        "units",
    ),
    "header again": ([HEADER, *ROWS[:20], HEADER, *ROWS[20:], HEADER], "22 holds the header again"),
    "pages": ([HEADER, UNITS, *ROWS[:20], ["Page two of two"], HEADER, UNITS, *ROWS[20:]], "holds"),
    "padded note within": ([HEADER, *ROWS[:25], ["Second batch", "", "", ""], *ROWS[25:]], "27 holds a note"),
    "comment within": ([HEADER, *ROWS[:25], ["# recalibrated"], *ROWS[25:]], "27 holds a note"),
    "footer": ([HEADER, *ROWS, [""] * 4, ["Notes", "", "", ""], ["Source: our garden", " May"]], "a note"),
    "words set apart": ([HEADER, *ROWS, [""] * 4, ["End", "", "", ""], ["Updated", "May", "", ""]], "a note"),
    "count of rows": ([HEADER, *ROWS, ["(30 rows)"]], "32 holds a note"),
    "totals and a note": ([HEADER, *ROWS, ["Total", 660, "", ""], [], ["* rounded"]], "holds"),
}


def as_csv(rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def as_workbook(rows):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return content.getvalue()


@pytest.mark.parametrize("write", [as_csv, as_workbook])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_what_surrounds_a_table_never_becomes_a_row(save, read, layout, write):
    rows, warning = LAYOUTS[layout]
    if write is as_workbook and layout == "footer":
        rows = [*rows[:-1], ["Source: our garden, May"]]
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert read(save(write(rows))) == TABLE
    assert [warning in str(told.message) for told in caught] == [True] * len(caught)
    assert bool(caught) == bool(warning)


@pytest.mark.filterwarnings("ignore:.*so it is not read as a row")
@given(
    asides=st.lists(
        st.tuples(
            st.integers(20, 30), st.sampled_from([HEADER, ["# checked"], ["Second batch", "", "", ""]])
        ),
        max_size=4,
    ),
    columns=st.sets(st.sampled_from(HEADER), min_size=1),
    chunk=st.integers(20, 900),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_any_columns_in_any_batches_get_the_same_rows(save, read, asides, columns, chunk, ending):
    rows = list(ROWS)
    for position, aside in sorted(asides, reverse=True):
        rows.insert(position, aside)
    kinds = {name: Kind.NUMBER if name in ("length", "stems") else Kind.STRING for name in columns}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "CHUNK_BYTES", chunk)
        table = read(save(as_csv([HEADER, *rows]).replace("\n", ending)), kinds)
    assert table == {name: TABLE[name] for name in columns}


def test_files_joined_end_to_end_keep_their_line_numbers(save, read):
    part = as_csv([HEADER, *ROWS]).encode("utf-8-sig")
    with (
        pytest.warns(DataWarning, match="line 32 holds the header"),
        pytest.raises(DataError, match="line 63"),
    ):
        read(save(part + part + b"reed,1\n"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("content", "column", "cells"),
    [
        ("x,y\n1,2\n,\n3,4\n,\n", "x", [1, None, 3, None]),
        ("x\n1\n\n3\n", "x", [1, None, 3]),
        ('x\n1\n""\n3\n', "x", [1, None, 3]),
        ("0,1\n5,7\n0,1\n2,2\n", "0", [5, 0, 2]),
        ("city,x,y\nNew York,,\nParis,1,2\nRome,3,4\n", "city", ["New York", "Paris", "Rome"]),
        ('a,b\n"one\na,b\ntwo",x\n"end\nSource: me",y\n', "a", ["one\na,b\ntwo", "end\nSource: me"]),
        ("tag,n\n# of users,3\n# of sales,4\n", "n", [3, 4]),
        ("first last\nAnn Lee\nBo Chen\nCy Dunn\n", "first last", ["Ann Lee", "Bo Chen", "Cy Dunn"]),
    ],
)
def test_rows_that_resemble_asides_are_rows(save, read, content, column, cells):
    assert read(save(content))[column] == cells


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "header",
    [
        "0,1,2,3",
        "country,2019,2020,2023",
        "name,400,410,420",
        "name,1a,1b,1c",
        "place,1/22/20,1/23/20,1/24/20",
    ],
)
def test_names_may_be_figures(save, header):
    rows = [[f"n{chr(97 + row)}", 9 - row, 20 + row, 5] for row in range(9)]
    assert Files(save(f"{header}\n{as_csv(rows)}")).names == tuple(header.split(","))


def test_unnamed_columns_that_hold_a_few_stray_cells_are_no_predictors():
    with pytest.warns(DataWarning, match="is read as cp1252"):
        model = po.NaiveBayes().fit(CASES / "header-with-unnamed-columns/messages.csv", "kind")
    assert (model.class_count_.tolist(), model.feature_names_in_.tolist()) == ([20, 20], ["body"])


def test_a_stray_cell_far_down_under_no_name_is_let_be(save, read):
    table = read(save("v1,v2,,,\n" + "ham,so it goes,,,\n" * 300 + "spam,win, now, today,\n"))
    assert (list(table), table["v2"][-1]) == (["v1", "v2"], "win")


@pytest.mark.parametrize(
    ("path", "target"),
    [("headerless-numbers/plants.data", "column 4"), ("headerless-text/messages.txt", "column 1")],
)
def test_a_file_without_a_header_loses_no_row(path, target):
    with pytest.raises(DataError, match=r"looks like data.*header=False.*header_line=1"):
        Files(CASES / path)
    model = po.NaiveBayes().fit(Files(CASES / path, ReadOptions(header=False)), target)
    assert model.class_count_.tolist() == [20, 20]
    assert len(model.predict(CASES / path)) == 40  # the model's columns show that there is no header


@pytest.mark.parametrize("target", [0, 2])
def test_a_model_of_a_headerless_file_takes_the_frame_that_pandas_reads_from_it(tmp_path, target):
    rows = pd.DataFrame(
        {0: ["a", "a", "b", "b"] * 5, 1: [1.5, 2.5, 2.0, 7.5] * 5, 2: ["x", "y", "y", "y"] * 5}
    )
    rows.to_csv(path := tmp_path / "rows.data", header=False, index=False)
    files = Files(path, ReadOptions(header=False))
    model = po.NaiveBayes().fit(files, f"column {target + 1}")
    frame = pd.read_csv(path, header=None)
    predictors = frame.drop(columns=target)
    for new_rows in (frame, predictors, predictors.set_axis([0, 1], axis=1)):
        assert model.predict_proba(new_rows) == pytest.approx(model.predict_proba(files))
    assert model.partial_fit(frame, target).class_count_.sum() == 40
    with pytest.raises(DataError, match="Did you mean 'column 3'"):
        po.NaiveBayes().fit(files, "3")


@pytest.mark.parametrize("write", [as_csv, as_workbook])
@pytest.mark.parametrize("columns", [["kind", "shade"], ["length", "stems"], HEADER])
def test_rows_of_any_kind_are_not_taken_for_a_header(save, read, columns, write):
    path = save(write(PLANTS[columns].astype(object).to_numpy().tolist()))
    with pytest.raises(DataError, match="looks like data"):
        Files(path)
    assert list(read(path, header=False).values()) == [TABLE[name] for name in columns]


def test_a_title_above_a_table_without_a_header_is_skipped(save, read):
    path = save(as_workbook([["Plants of the garden"], *ROWS]))
    assert list(read(path, header=False).values()) == list(TABLE.values())


def test_a_first_row_that_could_be_either_is_pointed_out(save):
    path = save("Thanks,ham\n" + "see you at the station,ham\nwin a prize right now,spam\n" * 10)
    with pytest.warns(DataWarning, match="could be data.*header=False"):
        assert Files(path).names == ("Thanks", "ham")


@pytest.mark.parametrize("write", [as_csv, as_workbook])
def test_the_header_line_can_be_named(save, read, write):
    path = save(write([["other", "table", "of", "numbers"], *[[1, 2, 3, 4]] * 300, [], HEADER, *ROWS]))
    assert read(path, header_line=303) == TABLE
    for line in (302, 400):
        with pytest.raises(DataError, match=f"no header .n .* {line}"):
            read(path, header_line=line)


@pytest.mark.parametrize("options", [{"header": 0}, {"header_line": 0}, {"header": False, "header_line": 2}])
def test_header_options_that_make_no_sense(options):
    with pytest.raises(ParameterError, match="header"):
        ReadOptions(**options)


def test_comments_may_outnumber_the_sample(save, read):
    assert read(save("## about, the, data\n" * 400 + as_csv([HEADER, *ROWS]))) == TABLE


ALIGNED = {
    "printed": PLANTS.to_string(index=False),
    "printed with its index": PLANTS.to_string(),
    "single spaces": PLANTS.to_csv(sep=" ", index=False),
    "quoted as R does": PLANTS.to_csv(sep=" ", index_label=False, quoting=2),
    "named rows as R writes them": PLANTS.rename("p{}".format).to_csv(sep=" ", index_label=False),
    "ragged": "".join("  ".join(map(str, row)) + " \r\n" for row in [HEADER, *ROWS]),
    "titled": "Plants of the garden by the river\n\n" + PLANTS.to_string(index=False),
    "header as a comment": "# " + PLANTS.to_csv(sep=" ", index=False),
    "decimal commas": PLANTS.to_string(index=False, decimal=","),
}


@pytest.mark.parametrize("way", ALIGNED)
def test_columns_lined_up_with_spaces(save, read, way):
    assert read(save(ALIGNED[way])) == TABLE


def test_lined_up_cells_may_be_empty_or_hold_spaces(save, read):
    table = {
        "city": ["New York", "Zürich", "Rio de Janeiro", "Oslo"],
        "mean age": [35.5, None, 41, 7.25],
        "y": list("abab"),
    }
    assert read(save(pd.DataFrame(table).to_string(index=False, na_rep=""))) == table


def test_a_short_lined_up_row_is_named(save, read):
    with pytest.raises(DataError, match=r"line 32 ends before column 'stems'.*write NA"):
        read(save(PLANTS.to_csv(sep=" ", index=False) + "reed 1.5 dark\n"))


@pytest.mark.filterwarnings("error")
@given(
    kinds=st.lists(
        st.sampled_from([("Bern", "yes"), ("New York", "no"), ("Oslo", "no"), ("Rome", "maybe")]),
        min_size=1,
        max_size=4,
    ),
    counts=st.tuples(*[st.sampled_from([1, 2, 9, 50])] * 4),
    mixed=st.booleans(),
)
def test_no_row_of_categories_is_lost_however_rare_or_frequent(save, read, kinds, counts, mixed):
    rows = [row for row, count in zip(kinds, counts, strict=False) for _ in range(count)]
    rows = kinds * counts[0] if mixed else rows
    assert read(save(as_csv([("city", "y"), *rows]))) == {
        "city": [row[0] for row in rows],
        "y": [row[1] for row in rows],
    }


def test_questions_above_categories_are_no_row(save, read):
    rows = [["kind", "shade"], ["Which plant is it?", "How dark?"], *PLANTS[["kind", "shade"]].to_numpy()]
    with pytest.warns(DataWarning, match="line 2 holds units or descriptions"):
        assert read(save(as_csv(rows)))["kind"] == TABLE["kind"]


def test_the_one_column_that_a_model_needs_may_hold_commas(save, read):
    texts = ["well, well", "yes, please", "no, thanks", "fine"]
    assert read(Files(save("text\n" + "\n".join(texts)), expected=["text"])) == {"text": texts}
