import csv
import io
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from posteriori.files import source
from posteriori.runtime.errors import PosterioriError
from posteriori.runtime.kinds import Kind

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
PIECES = [*',,;\t\n\n\r"" a1.#|?é\0', "1,234", "01/02/24", "sep=", "NA", "x,y\n", "true", '{"a":']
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
        patch.setattr(source, "CHUNK_BYTES", chunk)
        table = read(
            save(title + text.getvalue()), {"x": Kind.NUMBER, "y": Kind.STRING}, encoding="utf-8", quotes=True
        )
    assert table == {"x": [x for x, _ in rows], "y": [y.strip() or None for _, y in rows]}


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_a_table_or_our_error(save, read, text):
    with suppress(PosterioriError):
        assert len({len(column) for column in read(save(text), encoding="utf-8").values()}) <= 1


@seeded
@given(st.lists(st.lists(st.sampled_from(TAB_CELLS), max_size=3).map("\t".join), max_size=6))
def test_any_tab_header_gives_a_table_or_our_error(save, read, lines):
    with suppress(PosterioriError):
        assert set(read(save("\n".join(lines), "t.tab"), encoding="utf-8")).isdisjoint({""})
