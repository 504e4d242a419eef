"""The one hash and its table, against Python's own dictionaries."""

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from posteriori.data.fingerprint_table import FingerprintTable, numbered
from posteriori.data.fingerprints import (
    fixed_width_fingerprints,
    number_fingerprints,
    padded,
    span_fingerprints,
    string_fingerprints,
)


@settings(max_examples=30)
@given(st.lists(st.text("ab\0é", max_size=40), max_size=20))
def test_fixed_width_strings_are_numbered_as_a_dictionary_would(texts):
    strings = np.array(texts, str)
    codes = {"": -1}
    expected = [codes.setdefault(text, len(codes) - 1) for text in strings.tolist()]
    assert numbered(fixed_width_fingerprints(strings))[0].tolist() == expected


def test_a_word_has_one_fingerprint_in_a_text_and_in_a_column():
    text = b"a pneumonoultramicroscopic word"
    starts, stops = np.array([0, 2, 27, 2]), np.array([1, 26, 31, 31])
    words = [text[start:stop].decode() for start, stop in zip(starts, stops, strict=True)]
    in_text = span_fingerprints(padded(np.frombuffer(text, np.uint8)), starts, stops)
    assert in_text.tolist() == string_fingerprints(pa.array(words)).tolist()


def test_a_table_keeps_its_numbers_as_it_grows_and_a_copy_grows_apart():
    table, numbers = FingerprintTable(), {}
    for values in np.random.default_rng(0).integers(0, 50_000, (4, 10_000)):
        twin, known = table.copy(), len(numbers)
        found, first_seen = table.add(number_fingerprints(values))
        assert found.tolist() == [numbers.setdefault(value, len(numbers)) for value in values.tolist()]
        assert values[first_seen].tolist() == list(numbers)[known:]
        assert twin.find(number_fingerprints(values)).tolist() == np.where(found < known, found, -1).tolist()
