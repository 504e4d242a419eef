"""What is particular to SQL: the types of columns, names, and the limits of databases."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from databases import DuckDB, Postgres, SQLite, as_arrow
from exports import assert_agrees
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from samples import mixed_table, model_of

import posteriori as po
from posteriori.runtime.errors import LimitError, ParameterError

TABLE, QUERY = (
    mixed_table(300).drop(columns="note"),
    mixed_table(60, seed=1, blanks=0.25).drop(columns="note"),
)
QUERY.loc[:5, "colour"] = ["mauve", "", "RED", "red ", "7", "o'range"]


@pytest.fixture(scope="module", params=[DuckDB, SQLite, Postgres])
def database(request):
    opened = request.param()
    yield opened
    opened.close()


def fitted(name, **settings):
    model, columns = model_of(name, **settings)
    return model.fit(TABLE[columns], TABLE["label"])


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S+02:00"])
def test_dates_that_are_stored_as_text(database, spelling):
    moments = pd.date_range("2024-01-30", periods=40, freq="31h")
    table = pd.DataFrame({"when": [*moments.strftime(spelling), None]})
    model = po.NaiveBayes().fit(table, np.arange(41) < 20)
    assert model.families_["when"] == po.Gaussian()
    assert_agrees(database, model, table)


def test_codes_match_as_numbers_or_as_text(database):
    codes, labels = [7, 7, 8, 8, 9, 7], list("aabbbb")
    for learnt in (codes, [str(code) for code in codes]):
        model = po.NaiveBayes(columns={"code": po.Categorical()}).fit({"code": learnt}, labels)
        for given_codes in ([7, 8, 10, None], [7.0, 8.5, 9.0, np.nan], ["7", "9", "10", None]):
            assert_agrees(database, model, pa.table({"code": given_codes}))
    large = pa.table({"code": [2**60 + code for code in codes]})
    assert_agrees(database, po.NaiveBayes(columns={"code": po.Categorical()}).fit(large, labels), large)


@pytest.mark.parametrize("learnt", [("yes", "no"), ("TRUE", "FALSE"), (True, False)])
@pytest.mark.parametrize("copies", [1, 150])
def test_truth_values_match_however_they_are_stored(database, learnt, copies):
    model = po.NaiveBayes().fit({"owner": [learnt[0]] * 3 + [learnt[1]] * 3}, list("aaabbb"))
    for stored in ([True, False], [1, 0], ["Yes", "No"], ["true", "false"]):
        result = assert_agrees(database, model, pa.table({"owner": stored * copies}))
        assert_allclose(result["p_a"], [4 / 5, 1 / 5] * copies)


@pytest.mark.parametrize("learnt", [["a", "b"], [" a", "b "], ["007", "08"], ["007", "7"]])
def test_aliases(database, learnt):
    model = po.NaiveBayes().fit({"c": [learnt[0]] * 3 + [learnt[1]] * 3}, list("aaabbb"))
    for given_values in (["a", " a", "b ", " b ", " ", "7", "007", " 8", "0007"], [7, 8, 9]):
        assert_agrees(database, model, pa.table({"c": given_values}))


AWKWARD = st.text(st.sampled_from(list("'\"\\`%_$?:;-/*[]{},. \n\r\tané猫😀")), min_size=1, max_size=8)


@settings(max_examples=12)
@given(st.lists(AWKWARD.filter(str.strip), min_size=3, max_size=3, unique=True))
@example(["'; DROP TABLE rows; --", "\\'", 'a"\\'])
@example(["source", "score_source", "step_1_prior"])
@example(["the_column", "value", "a\n\\\n  b"])
def test_names_values_and_labels_stay_text(database, words):
    table = pd.DataFrame(
        {words[0]: [1.0, 2.5, 3.0, 0.5, 7.0, 4.0], words[1]: [*words, words[0], words[0], None]}
    )
    model = po.NaiveBayes(categorical=po.Categorical(), columns={words[1]: po.Categorical()}).fit(
        table, words * 2
    )
    result = assert_agrees(database, model, table, name=words[2])
    assert list(result) == list(model.augment(table))


def test_awkward_spellings_among_many_categories(database):
    levels = [f"{awkward}{number}" for number in range(70) for awkward in [*"'\"\\[],\n ", "NULL"]]
    table = pd.DataFrame({"c": [*levels, "NULL", "\\", "[]"] * 3})
    labels = np.random.default_rng(0).integers(0, 2, len(table))
    assert_agrees(database, po.NaiveBayes(columns={"c": po.Categorical()}).fit(table, labels), table[:633])


def test_a_vocabulary_too_large_for_a_query_is_refused():
    texts = [" ".join(f"w{number}x{word}" for word in range(30)) for number in range(900)]
    model = po.NaiveBayes(columns={"note": po.Text()}).fit({"note": texts}, np.arange(900) % 200)
    with pytest.raises(LimitError, match=r"'note' has 27,000 words.*to_onnx"):
        model.to_sql("rows")


def test_a_table_in_a_schema_and_a_view(database):
    model = fitted("gaussian")
    database.store("Odd.name", as_arrow(QUERY.head(1)))
    database.connection.execute('CREATE VIEW "order lines" AS SELECT * FROM "Odd.name"')
    for name in (f'{database.schema}."Odd.name"', "order lines"):
        result = database.run(f"SELECT p_b FROM ({model.to_sql(name, database.dialect)}) AS inner_query")
        assert_allclose(result["p_b"], model.predict_proba(QUERY.head(1))[:, 1])


def test_a_missing_column_is_an_error(database):
    with pytest.raises(Exception, match=r"\bz\b"):
        database.score(fitted("gaussian"), QUERY[["x"]])


def test_text_among_sqlite_numbers_is_never_read_as_zero():
    database, model = SQLite(), fitted("gaussian")
    result = database.score(model, pa.table({"x": ["4.5", "", " n/a", "none yet"], "z": [3.0] * 4}))
    expected = model.predict_proba({"x": [4.5, None, None], "z": [3.0] * 3})
    assert_allclose(result.iloc[:3, -3:], expected, atol=1e-6)
    assert result.iloc[3, 2:].isna().all()


def test_a_table_as_wide_as_postgres_allows(database):
    if isinstance(database, DuckDB):
        pytest.skip("DuckDB has no limit on columns, and takes most of a minute to plan this")
    table = pd.DataFrame(np.random.default_rng(0).poisson(1, (40, 1500)).astype(np.int32)).add_prefix("c")
    assert_agrees(database, po.MultinomialNB(alpha=500).fit(table, np.arange(40) % 2), table[:3])


def test_terms_that_say_nothing_are_left_out():
    query = po.NaiveBayes().fit(TABLE.assign(constant=1.0), "label").to_sql("rows")
    assert '"x"' in query
    assert "constant" not in query


@pytest.mark.parametrize("model", [po.NaiveBayes(), po.AutoBayes()])
def test_text_is_refused_by_name(model):
    model.set_params(columns={"note": po.Text()}).fit(mixed_table(300), "label")
    with pytest.raises(ParameterError, match=r"'note'.*free text"):
        model.to_sql("rows", "sqlite")


@pytest.mark.filterwarnings("ignore:.*left out of the means and covariances:posteriori.DataWarning")
def test_other_refusals():
    model = fitted("gaussian")
    with pytest.raises(ParameterError, match="dialect must be"):
        model.to_sql("rows", "oracle")
    for name in ("", "a..b", "a.b.c.d", '"open', None):
        with pytest.raises(ParameterError, match="table must be a name"):
            model.to_sql(name)
    with pytest.raises(ParameterError, match=r"'x', 'z'.*max_evidence"):
        fitted("lda", max_evidence=1).to_sql("rows")
    with pytest.raises(ParameterError, match="'x' and 'X' have the same name in sqlite"):
        po.NaiveBayes().fit(TABLE.assign(X=TABLE["z"]), "label").to_sql("rows", "sqlite")
    with pytest.raises(ParameterError, match="column 'word' holds a NUL"):
        po.NaiveBayes().fit({"word": ["a\0b", "c"] * 2}, [0, 1] * 2).to_sql("rows")
    with pytest.raises(LimitError, match="postgres allows 1,664"):
        po.GaussianNB().fit(np.arange(2700.0)[:, None], np.arange(2700) // 3).to_sql("rows", "postgres")


def scored_in_column(database, model, column_type, values):
    """The last class's probability, for SQL literals in a column ``x`` of some type."""
    database.connection.execute("DROP TABLE IF EXISTS typed")
    database.connection.execute(f"CREATE TABLE typed (place INTEGER, x {column_type})")
    rows = ", ".join(f"({place}, {value})" for place, value in enumerate(values))
    database.connection.execute(f"INSERT INTO typed VALUES {rows}")
    query = model.to_sql("typed", database.dialect)
    return database.run(f"SELECT p_b FROM ({query}) AS scored ORDER BY place")["p_b"].to_numpy(float)


