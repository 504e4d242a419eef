"""Evaluations as users get them, able to draw themselves."""

from typing import TYPE_CHECKING, Any

from posteriori.data.training import TrainingData
from posteriori.estimators.classifier import Classifier
from posteriori.inspection.evaluation import evaluation
from posteriori.inspection.evaluation.running import cross_validated, outcomes_of
from posteriori.runtime.errors import ParameterError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Evaluation(evaluation.Evaluation):
    __doc__ = evaluation.Evaluation.__doc__

    def plot(self, kind: str | None = None, **style: Any) -> "Figure":
        """Draw ``"confusion"``, ``"calibration"`` or ``"roc"``; by default all three."""
        from posteriori.inspection.plots import plot_evaluation

        return plot_evaluation(self, kind, **style)


def evaluate(model: Classifier, X: Any, y: Any = None, sample_weight: Any = None) -> Evaluation:
    """Measure a fitted model on labelled rows. ``y`` defaults to the column that the model was fitted on."""
    fitted = _checked(model).fitted_model_
    outcomes = outcomes_of(fitted, fitted.open_labelled(X, y, sample_weight))
    return Evaluation(fitted.classes, outcomes, "scored by the fitted model")


def _checked(model: Any) -> Classifier:
    if not isinstance(model, Classifier):
        raise ParameterError(f"Expected one of posteriori's models, not {type(model).__name__}.")
    return model


def cross_validate(
    model: Classifier,
    X: Any,
    y: Any = None,
    folds: Any = 10,
    *,
    sample_weight: Any = None,
    random_state: int = 0,
) -> Evaluation:
    """Measure a model's settings by scoring each row with a fit that never saw it. The model is not changed.

    A model that fits in one pass reads the data twice in all. Anything tuned is tuned inside each fold.

    Parameters
    ----------
    folds : int, a fold for each row, (train, test) pairs or a scikit-learn splitter, default 10
        A number gives shuffled, stratified folds.
    """
    recipe = _checked(model)._recipe()
    classes, outcomes, count = cross_validated(
        recipe, TrainingData.of(X, y, sample_weight), folds, random_state
    )
    return Evaluation(classes, outcomes, f"{count}-fold cross-validation")
