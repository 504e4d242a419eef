"""AutoBayes on text: when it counts characters, what it holds, and how it learns and forgets."""

import pickle
import tracemalloc
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import posteriori as po
from posteriori.auto.terms import text_terms
from posteriori.auto.terms.token_estimates import Observations, out_of_fold
from posteriori.auto.terms.token_matrix import TokenMatrix
from posteriori.encoding.counts import ColumnCounts

LETTERS = np.array(list("abcdefghijklmnopqrstuvwxyz"))
VOCABULARY = np.array(["".join(word) for word in np.random.default_rng(0).choice(LETTERS, (3000, 6))])


def topics(rows, classes=3, seed=0):
    """Twelve words each, of which about four are among the 60 of the text's topic."""
    random = np.random.default_rng(seed)
    labels = np.arange(rows) % classes
    common = 1000 + random.zipf(1.3, (rows, 12)) % 2000
    topical = 50 * labels[:, None] + random.integers(60, size=(rows, 12))
    return [
        " ".join(words) for words in VOCABULARY[np.where(random.random((rows, 12)) < 1 / 3, topical, common)]
    ], labels


def inflected(rows, seed=0):
    """No word comes twice, but its ending tells the class."""
    labels = np.arange(rows) % 2
    stems = np.random.default_rng(seed).choice(LETTERS, (rows, 5, 5))
    endings = np.array(["ung", "zione"])[labels]
    return [
        " ".join("".join(stem) + end for stem in row) for row, end in zip(stems, endings, strict=True)
    ], labels


def counts_characters(model, column="text"):
    return any(word.startswith("[") for word in model.tables_[column])


def test_characters_are_counted_where_words_fail_unless_the_column_is_declared():
    model = po.AutoBayes().fit(*inflected(400))
    assert counts_characters(model)
    assert model.score(*inflected(200, seed=1)) == 1
    texts, labels = inflected(400)
    hinted = [
        text + " hint" * (label and row % 4 == 1)
        for row, (text, label) in enumerate(zip(texts, labels, strict=True))
    ]
    assert not counts_characters(po.AutoBayes(columns={"text": po.Text()}).fit(hinted, labels))


def test_characters_are_left_out_where_words_do_unless_they_are_asked_for():
    texts, labels = topics(900)
    assert not counts_characters(po.AutoBayes().fit(texts, labels))
    assert counts_characters(po.AutoBayes(columns={"text": po.Text(characters=(3, 3))}).fit(texts, labels))


def test_ten_short_reviews_give_a_useful_model():
    good = [
        "great film, loved it",
        "a wonderful story",
        "loved the acting",
        "great fun for all",
        "superb and moving",
    ]
    bad = [
        "boring and too long",
        "a terrible plot",
        "I hated every minute",
        "awful, boring acting",
        "what a dull mess",
    ]
    model = po.AutoBayes().fit(good + bad, ["good"] * 5 + ["bad"] * 5)
    proba = model.predict_proba(["loved this great story", "wonderful", "so boring and terrible", "dull"])[
        :, 1
    ]
    assert proba[:2].min() > 0.6
    assert proba[2:].max() < 0.4


def test_a_validation_row_is_scored_by_the_counts_of_the_other_folds():
    random = np.random.default_rng(0)
    present, labels, weights = (
        random.random((40, 9)) < 0.3,
        random.integers(3, size=40),
        random.random(40) + 0.5,
    )
    rows = Observations(labels, weights, np.arange(40) % 5, np.array([7, 20]), 3)
    matrix = TokenMatrix(ColumnCounts(range(9)), np.arange(9), sparse.csr_array(present))
    evidence, _ = out_of_fold(matrix, rows, matrix.row_lengths())
    for slot, row in enumerate(rows.validation):
        totals = present.T @ (np.eye(3)[labels] * (weights * (rows.folds != rows.folds[row]))[:, None])
        seen, shares = totals.sum(axis=1, keepdims=True), totals.sum(axis=0) / totals.sum()
        bold, cautious = (np.log((totals / shares + prior) / (seen + prior)) for prior in (0.3, 3))
        estimates = [
            bold,
            cautious,
            cautious * cautious.std(axis=1)[:, None],
            4 * (totals - seen * shares) / (seen + 1),
        ]
        assert_allclose(
            evidence[:4, :, slot], present[row] @ estimates / np.sqrt(present[row].sum()), atol=1e-5
        )