CLOCK = [datetime.time(8, 30), datetime.time(17, 0), datetime.time(9, 45, 10), datetime.time(13, 15)]
MOMENTS = pd.to_datetime(
    ["2024-03-01 05:30", "2024-03-01 09:00", "2024-03-01 03:00", "2024-03-01 06:00"], utc=True
)


@pytest.mark.parametrize(
    ("learnt", "family", "column_type", "stored"),
    [
        (["7", "8", "7", "80"], po.Categorical(), "NUMERIC(10, 2)", ["7", "8", "7", "80"]),
        (["0.1", "0.25", "0.1", "x"], po.Categorical(), "REAL", ["0.1", "0.25"]),
        ([0.1, 0.2, 0.1, 0.2], po.Categorical(), "REAL", ["0.1", "0.2"]),
        (["ab", "cd", "ab", "cd"], po.Categorical(), "CHAR(5)", ["'ab'", "'cd'"]),
        ([0, 1, 0, 0], po.Gaussian(), "BOOLEAN", ["FALSE", "TRUE"]),
        ([0, 1, 0, 0], None, "BOOLEAN", ["FALSE", "TRUE"]),
        (CLOCK, None, "TIME", ["'08:30:00'", "'17:00:00'", "'09:45:10'"]),
        (["08:30", "17:00", "09:45", "13:15"], None, "TIME", ["'08:30'", "'17:00'"]),
        (MOMENTS, None, "TIMESTAMPTZ", ["'2024-03-01 05:30:00+00'", "'2024-03-01T11:00:00+0200'"]),
    ],
)
def test_column_types(database, learnt, family, column_type, stored):
    table = pd.DataFrame({"x": [*learnt] * 3})
    model = po.NaiveBayes(columns={"x": family} if family else None).fit(table, [*"abababababba"])
    expected = model.predict_proba(table)[: len(stored), 1]
    assert np.ptp(expected) > 0.01
    assert_allclose(scored_in_column(database, model, column_type, stored), expected, atol=1e-6)


