"""Scorecard against optbinning's default scorecard, for speed and for accuracy.

The tables are read from the folder that POSTERIORI_REFERENCE_DATA names.
"""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import optbinning
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split
from timing import Case, Race, main

import posteriori as po

TABLES = ("give_me_credit", "heloc", "adult", "bank_marketing")


def split(name: str) -> list[Any]:
    folder = Path(os.environ["POSTERIORI_REFERENCE_DATA"], "corpus", "large", "tables")
    table = pd.read_parquet(folder / f"{name}.parquet")
    labels = np.unique(table.pop("target"), return_inverse=True)[1]
    return train_test_split(table, labels, test_size=0.25, random_state=0, stratify=labels)


def their_card(table: pd.DataFrame, labels: np.ndarray) -> Any:
    categories = list(table.columns.difference(table.select_dtypes("number").columns))
    binning = optbinning.BinningProcess(list(table), categorical_variables=categories)
    return optbinning.Scorecard(binning, LogisticRegression()).fit(table, labels)


def with_objects(table: pd.DataFrame) -> pd.DataFrame:
    """Strings as optbinning takes them."""
    return table.astype(
        dict.fromkeys(table.columns.difference(table.select_dtypes("number").columns), object)
    )


def fit(name: str) -> Race:
    train, test, train_labels, test_labels = split(name)

    def check(ours: Any, theirs: Any) -> None:
        for side, proba in (
            ("ours", ours.predict_proba(test)),
            ("theirs", theirs.predict_proba(with_objects(test))),
        ):
            auc, loss = roc_auc_score(test_labels, proba[:, 1]), log_loss(test_labels, proba)
            print(f"  {name}, {side}: AUC {auc:.4f}, log loss {loss:.4f}")
            assert auc > 0.7

    peers = {"optbinning": partial(their_card, with_objects(train), train_labels)}
    return Race(lambda: po.Scorecard().fit(train, train_labels), peers, check, runs=3)


def predict(name: str) -> Race:
    train, test, train_labels, _ = split(name)
    ours, theirs = po.Scorecard().fit(train, train_labels), their_card(with_objects(train), train_labels)

    def check(left: np.ndarray, right: np.ndarray) -> None:
        assert np.corrcoef(left[:, 1], right[:, 1])[0, 1] > 0.8

    peers = {"optbinning": partial(theirs.predict_proba, with_objects(test))}
    return Race(partial(ours.predict_proba, test), peers, check)


def cases() -> Iterator[Case]:
    for name in TABLES if "POSTERIORI_REFERENCE_DATA" in os.environ else ():
        yield Case(f"Scorecard, {name}: fit", partial(fit, name), 5, large=False)
        yield Case(f"Scorecard, {name}: predict_proba", partial(predict, name), 1, large=False)


if __name__ == "__main__":
    main("scorecard", cases())
