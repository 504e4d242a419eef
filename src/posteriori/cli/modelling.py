"""The flags that describe a model, and making or opening the model that a command is given."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from posteriori.cli import specs
from posteriori.cli.waiting import import_library, progress
from posteriori.runtime.errors import ModelFileError, ParameterError

if TYPE_CHECKING:
    from posteriori.engine.fitted import FittedModel
    from posteriori.estimators.model import Model
    from posteriori.families import Family

MODEL_NAMES = (
    "auto, naive, scorecard, lda, qda, orange, or naive Bayes with one family: robust, kernel, histogram, "
    "loess, poisson, distribution, multinomial, bernoulli, complement, categorical, mestimate, text. "
    "Settings go in brackets: 'robust(method=mad)'."
)

model_flag = partial(Option, rich_help_panel="The model")


@dataclass(frozen=True)
class ModelFlags:
    """The estimators' parameters that have flags of their own."""

    column: Annotated[
        list[str] | None,
        model_flag(metavar="NAME=FAMILY", help="As in zip=categorical or note='text(ngrams=2)'."),
    ] = None
    drop: Annotated[list[str] | None, model_flag(metavar="COL", help="Leave this column out.")] = None
    priors: Annotated[
        str | None,
        model_flag(metavar="PRIORS", help="uniform, laplace, or probabilities such as yes=0.3,no=0.7."),
    ] = None
    positive: Annotated[
        str | None, model_flag(metavar="CLASS", help="The class of interest. By default, the second of two.")
    ] = None
    threshold: Annotated[
        str | None,
        model_flag(
            metavar="P", help="Predict the positive class from P on. f1, balanced or accuracy tunes it."
        ),
    ] = None
    cost: Annotated[
        list[str] | None,
        model_flag(
            metavar="TRUE:PREDICTED=COST",
            help="What a mistake costs, as in bad:good=5. Others cost 1, and the cheapest class is predicted.",
        ),
    ] = None
    min_probability: Annotated[
        float | None, model_flag(metavar="P", help="A floor under every class's probability.")
    ] = None
    max_evidence: Annotated[
        float | None, model_flag(metavar="X", help="A cap on one column's evidence, in log odds.")
    ] = None

    def estimator(self, model: str, names: Sequence[str]) -> "Model":
        """The estimator that ``--model`` and these flags describe, for a table with these column names."""
        columns: dict[str | tuple[str, ...], Family | str] = {}
        columns |= (_column_and_family(text, names) for text in self.column or ())
        columns |= dict.fromkeys(self.drop or (), "drop")
        parameters: dict[str, Any] = {
            "columns": columns or None,
            "priors": _priors(self.priors),
            "positive": self.positive,
            "threshold": _number_or_word(self.threshold),
            "costs": dict(map(_mistake_and_cost, self.cost)) if self.cost else None,
            "min_probability": self.min_probability,
            "max_evidence": self.max_evidence,
        }
        given = {name: value for name, value in parameters.items() if value is not None}
        return specs.estimator(model, given)


def _priors(text: str | None) -> str | list[float] | dict[str, float] | None:
    """``uniform``, ``laplace``, ``0.3,0.7`` or ``yes=0.3,no=0.7``."""
    if text is None or text in ("uniform", "laplace"):
        return text
    items = [item.rpartition("=") for item in text.split(",")]
    labels = [label.strip() for label, _, _ in items]
    try:
        probabilities = [float(number) for _, _, number in items]
    except ValueError:
        raise ParameterError(
            f"--priors must be uniform, laplace, or like a=0.3,b=0.7, not {text!r}."
        ) from None
    return dict(zip(labels, probabilities, strict=True)) if all(labels) else probabilities


def _mistake_and_cost(text: str) -> tuple[tuple[str, str], float]:
    """``bad:good=5``, or ``bad,good=5``."""
    pair, _, number = text.rpartition("=")
    try:
        true, predicted = pair.split(":" if pair.count(":") == 1 else ",")
        return (true.strip(), predicted.strip()), float(number)
    except ValueError:
        raise ParameterError(f"--cost must be TRUE:PREDICTED=COST, as in bad:good=5, not {text!r}.") from None


def _number_or_word(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _column_and_family(text: str, names: Sequence[str]) -> "tuple[str | tuple[str, ...], Family | str]":
    """The last ``=`` outside the family's brackets ends the name, which may list several columns."""
    equals_signs = (position for position, character in enumerate(text) if character == "=")
    outside = [
        position for position in equals_signs if text.count("(", position) == text.count(")", position)
    ]
    name_end = max(outside, default=-1)
    if name_end < 1:
        raise ParameterError(f"--column must be NAME=FAMILY, as in zip=categorical, not {text!r}.")
    name, family_text = text[:name_end], text[name_end + 1 :]
    family = "drop" if family_text == "drop" else specs.family(family_text)
    if "," in name and name not in names:
        return tuple(part.strip() for part in name.split(",")), family
    return name, family


def import_estimators() -> None:
    """The first step of a command that learns. It brings in scikit-learn."""
    import_library("posteriori.estimators.loading")


def load_estimator(path: Path) -> "Model":
    """A saved model that can go on learning."""
    import_estimators()
    from posteriori.estimators.loading import load

    with _loading(path):
        return load(path)


def read_model(path: Path) -> "FittedModel":
    """A saved model to apply or look at. It starts much sooner than an estimator, without scikit-learn."""
    import_library("posteriori.export.model_file.archive")
    from posteriori.export.model_file import archive

    with _loading(path):
        return archive.read(path).model


@contextmanager
def _loading(path: Path) -> Iterator[None]:
    from posteriori.data.files import SUFFIXES

    try:
        with progress(f"Loading {path}"):
            yield
    except ModelFileError as error:
        if path.suffix.lower() not in SUFFIXES:
            raise
        raise ModelFileError(f"{error} If you gave a model too, name it before the data.") from None