@pytest.mark.parametrize("opening", [DuckDB, Postgres])
def test_durations(opening):
    database, table = opening(), pd.DataFrame({"x": pd.to_timedelta(["26h", "90min", "3D", "5h"])})
    model = po.NaiveBayes().fit(table, [*"abab"])
    scored = scored_in_column(database, model, "INTERVAL", ["'1 day 2 hours'", "'01:30:00'"])
    database.close()
    assert_allclose(scored, model.predict_proba(table)[:2, 1], atol=1e-6)


def test_the_settings_of_postgres_change_nothing():
    database, table = Postgres(), pd.DataFrame({"x": MOMENTS})
    model = po.NaiveBayes().fit(table, [*"abab"])
    database.connection.execute("SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kolkata'")
    scored = scored_in_column(database, model, "TIMESTAMPTZ", ["'2024-03-01 05:30:00+00'"])
    database.close()
    assert_allclose(scored, model.predict_proba(table)[:1, 1], atol=1e-6)


@pytest.mark.parametrize("opening", [DuckDB, SQLite])
def test_a_collation_does_not_merge_categories(opening):
    model = po.NaiveBayes().fit({"x": ["ab", "AB"] * 4}, [*"ab"] * 4)
    assert_allclose(
        scored_in_column(opening(), model, "TEXT COLLATE NOCASE", ["'ab'", "'AB'"]), [1 / 6, 5 / 6]
    )


