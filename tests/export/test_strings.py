"""Exports cut text into tokens, and find a category under another spelling, exactly as Python does."""

import unicodedata

import numpy as np
import pandas as pd
import pytest
from databases import DuckDB, Postgres, SQLite
from exports import OnnxRuntime, assert_agrees
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import posteriori as po

SENTENCES = [
    "WIN a Free prize NOW!!! Call 0800-123_456, it's £5 ≠ [ a ] bargain",
    "Größe, café and naïve Zürich: İstanbul ılık STRAẞE",
    "ΟΔΟΣ οδός Привет, ЙОД мир ёж",
    "नमस्ते दुनिया क़लम مُحَمَّد می\u200cخواهم",
    "Việt Nam tiếng ẹ́ 한국어 말",
    "猫がすき ｶﾀｶﾅ น้ำที่ 𠀀𠀁 \uf900",
    "😀👍🏽 👨\u200d👩\u200d👧 ❤\ufe0f soft\u00adware 𐐀𐐨 \u212a\u212b",
    "back\\slash 'quoted' \"twice\" tab\tline\nbreak\u00a0space \u0301stray",
]
CHARACTERS = sorted({*"".join(SENTENCES), *unicodedata.normalize("NFD", "".join(SENTENCES)), *"Ж\u0316ㄱ€龜"})
FAMILIES = {
    "words": po.Text(),
    "phrases": po.Text(ngrams=3),
    "presence": po.Text("bernoulli", ngrams=2),
    "complement": po.Text("complement"),
    "characters": po.Text(characters=(1, 4)),
}


@pytest.fixture(scope="module", params=[DuckDB, Postgres, OnnxRuntime])
def scorer(request):
    opened = request.param()
    yield opened
    opened.close()


@pytest.fixture(scope="module", params=[DuckDB, SQLite, Postgres, OnnxRuntime])
def any_scorer(request):
    opened = request.param()
    yield opened
    opened.close()


def text_model(family, **settings):
    """Every phrase gets evidence of its own, and none so strong that it hides a mistake in another."""
    counts = np.random.default_rng(0).integers(1, 4, 3 * len(SENTENCES))
    table = {"note": SENTENCES * 3, "label": np.repeat(list("abc"), len(SENTENCES))}
    family = type(family)(**family.get_params() | {"alpha": 50})
    return po.NaiveBayes(columns={"note": family}, **settings).fit(table, "label", sample_weight=counts)


def respelt(texts):
    forms = [unicodedata.normalize(form, text) for text in texts for form in ("NFC", "NFD")]
    return [*texts, *(case(text) for text in forms for case in (str, str.upper, str.title, str.swapcase))]


@pytest.mark.parametrize("name", FAMILIES)
def test_text_in_many_scripts_cases_and_forms(scorer, name):
    texts = [*respelt(SENTENCES), "Vie\u0302\u0323t tie\u0301\u0302ng", "unheard of", " ", "?", None]
    assert_agrees(scorer, text_model(FAMILIES[name]), pd.DataFrame({"note": texts}))


PIECES = st.sampled_from(CHARACTERS) | st.sampled_from(respelt(" ".join(SENTENCES).split()))


@settings(max_examples=3, phases=[Phase.generate])  # shrinking would export the model thousands of times
@given(st.lists(st.lists(PIECES, min_size=1, max_size=9).map("".join), min_size=60, max_size=60))
def test_any_text(scorer, texts):
    assert_agrees(scorer, text_model(po.Text(ngrams=2, characters=(2, 3))), pd.DataFrame({"note": texts}))


def test_the_textbook_example(scorer):
    texts = ["sale sale now", "sale", "team lunch", "team now", "team team lunch"]
    model = po.NaiveBayes(columns={"note": po.Text()}).fit({"note": texts}, list("aabbb"))
    result = scorer.score(model, pd.DataFrame({"note": ["zebra", "", "Sale, NOW zebra"]}))
    assert_allclose(result["p_a"], [0.4, 0.4, 121 / 145])