def test_many_classes_bound_the_vocabulary_and_the_memory(monkeypatch):
    monkeypatch.setattr(text_terms, "_USUAL_CELLS", 10_000)
    monkeypatch.setattr(text_terms, "_MOST_CELLS", 40_000)
    texts, labels = topics(2000, classes=20)
    texts = [text + "".join(f" only{row}x{place}" for place in range(50)) for row, text in enumerate(texts)]
    po.AutoBayes().fit(texts[:200], labels[:200])  # so that compiling is not measured
    tracemalloc.start()
    model = po.AutoBayes().fit(texts, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.tables_["text"].shape[1] <= 2000
    assert peak < 2 * 8 * 20 * 200_000  # two tables of all the words and pairs, where a fit needs several
    assert model.score(*topics(400, classes=20, seed=1)) > 0.9


@pytest.fixture(params=["growing", "fixed", "characters"])
def loaded(request, monkeypatch):
    """A model that holds no rows, with each sort of vocabulary."""
    if request.param == "fixed":
        monkeypatch.setattr(text_terms, "_MOST_CELLS", 9000)
    texts, labels = topics(600)
    texts[:2] = texts[0] + " rumpelstiltskin", texts[1] + " rumpelstiltskin"
    family = po.Text(characters=(2, 3) if request.param == "characters" else None)
    model = po.AutoBayes(columns={"text": family}).fit(texts, labels)
    return pickle.loads(pickle.dumps(model)), texts, labels


def test_single_rows_give_the_model_of_a_batch(loaded):
    model, _, _ = loaded
    texts, labels = topics(30, classes=4, seed=1)
    model.partial_fit(texts[:4], labels[:4])
    batched = pickle.loads(pickle.dumps(model))
    for row in range(4, 29):
        model.partial_fit([texts[row]], [labels[row]])
        latest = model.predict_proba([f"{texts[row]} {texts[29]}"])
    expected = batched.partial_fit(texts[4:29], labels[4:29]).predict_proba(
        [f"{texts[28]} {texts[29]}", *texts]
    )
    assert_allclose(latest, expected[:1], atol=1e-12)
    assert_allclose(model.predict_proba(texts), expected[1:], atol=1e-12)


@pytest.mark.parametrize("batches", [[[0, 1]], [[0], [1]]])
def test_a_forgotten_word_is_gone_from_the_model_and_its_file(loaded, batches, tmp_path):
    model, texts, labels = loaded

    def is_in_file():
        model.save(tmp_path / "model.bayes")
        with zipfile.ZipFile(tmp_path / "model.bayes") as archive:
            return any(b"rumpelstiltskin" in archive.read(member) for member in archive.namelist())

    assert is_in_file()
    for rows in batches:
        model.forget([texts[row] for row in rows], labels[rows])
    assert not is_in_file()
    assert b"rumpelstiltskin" not in pickle.dumps(model)
    assert (
        po.load(tmp_path / "model.bayes").partial_fit(texts[2:20], labels[2:20]).score(*topics(90, seed=1))
        > 0.9
    )


def test_forgetting_undoes_an_update(loaded):
    model, texts, _ = loaded
    before, update = model.predict_proba(texts), topics(50, seed=1)
    assert_allclose(model.partial_fit(*update).forget(*update).predict_proba(texts), before, atol=1e-9)


def test_a_loaded_model_learns_a_new_class_from_twenty_texts():
    (texts, labels), (new, truth) = topics(1600, classes=4), topics(800, classes=4, seed=1)
    table = pd.DataFrame({"text": texts, "topic": labels})
    old, taught = table[labels < 3], table[labels == 3][:20]
    model = pickle.loads(pickle.dumps(po.AutoBayes().fit(old, "topic")))
    was_right = model.predict(new) == truth
    is_right = model.partial_fit(taught).predict(new) == truth
    assert is_right[truth == 3].mean() > 0.7
    assert is_right[truth < 3].mean() > was_right[truth < 3].mean() - 0.02


def test_a_file_whose_tuned_evidence_is_cut_short_is_refused(tmp_path):
    model = po.AutoBayes().fit(*topics(600))
    family = model.fitted_model_.statistics.blocks[0].family
    family.tuned = replace(family.tuned, tokens=family.tuned.tokens[:1], slope=family.tuned.slope[:1])
    model.save(tmp_path / "model.bayes")
    with pytest.raises(po.ModelFileError):
        po.load(tmp_path / "model.bayes")