@pytest.mark.parametrize(
    "written",
    [
        ["13.57%", "9%", " 11.2% ", "0.5%", "NA", "?"],
        ["$1,200.50", "$950", "-$35.10", "($20.00)", "$1,234,567", ""],
        ["1.757", "12,5", "1.234,56 €", "-3", "0,25", "n/a"],
        ["31/01/2024", "01/02/2024", "15/03/2024 17:30", "02/01/2024", "07/02/2024", "N/A"],
        ["01/31/2024", "01/02/2024", "03/15/2024", "02/01/2024", "02/07/2024", None],
    ],
)
def test_numbers_and_dates_as_people_write_them(database, written):
    table = pd.DataFrame({"x": written * 2})
    model = po.NaiveBayes().fit(table, [*"abababbababb"])
    assert model.families_["x"] == po.Gaussian()
    assert_agrees(database, model, table)


@pytest.mark.parametrize("opening", [DuckDB, Postgres])
@pytest.mark.parametrize(
    "written",
    [
        ["Dec-2011", "Mar-2012", "june 2011", "2012-01", "5 Jan 2012", "Feb 15, 2012"],
        ["13/1/68", "1/2/50", "28-Feb-55", "1961/3/4", "20/12/49 5:30 PM", "Mar-62"],
    ],
)
def test_named_months_and_short_years(opening, written):
    database, table = opening(), pd.DataFrame({"x": written * 2})
    model = po.NaiveBayes().fit(table, [*"abababbababb"])
    assert model.families_["x"] == po.Gaussian()
    assert_agrees(database, model, table)
    database.close()


def test_text_that_the_conventions_do_not_settle_gets_null(database):
    amounts = po.NaiveBayes().fit({"x": ["1,200.5", "3.5", "7.25", "40"]}, [*"abab"])
    assert np.isnan(scored_in_column(database, amounts, "TEXT", ["'1,5'", "'4 kg'", "'1.234,5'"])).all()
    dates = po.NaiveBayes().fit({"x": MOMENTS}, [*"abab"])
    assert np.isnan(scored_in_column(database, dates, "TEXT", ["'01/02/2024'", "'today'"])).all()


@pytest.mark.filterwarnings("ignore:.*look like one class:posteriori.DataWarning")
def test_classes_that_the_database_would_confuse_get_their_numbers(database):
    stem = "Клиент отказался от продления договора "
    is_postgres = database.dialect == "postgres"
    labels = [stem + "позже", stem + "сам"] if is_postgres else ["Maß", "maß"]
    model = po.GaussianNB().fit(TABLE[["x"]], labels * 150)
    with pytest.warns(po.DataWarning, match="cannot tell apart"):
        result = assert_agrees(database, model, QUERY[["x"]])
    shortened = "p_Клиент отказался от продления д"
    assert list(result)[-2:] == (
        [f"{shortened}_1", f"{shortened}_2"] if is_postgres else ["p_Maß_1", "p_maß_2"]
    )


def test_postgres_does_not_compile_the_query():
    database = Postgres()
    database.store("rows", as_arrow(pd.concat([QUERY] * 500)))
    database.connection.execute("ANALYZE rows")
    query = po.AutoBayes().fit(TABLE, "label").to_sql("rows", "postgres")
    ((plan,),) = database.run(f"EXPLAIN (FORMAT JSON) {query}").iloc[0:1, 0]
    database.close()
    assert plan["Plan"]["Total Cost"] < 100_000  # the default of jit_above_cost
