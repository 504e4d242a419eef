"""How often the 95% intervals of an evaluation hold the true value, by simulation.

python benchmarks/intervals.py [RUNS]
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

import posteriori as po

MEASURES = ("auc", "average_precision", "ks", "accuracy", "recall", "log_loss", "brier", "calibration_error")
POPULATION = 1_000_000  # rows on which a fixed model's true measures are found
NEW_ROWS = 50_000  # the same, for the model of each run


@dataclass(frozen=True)
class Population:
    """Three normal columns, whose means differ between the classes."""

    class_shares: tuple[float, ...]
    rows_per_customer: int = 1

    def draw(self, rows: int, random: np.random.Generator) -> pd.DataFrame:
        customer = np.arange(rows) // self.rows_per_customer
        labels = random.choice(len(self.class_shares), customer[-1] + 1, p=self.class_shares)[customer]
        # A customer's rows share the label and half of the noise. All columns share some, which naive Bayes ignores.
        noise = (random.normal(size=(rows, 3))[customer] + random.normal(size=(rows, 3))) / np.sqrt(2)
        values = noise + 0.5 * noise[:, :1] + np.outer(labels, [1.2, 0.9, 0.6])
        return pd.DataFrame(values, columns=["a", "b", "c"]).assign(y=labels, customer=customer)


def fitted(table: pd.DataFrame) -> po.NaiveBayes:
    return po.NaiveBayes().fit(table, "y ~ a + b + c")


def covers(result: po.Evaluation, truth: po.Evaluation) -> list[float]:
    hits = []
    for measure in MEASURES:
        low, high = result.interval(measure)
        hits.append(np.nan if np.isnan(low) else low <= getattr(truth, measure) <= high)
    return hits


Run = Callable[[], list[float]]


def held_out(population: Population, rows: int, random: np.random.Generator) -> Run:
    model = fitted(population.draw(5000, random))
    truth = po.evaluate(model, population.draw(POPULATION, random))
    return lambda: covers(po.evaluate(model, population.draw(rows, random)), truth)


def cross_validated(population: Population, rows: int, random: np.random.Generator, **options: object) -> Run:
    """The truth is how the model of all the rows does on new ones."""
    new = Population(population.class_shares).draw(NEW_ROWS, random)

    def run() -> list[float]:
        table = population.draw(rows, random)
        result = po.cross_validate(po.NaiveBayes(), table, "y ~ a + b + c", **options)
        return covers(result, po.evaluate(fitted(table), new))

    return run


def compared(population: Population, rows: int, random: np.random.Generator) -> Run:
    """The truth is the difference between the two models of all the rows, on new ones."""
    new = population.draw(NEW_ROWS, random)
    models = {"naive": po.NaiveBayes(), "lda": po.LinearDiscriminantAnalysis()}

    def run() -> list[float]:
        table = population.draw(rows, random)
        comparison = po.compare(models, table, "y ~ a + b + c")
        naive, lda = (po.evaluate(model.fit(table, "y ~ a + b + c"), new) for model in models.values())
        hits = []
        for measure in MEASURES[:-1]:  # a comparison gives no interval for calibration
            _, low, high = comparison.difference("lda", "naive", measure)
            hits.append(low <= getattr(lda, measure) - getattr(naive, measure) <= high)
        return [*hits, np.nan]

    return run


def main(runs: int) -> None:
    random = np.random.default_rng(0)
    common, rare = Population((0.7, 0.3)), Population((0.98, 0.02))
    customers = Population((0.7, 0.3), rows_per_customer=5)
    cases = {
        "100 held-out rows": held_out(common, 100, random),
        "1,000 held-out rows": held_out(common, 1000, random),
        "5,000 held-out rows, a class of 2%": held_out(rare, 5000, random),
        "600 held-out rows, three classes": held_out(Population((0.5, 0.3, 0.2)), 600, random),
        "1,000 rows, 10 folds": cross_validated(common, 1000, random),
        "200 customers of 5 rows, by group": cross_validated(customers, 1000, random, groups="customer"),
        "LDA less naive Bayes, 1,000 rows": compared(common, 1000, random),
    }
    print("| Case | " + " | ".join(MEASURES) + " |")
    print("|---" * (1 + len(MEASURES)) + "|")
    for name, run in cases.items():
        coverage = pd.DataFrame([run() for _ in range(runs)], dtype=float).mean()
        cells = ["" if np.isnan(share) else f"{share:.0%}" for share in coverage]
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)
