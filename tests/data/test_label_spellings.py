"""Labels that are respelt, or that only mark a row as unlabelled."""

from pathlib import Path

import pandas as pd
import pytest

import posteriori as po

CASES = Path(__file__).parent / "cases"


def table_of(labels):
    return pd.DataFrame({"x": [(3 * row) % 7 + 0.5 for row in range(2 * len(labels))], "y": labels * 2})


def test_a_question_mark_is_no_label():
    path = CASES / "question-mark-label" / "plants.csv"
    marked = (pd.read_csv(path)["kind"] == "?").sum()
    for data in (path, pd.read_csv(path)):
        with pytest.warns(po.DataWarning, match=f"^{marked} row.* no label"):
            assert po.NaiveBayes().fit(data, "kind").classes_.tolist() == ["reed", "rush"]


def test_na_is_no_label_unless_the_user_says_so():
    table = table_of(["yes", "no", "NA"])
    with (
        pytest.warns(po.DataWarning, match="2 row"),
        pytest.warns(po.DataWarning, match=r"'NA'.*not known.*types="),
    ):
        assert po.NaiveBayes().fit(table, "y").classes_.tolist() == ["no", "yes"]
    model = po.NaiveBayes().fit(po.Dataset(table, "y", options=po.ReadOptions(types={"y": "string"})))
    assert model.partial_fit(table).class_count_.tolist() == [4, 4, 4]


def test_na_among_regions_is_a_class_unless_the_user_says_so():
    table = table_of(["EU", "APAC", "NA"])
    with pytest.warns(po.DataWarning, match=r"'NA'.*for a class.*missing=\['NA'\]"):
        assert po.NaiveBayes().fit(table, "y").classes_.tolist() == ["APAC", "EU", "NA"]
    with pytest.warns(po.DataWarning, match="2 row"):
        model = po.NaiveBayes().fit(po.Dataset(table, "y", options=po.ReadOptions(missing=["NA"])))
    assert model.classes_.tolist() == ["APAC", "EU"]


def test_an_empty_row_is_not_worth_a_warning(tmp_path):
    (tmp_path / "t.csv").write_text("x,w,y\n1,1,a\n2,1,a\n,,\n8,1,b\n9,1,b\n")
    model = po.NaiveBayes().fit(tmp_path / "t.csv", "y", "w")
    assert model.predict(tmp_path / "t.csv").tolist() == list("aaabb")


def test_spellings_of_a_class_in_one_column_are_learnt_as_the_commonest():
    with pytest.warns(po.DataWarning, match="look like one class, and are learnt as 'yes'"):
        model = po.NaiveBayes().fit(table_of(["Yes", "yes", "yes ", "yes.", "no", "no"]), "y")
    assert dict(zip(model.classes_, model.class_count_, strict=True)) == {"no": 4, "yes": 8}


def test_an_array_of_labels_is_taken_as_it_is():
    table = table_of(["Co", "CO", "?"])
    with pytest.warns(po.DataWarning, match="learnt as separate ones"):
        assert po.GaussianNB().fit(table[["x"]], table["y"]).classes_.tolist() == ["?", "CO", "Co"]


def test_letters_of_an_alphabet_are_not_respellings():
    assert len(po.NaiveBayes().fit(table_of(list("aAbBcC")), "y").classes_) == 6


@pytest.mark.parametrize(
    ("known", "respelt"),
    [
        (["no", "yes"], ["NO ", "Yes."]),
        (["no", "yes"], [False, True]),
        (["N", "Y"], ["n", "y"]),
        ([1, 2], ["1", "2.0"]),
        (["1", "2"], [1, 2]),
    ],
)
@pytest.mark.parametrize("as_column", [True, False])
def test_later_labels_are_matched_to_the_classes(known, respelt, as_column):
    model = po.NaiveBayes().fit({"x": [1, 2, 8, 9], "y": [known[0], known[0], known[1], known[1]]}, "y")
    rows = {"x": [1.5, 8.5]}
    arguments = [rows | {"y": respelt}] if as_column else [rows, respelt]
    assert model.score(*arguments) == 1
    model.partial_fit(*arguments)
    assert (model.classes_.tolist(), model.class_count_.tolist()) == (known, [3, 3])


def test_a_respelling_becomes_a_class_only_if_it_is_listed():
    model = po.NaiveBayes().fit([[1], [2], [8], [9]], ["no", "no", "yes", "yes"])
    assert model.partial_fit([[7]], ["Yes"], classes=["Yes", "yes"]).class_count_.tolist() == [1, 2, 2]


def test_a_new_class_in_two_spellings_is_refused():
    model = po.NaiveBayes().fit(table_of(["no", "yes"]), "y")
    with pytest.raises(po.DataError, match="'Maybe', 'maybe' look like one class"):
        model.partial_fit(table_of(["maybe", "Maybe"]))


def test_labels_with_a_final_full_stop():
    folder = CASES / "labels-with-a-trailing-dot"
    assert po.NaiveBayes().fit(folder / "train.csv", "kind").score(folder / "test.csv") > 0.7
