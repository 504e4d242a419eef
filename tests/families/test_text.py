"""Raw text: cutting it into words in any script, counting them, and telling it from categories."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import naive_bayes
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline, make_union
from typer.testing import CliRunner

import posteriori as po
from posteriori.cli.app import app
from posteriori.encoding.tokens import tokenize


def words_of(*texts, punctuation=False):
    text, bounds, documents = tokenize(pa.array(texts, pa.large_string()), punctuation=punctuation)
    return [
        bytes(text[start:stop]).decode().split()
        for start, stop in zip(bounds[documents], bounds[documents[1:]], strict=False)
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't STOP-me_now 2x!", "don t stop me_now 2x"),
        ("Größe ÉTÉ Łódź İzmir", "größe été łódź izmir"),
        ("Привет, МИР", "привет мир"),
        ("ΟΔΟΣ οδος", "οδοσ οδοσ"),
        ("हिन्दी भाषा।", "हिन्दी भाषा"),
        ("தமிழ் மொழி", "தமிழ் மொழி"),
        ("مَرْحَبًا، بالعالم", "مَرْحَبًا بالعالم"),
        ("שָׁלוֹם עולם", "שָׁלוֹם עולם"),
        ("می\u200cخواهم", "می\u200cخواهم"),
        ("안녕 세상", "안녕 세상"),
        ("猫が好きabc𠮷", "猫 が 好 き abc 𠮷"),
        ("น้ำดี", "น้ ำ ดี"),
        ("ok👍👍❤\ufe0f", "ok 👍 👍 ❤"),
        ("co\u00adoperate\u00a0now\0here", "cooperate now here"),
        ("\u0301 a", "a"),
    ],
)
def test_words_in_many_scripts(text, words):
    expected = unicodedata.normalize("NFC", words).split()
    assert words_of(text) == words_of(unicodedata.normalize("NFD", text)) == [expected]


def test_punctuation_can_be_kept():
    assert words_of("Win $5!!", None, "", punctuation=True) == [["win", "$", "5", "!", "!"], [], []]


@given(st.lists(st.text(st.characters(max_codepoint=127)), min_size=1))
def test_ascii_words_are_those_of_a_regular_expression(texts):
    assert words_of(*texts) == [re.findall(r"\w+", text.lower()) for text in texts]


@settings(max_examples=200)
@given(
    st.text() | st.text("aeÅ \u0301\u0323\u212b\u0958\u0915\u093c\u094d\u0951\u09c7\u09be\u1f71\u05b0\u05bc")
)
def test_equivalent_spellings_give_the_same_words_whatever_their_neighbours(text):
    forms = [text, *(unicodedata.normalize(form, text) for form in ("NFC", "NFD"))]
    assert [words_of(form)[0] for form in forms] == words_of(*forms) == words_of(text) * 3


def corpus(rows, seed=0):
    """Words of 1 to 30 letters, many of which differ only in their last."""
    random = np.random.default_rng(seed)
    words = np.array([stem * (n % 29) + chr(0x430 + n // 29) for stem in "aé" for n in range(870)])
    labels = np.arange(rows) % 3
    ranks = [(len(words) ** random.random(random.integers(30))).astype(int) + label for label in labels]
    return [", ".join(words[own % len(words)]).title() for own in ranks], labels


@pytest.mark.parametrize("model", ["multinomial", "bernoulli", "complement"])
@pytest.mark.parametrize("ngrams", [1, 3])
def test_it_matches_scikit_learns_pipeline(model, ngrams):
    (texts, labels), (new, _) = corpus(1500), corpus(100, seed=1)
    counter = CountVectorizer(token_pattern=r"\w+", ngram_range=(1, ngrams))
    theirs = make_pipeline(counter, getattr(naive_bayes, f"{model.title()}NB")(alpha=0.5)).fit(texts, labels)
    ours = po.NaiveBayes(columns={"text": po.Text(model, ngrams, 0.5)}).fit(texts, labels)
    assert ours.tables_["text"].columns.tolist() == counter.get_feature_names_out().tolist()
    assert_allclose(ours.predict_proba(new), theirs.predict_proba(new), atol=1e-9)


@pytest.mark.parametrize("hold", [tuple, np.array, pd.Series, pa.array])
def test_the_vocabulary_grows_with_updates_from_any_collection_of_strings(hold):
    texts, labels = corpus(300)
    grown = po.NaiveBayes().fit(hold(texts[:5]), labels[:5]).partial_fit(hold(texts[5:]), labels[5:])
    assert_allclose(grown.predict_proba(hold(texts)), po.NaiveBayes().fit(texts, labels).predict_proba(texts))


def test_odd_texts_do_no_harm():
    model = po.NaiveBayes().fit(["x" * 100_000, "broken \ud83d pair", "", None], list("abab"))
    assert model.predict(["x" * 100_000, "pair"]).tolist() == ["a", "b"]
    assert_allclose(
        po.NaiveBayes().fit(["", "?!", " "], list("abb")).predict_proba(["word"]), [[1 / 3, 2 / 3]]
    )


def phrases(length, vocabulary, joint=" ", first=0x61):
    random = np.random.default_rng(0)
    words = [chr(first + word % 26) + chr(first + word // 26) for word in range(vocabulary)]
    return [joint.join(random.choice(words, length)) for _ in range(600)]


@pytest.mark.parametrize(
    ("values", "family"),
    [
        (phrases(12, 500), po.Text()),
        (phrases(2, 600), po.Text()),
        (phrases(2, 22), po.Text()),
        (phrases(8, 500, "", 0x4E00), po.Text()),
        (phrases(8, 500, "", 0x1780), po.Text()),
        ([None] * 590 + phrases(12, 500)[:10], po.Text()),
        (phrases(1, 200), po.Categorical()),
        (phrases(2, 4), po.Categorical()),
        (
            ["I strongly agree with this", "I do not agree at all", "I have no view on it"] * 200,
            po.Categorical(),
        ),
        (["北京市", "上海市", "广东省深圳市"] * 200, po.Categorical()),
    ],
)
def test_free_text_is_told_from_categories(values, family):
    model = po.NaiveBayes().fit({"said": values, "x": np.linspace(0, 1, 600)}, np.arange(600) % 2)
    assert model.families_["said"] == family


def character_ngrams(text, shortest, longest):
    spaced = [f" {word} " for word in words_of(text)[0]]
    runs = [
        word[at : at + n]
        for word in spaced
        for n in range(shortest, longest + 1)
        for at in range(len(word) - n + 1)
    ]
    return [f"[{run}]" for run in runs if run != " "]


@settings(max_examples=40)
@given(
    st.lists(st.text("abé猫𠮷 ,", max_size=30), min_size=1, max_size=4), st.integers(1, 8), st.integers(0, 3)
)
def test_character_ngrams_are_the_slices_of_each_word(texts, shortest, more):
    lengths = (shortest, min(8, shortest + more))
    model = po.NaiveBayes(columns={"text": po.Text(characters=lengths)})
    model.fit([*texts, "z"], [0] * len(texts) + [1])
    (summary,) = model.fitted_model_.statistics.summaries
    counts = dict(zip(summary.counter.phrases.to_pylist(), summary.totals[0], strict=True))
    expected = Counter(run for text in texts for run in words_of(text)[0] + character_ngrams(text, *lengths))
    assert {run: count for run, count in counts.items() if count} == expected


@pytest.mark.parametrize("model", ["multinomial", "bernoulli"])
def test_characters_match_scikit_learn_however_the_model_was_learnt(model, tmp_path):
    (texts, labels), (new, _) = corpus(200), corpus(50, seed=1)
    texts, new = ([text.replace(",", "") for text in some] for some in (texts, new))
    counter = make_union(
        CountVectorizer(token_pattern=r"\w+"), CountVectorizer(analyzer="char_wb", ngram_range=(2, 3))
    )
    theirs = make_pipeline(counter, getattr(naive_bayes, f"{model.title()}NB")()).fit(texts, labels)
    ours = po.NaiveBayes(columns={"text": po.Text(model, characters=(2, 3))}).fit(texts[:100], labels[:100])
    ours.save(tmp_path / "model.bayes")
    ours = po.load(tmp_path / "model.bayes").partial_fit(texts[100:190], labels[100:190])
    for text, label in zip(texts[190:], labels[190:], strict=True):
        ours.partial_fit([text], [label])
    assert_allclose(ours.predict_proba(new), theirs.predict_proba(new), atol=1e-9)


@pytest.mark.parametrize("characters", [3, True, (4, 2), (0, 2), (2, 9), (2.5, 3), (1, 2, 3), "24"])
def test_character_lengths_that_make_no_sense_are_refused(characters):
    with pytest.raises(po.ParameterError, match=r"characters of Text must be .* such as \(2, 4\)"):
        po.NaiveBayes(columns={"text": po.Text(characters=characters)}).fit(["a", "b"], [0, 1])


def test_characters_can_be_asked_for_on_the_command_line(tmp_path):
    pd.DataFrame({"a=b (c)": ["ab", "cd"], "y": [0, 1]}).to_csv(tmp_path / "notes.csv", index=False)
    arguments = [
        "fit",
        str(tmp_path / "notes.csv"),
        "-t",
        "y",
        "-o",
        str(tmp_path / "m.bayes"),
        "--model",
        "naive",
    ]
    result = CliRunner().invoke(app, [*arguments, "--column", "a=b (c)=text(characters=(2, 4))"])
    assert result.exit_code == 0
    assert po.load(tmp_path / "m.bayes").families_["a=b (c)"] == po.Text(characters=(2, 4))