def test_a_large_vocabulary(scorer):
    texts = [" ".join(f"w{number}é" for number in range(start, start + 40)) for start in range(0, 1200, 30)]
    model = po.NaiveBayes(columns={"note": po.Text(alpha=20)}).fit({"note": texts}, np.arange(40) % 3)
    assert_agrees(scorer, model, pd.DataFrame({"note": [*texts, "W7É w7 unknown"]}))


def test_no_texts(scorer):
    assert scorer.score(
        text_model(po.Text()), pd.DataFrame({"note": SENTENCES}, dtype="string")[:0]
    ).shape == (0, 5)


def test_a_cap_applies_to_the_whole_text(scorer):
    model = text_model(po.Text(), max_evidence=0.02)
    assert_agrees(scorer, model, pd.DataFrame({"note": SENTENCES}))


@pytest.mark.parametrize("kind", ["multinomial", "bernoulli"])
def test_a_word_that_rules_a_class_out(scorer, kind):
    texts = ["sale now", "sale", "team now", "now"]
    model = po.NaiveBayes(columns={"note": po.Text(kind, alpha=0)}).fit({"note": texts}, list("aabb"))
    assert_agrees(scorer, model, pd.DataFrame({"note": ["sale", "team now", "now", None]}))
    assert scorer.score(model, pd.DataFrame({"note": ["sale team"]})).iloc[0, 1:].isna().all()


@pytest.mark.parametrize("family", [po.Text(), po.Text(characters=(2, 4))])
def test_auto_bayes_with_its_punctuation_and_damping(scorer, family):
    random = np.random.default_rng(0)
    pieces, labels = np.array(" ".join(SENTENCES).split()), np.arange(300) % 2
    texts = [" ".join(pieces[(random.integers(0, 40, 5) + 15 * label) % len(pieces)]) for label in labels]
    model = po.AutoBayes(columns={"note": family}).fit({"note": texts}, labels)
    assert model.score({"note": texts}, labels) > 0.7
    assert_agrees(scorer, model, pd.DataFrame({"note": [*respelt(texts[:8]), "", None]}))


def category_model(levels):
    """Each level has a probability of its own."""
    table = {"c": [*levels, *levels], "label": ["a"] * len(levels) + ["b"] * len(levels)}
    weights = [*range(2, len(levels) + 2), *[1] * len(levels)]
    return po.NaiveBayes(columns={"c": po.Categorical()}).fit(table, "label", sample_weight=weights)


@pytest.mark.parametrize(
    "levels",
    [
        ["red", "dark blue", "kiwi", "NA"],
        ["ab", "AB", " pad", "007", "7.5"],
        ["yes", "no"],
        ["Zürich", "Łódź", "İzmir", "ΟΔΟΣ", "Việt", "한국", "مُحَمَّد", "Bogota\u0301"],
    ],
)
def test_a_category_under_another_spelling(any_scorer, levels):
    others = [
        "",
        " ",
        "null",
        " None ",
        "7",
        "TRUE",
        "0",
        "Ab",
        "pad",
        "Vie\u0302\u0323t",
        "Zurich",
        "\u212aiwi",
        None,
    ]
    padded = [f"\t {spelling}\u00a0" for spelling in respelt(levels)]
    assert_agrees(
        any_scorer, category_model(levels), pd.DataFrame({"c": [*respelt(levels), *padded, *others]})
    )


def test_another_spelling_gets_the_evidence_of_its_category(any_scorer):
    result = any_scorer.score(category_model(["Łódź", "Köln"]), pd.DataFrame({"c": [" ŁÓDŹ", "ko\u0308ln"]}))
    in_a = 5 / 7 * np.array([3, 4]) / 7
    assert_allclose(result["p_a"], in_a / (in_a + 2 / 7 / 2))
