"""Measuring models: on labelled rows, by cross-validation, and against each other."""

from collections.abc import Mapping
from time import perf_counter
from typing import Any

from posteriori.data.dataset import Dataset
from posteriori.data.training import TrainingData
from posteriori.engine.decisions import Costs
from posteriori.engine.recipe import Recipe
from posteriori.estimators.classifier import Classifier
from posteriori.inspection.evaluation.comparison import Comparison
from posteriori.inspection.evaluation.evaluation import Evaluation
from posteriori.inspection.evaluation.focus import Focus
from posteriori.inspection.evaluation.foreign import ForeignClassifier
from posteriori.inspection.evaluation.running import cross_validated, divided, evaluated, validated_on
from posteriori.inspection.evaluation.splitting.scheme import Scheme
from posteriori.runtime.errors import ParameterError


def evaluate(
    model: Classifier,
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    positive: Any = None,
    costs: Costs | None = None,
) -> Evaluation:
    """Measure a fitted model on labelled rows, in one pass.

    Parameters
    ----------
    model : estimator
        Any of posteriori's models, fitted.
    X : table-like
        Rows that it did not learn from, in any form that ``fit`` takes.
    y : array-like of shape (n_rows,) or str, optional
        The labels, or the name of their column. By default, the column that the model was fitted on.
    sample_weight : array-like of shape (n_rows,) or str, optional
        Frequencies, or the name of their column.
    positive : label, optional
        The class that ranking and cut-offs are measured for. By default, the model's.
    costs : mapping, optional
        The cost of each ``(true, predicted)`` pair, for measuring only. By default, the model's.

    Returns
    -------
    Evaluation
        The measures, with their intervals and plots.

    Examples
    --------
    >>> import posteriori as po
    >>> pets = {"kg": [3, 4, 20, 30], "kind": ["cat", "cat", "dog", "dog"]}
    >>> model = po.NaiveBayes().fit(pets, "kind")
    >>> po.evaluate(model, {"kg": [3.5, 25, 4], "kind": ["cat", "dog", "dog"]}).recall
    0.5
    """
    if not isinstance(model, Classifier):
        raise ParameterError(f"Expected one of posteriori's models, not {type(model).__name__}.")
    fitted = model.fitted_model_
    return evaluated(fitted, fitted.open_labelled(X, y, sample_weight), Focus(positive, costs))


def cross_validate(
    model: Any,
    X: Any,
    y: Any = None,
    folds: Any = 10,
    *,
    sample_weight: Any = None,
    time: Any = None,
    groups: Any = None,
    repeats: int = 1,
    positive: Any = None,
    costs: Costs | None = None,
    random_state: int = 0,
) -> Evaluation:
    """Measure a model's settings by scoring each row with a fit that never saw it.

    A model that fits in one pass reads the data twice in all. Anything tuned is tuned inside each fold.

    Parameters
    ----------
    model : estimator
        Any of posteriori's models, or any scikit-learn classifier or pipeline. It is not changed.
    X : table-like
        The rows, in any form that ``fit`` takes.
    y : array-like of shape (n_rows,) or str, optional
        The labels, the name of their column, or a formula.
    folds : int, array-like of shape (n_rows,), (train, test) pairs or splitter, default=10
        The number of shuffled, stratified folds; or a fold for each row; or any splits of scikit-learn's kind.
    sample_weight : array-like of shape (n_rows,) or str, optional
        Frequencies, or the name of their column. Random folds divide a row of whole weight among them, as if
        it were written out so many times. A row of any other weight stays whole.
    time : str or array-like of shape (n_rows,), optional
        Dates or numbers, or their column. The rows are cut into ``folds + 1`` periods, and each but the first
        is tested by a model of all the earlier ones.
    groups : str or array-like of shape (n_rows,), optional
        Keep the rows of each group, such as a customer, in one fold. Such a column is no predictor.
    repeats : int, default=1
        Do it so many times with other random folds, and average.
    positive : label, optional
        The class that ranking and cut-offs are measured for. By default, the model's.
    costs : mapping, optional
        The cost of each ``(true, predicted)`` pair, for measuring only. By default, the model's.
    random_state : int, default=0
        Chooses the folds.

    Returns
    -------
    Evaluation
        The measures over all the tested rows, with their intervals, figures for each fold, and plots.

    See Also
    --------
    compare : Several models on the same folds.

    Examples
    --------
    >>> import posteriori as po
    >>> sales = {"month": [1, 1, 2, 2, 3, 3], "size": list("SLSLSL"), "paid": [1, 0, 1, 0, 1, 1]}
    >>> result = po.cross_validate(po.NaiveBayes(), sales, "paid ~ size", time="month")
    >>> result.per_fold[["start", "accuracy"]].to_numpy().tolist()
    [[2.0, 1.0], [3.0, 0.5]]
    """
    scheme = Scheme(folds, time, groups, repeats, random_state)
    training = TrainingData.of(X, y, sample_weight)
    return cross_validated(_learner(model, X), training, scheme, Focus(positive, costs)).evaluation


