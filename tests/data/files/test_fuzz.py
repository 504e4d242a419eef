import csv
import io
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from posteriori.data.files import Files, reader
from posteriori.runtime.errors import PosterioriError
from posteriori.runtime.kinds import Kind

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)
any_doubts = pytest.mark.filterwarnings("ignore::posteriori.DataWarning")  # nonsense may well draw some
PIECES = [
    *',,;\t\n\n\r"" a1.#|?é\0',
    "1,234",
    "01/02/24",
    "sep=",
    "NA",
    "x,y\n",
    "true",
    '{"a":',
    "}",
    "007",
    "Total",
    "(1)",
]
TAB_TYPES = ["c", "continuous", "d", "discrete", "s", "1 2", ""]
TAB_CELLS = ["", "a", "b", "c", "d", "s", "class", "meta", "i", "0 1", "cD#y", "1", "?", "|", "k=v", '"']


@seeded
@given(
    rows=st.lists(st.tuples(st.integers(-999, 999), st.text('ab ,;\t"\né', max_size=6)), min_size=2),
    separator=st.sampled_from(",;\t|"),
    title=st.sampled_from(["", "Title\n", "\n\n"]),
    chunk=st.integers(1, 60),
)
def test_a_written_table_is_read_back(save, read, rows, separator, title, chunk):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("x", "y"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader, "CHUNK_BYTES", chunk)
        table = read(
            save(title + text.getvalue()), {"x": Kind.NUMBER, "y": Kind.STRING}, encoding="utf-8", quotes=True
        )
    assert table == {"x": [x for x, _ in rows], "y": [y.strip() or None for _, y in rows]}


@pytest.mark.filterwarnings("ignore:.*holds totals")
@seeded
@given(
    rows=st.lists(
        st.tuples(st.integers(1, 10**7), st.sampled_from(["a", "b c", "NA"])), min_size=2, max_size=8
    ),
    style=st.sampled_from(
        [(",", ".", ""), (",", ".", ","), (";", ",", "."), ("\t", ",", " "), ("|", ".", "'")]
    ),
    above=st.lists(
        st.sampled_from([[], [""], ["Loans"], ["Loans", "", ""], ["# by us"], ["", "", ""]]), max_size=3
    ),
    margins=st.tuples(st.integers(0, 2), st.integers(0, 2)),
    padding=st.sampled_from(["", " "]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    totals=st.booleans(),
)
def test_any_layout_gives_the_same_table(
    save, read, rows, style, above, margins, padding, ending, quoting, totals
):
    separator, decimal, group = style

    def spelled(cents):
        return f"{cents / 100:,.2f}".translate({ord(","): group, ord("."): decimal})

    table = [["kind", "sum due", "y"], *([kind, spelled(cents), "no"] for cents, kind in rows)]
    table += [["Total", spelled(sum(cents for cents, _ in rows)), ""]] * totals
    laid_out = [[""] * margins[0] + [padding + cell for cell in row] + [""] * margins[1] for row in table]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(above + laid_out)
    assert read(save(text.getvalue()), encoding="utf-8") == {
        "kind": [kind for _, kind in rows],
        "sum due": [cents / 100 for cents, _ in rows],
        "y": ["no"] * len(rows),
    }


@seeded
@given(
    columns=st.lists(
        st.tuples(st.sampled_from(TAB_TYPES), st.sampled_from(["", "meta", "m", "i", "ignore"])), max_size=4
    ),
    target=st.sampled_from(["class", "c"]),
)
def test_a_tab_header_gives_each_column_its_type_and_role(save, read, columns, target):
    described = [(f"x{at}", *column, "1") for at, column in enumerate(columns)] + [("y", "d", target, "0")]
    files = Files(save("\n".join(map("\t".join, zip(*described, strict=True))), "t.tab"))
    predictors = {name: type_ for name, type_, role, _ in described if not role and type_ != "s"}
    expected = {name: [1 if type_ in ("c", "continuous", "") else "1"] for name, type_ in predictors.items()}
    assert (files.target, read(files)) == ("y", expected | {"y": ["0"]})


@any_doubts
@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_a_table_or_our_error(save, read, text):
    with suppress(PosterioriError):
        assert len({len(column) for column in read(save(text), encoding="utf-8").values()}) <= 1


@any_doubts
@seeded
@given(st.lists(st.lists(st.sampled_from(TAB_CELLS), max_size=3).map("\t".join), max_size=6))
def test_any_tab_header_gives_a_table_or_our_error(save, read, lines):
    with suppress(PosterioriError):
        assert set(read(save("\n".join(lines), "t.tab"), encoding="utf-8")).isdisjoint({""})


@any_doubts
@seeded
@given(
    name=st.sampled_from(
        [
            "arff/plants.arff",
            "libsvm/plants.svm",
            "fasttext/messages.train",
            "space-separated/plants.txt",
            "stata/plants.dta",
        ]
    ),
    position=st.integers(0, 400),
    removed=st.integers(0, 3),
    inserted=st.sampled_from(
        [b"", b"\n", b"\r", b"  ", b",", b"'", b'"', b"{", b":", b"%", b"\xff", b"9" * 30]
    ),
)
def test_a_damaged_file_of_any_format_gives_a_table_or_our_error(
    save, read, name, position, removed, inserted
):
    content = (Path(__file__).parents[1] / "cases" / name).read_bytes()
    damaged = save(content[:position] + inserted + content[position + removed :])
    with suppress(PosterioriError):
        assert len({len(column) for column in read(damaged).values()}) <= 1