def compare(
    models: Mapping[str, Any],
    X: Any,
    y: Any = None,
    folds: Any = 10,
    *,
    sample_weight: Any = None,
    time: Any = None,
    groups: Any = None,
    repeats: int = 1,
    positive: Any = None,
    costs: Costs | None = None,
    random_state: int = 0,
) -> Comparison:
    """Cross-validate several models on the same folds, and find how sure their differences are.

    Parameters
    ----------
    models : mapping of str to estimator
        Posteriori's models, or any scikit-learn classifiers or pipelines. The first is the baseline.
    X : table-like
        The rows, in any form that ``fit`` takes. Other libraries' classifiers get pandas frames, arrays and
        texts as they are, and anything else as a pandas frame in memory.
    y : array-like of shape (n_rows,) or str, optional
        The labels, the name of their column, or a formula.
    folds : int, array-like of shape (n_rows,), (train, test) pairs or splitter, default=10
        As in ``cross_validate``.
    sample_weight : array-like of shape (n_rows,) or str, optional
        Frequencies, or the name of their column.
    time : str or array-like of shape (n_rows,), optional
        Train on the past and test on what follows.
    groups : str or array-like of shape (n_rows,), optional
        Keep the rows of each group in one fold.
    repeats : int, default=1
        Do it so many times with other random folds, and average.
    positive : label, optional
        The class that ranking is measured for. By default, that of the first model that names one.
    costs : mapping, optional
        The cost of each ``(true, predicted)`` pair, for measuring only. By default, the first that a model has.
    random_state : int, default=0
        Chooses the folds.

    Returns
    -------
    Comparison
        Each model's ``Evaluation`` by name, a ``table`` of them all, and their paired ``differences``.

    Examples
    --------
    >>> import posteriori as po
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> models = {"tree": DecisionTreeClassifier(random_state=0), "lda": po.LinearDiscriminantAnalysis()}
    >>> po.compare(models, *load_wine(return_X_y=True)).differences.loc[("lda", "auc"), "verdict"]
    'better'
    """
    if not isinstance(models, Mapping) or not models:
        raise ParameterError("models must map a name to each model, as in {'naive': NaiveBayes()}.")
    learners = {name: _learner(model, X) for name, model in models.items()}
    focus = Focus(positive, costs)
    for learner in learners.values():
        if isinstance(learner, Recipe):
            focus = focus.completed_by(learner.settings)

    evaluations, seconds = {}, {}
    scheme = Scheme(folds, time, groups, repeats, random_state)
    with divided(TrainingData.of(X, y, sample_weight), scheme, [*learners.values()]) as division:
        for name, learner in learners.items():
            start = perf_counter()
            evaluations[name] = validated_on(division, learner, focus).evaluation
            seconds[name] = perf_counter() - start
    return Comparison(evaluations, seconds)


def _learner(model: Any, X: Any) -> Recipe | ForeignClassifier:
    if isinstance(model, Classifier):
        return model._recipe()
    return ForeignClassifier.of(model, X.source if isinstance(X, Dataset) else X)
