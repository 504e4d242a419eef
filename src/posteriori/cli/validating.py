"""The commands that measure how good a model is."""

from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import posteriori as po
from posteriori.cli.console import print_json, print_text, say
from posteriori.cli.modelling import MODEL_NAMES, ModelFlags, import_estimators, load_estimator, model_flag
from posteriori.cli.options import Data, Formula, Json, ModelFile, Scheduler, Target, Weight
from posteriori.cli.outputs import check_picture_output, check_report_output
from posteriori.cli.reading import ReadingFlags, on_cluster, target_of
from posteriori.cli.waiting import progress

validation_flag = partial(Option, rich_help_panel="Validation")


@dataclass(frozen=True)
class ValidationFlags:
    """How to divide the rows, for cross-validation and for reports."""

    folds: Annotated[
        int | None, validation_flag(metavar="N", help="The number of folds. By default 10, or 5 in a report.")
    ] = None
    time: Annotated[
        str | None,
        validation_flag(metavar="COL", help="Train on the past by this column, and test what follows."),
    ] = None
    groups: Annotated[
        str | None,
        validation_flag(
            "--group", metavar="COL", help="Keep each group in one fold. The column is no predictor."
        ),
    ] = None
    repeats: Annotated[
        int | None, validation_flag(metavar="N", help="Repeat with other random folds, and average.")
    ] = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def evaluate(
    *,
    model: ModelFile,
    data: Data,
    target: Target = None,
    weight: Weight = None,
    positive: Annotated[
        str | None, Option(metavar="CLASS", help="The class to measure ranking for. By default, the model's.")
    ] = None,
    cutoffs: Annotated[bool, Option("--cutoffs", help="Also print what other thresholds would do.")] = False,
    scheduler: Scheduler = None,
    json: Json = False,
    reading: ReadingFlags,
) -> None:
    """Measure a saved model on rows whose classes are known.

    \b
    Example:
      posteriori evaluate loans.bayes last-month.csv
    """
    estimator = load_estimator(model)
    with (
        reading.open(data, estimator.fitted_model_) as files,
        on_cluster(files, scheduler) as source,
        progress("Evaluating"),
    ):
        result = po.evaluate(estimator, source, target, weight, positive=positive)
    if json:
        print_json(result.to_dict())
        return
    table = f"\n\n{result.cutoffs().to_string(index=False, float_format='{:.4f}'.format)}" if cutoffs else ""
    print_text(f"{result}{table}")


def cv(
    *,
    data: Data,
    target: Target = None,
    formula: Formula = None,
    weight: Weight = None,
    model: Annotated[
        list[str] | None,
        model_flag(
            metavar="NAME", help=f"Repeat it to compare; by default, auto and naive. Choose {MODEL_NAMES}"
        ),
    ] = None,
    modelling: ModelFlags,
    validation: ValidationFlags,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Also draw the models' ROC curves.")] = None,
    scheduler: Scheduler = None,
    json: Json = False,
    reading: ReadingFlags,
) -> None:
    """Compare models by cross-validation.

    They share the folds, and each is set against the first, with a 95% interval for the difference.

    \b
    Examples:
      posteriori cv loans.csv --target default --model auto --model naive --model lda
      posteriori cv loans.csv --target default --time issued --plot roc.png
    """
    import_estimators()
    from posteriori.inspection.evaluation.comparison import comparison_text

    if plot is not None:
        check_picture_output(plot, data)
    with reading.open(data) as files:
        estimators = {name: modelling.estimator(name, files.names) for name in model or ["auto", "naive"]}
        labels = target_of(target, formula, files)
        with on_cluster(files, scheduler) as source, progress("Cross-validating"):
            comparison = po.compare(estimators, source, labels, sample_weight=weight, **validation.given())
    if plot is not None:
        _draw(comparison, plot)
    if json:
        print_json(comparison.to_list())
        return
    say(comparison[comparison.baseline].trial.caption)
    print_text(comparison_text(comparison))


def _draw(comparison: "po.Comparison", path: Path) -> None:
    from posteriori.runtime.atomic import replacing

    with progress("Drawing"), replacing(path) as scratch:
        comparison.plot().savefig(scratch, format=path.suffix[1:].lower(), dpi=150)
    say(f"Wrote {path}.")


def report(
    *,
    model: ModelFile,
    data: Annotated[
        list[str] | None, Argument(metavar="[DATA]...", help="Labelled rows to measure and draw.")
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE.html", help="Where to write the page.")
    ] = Path("report.html"),
    target: Target = None,
    held_out: Annotated[
        bool,
        Option(
            "--held-out", help="The model never saw these rows, so score it on them. Else, cross-validate."
        ),
    ] = False,
    validation: ValidationFlags,
    scheduler: Scheduler = None,
    reading: ReadingFlags,
) -> None:
    """Write a page about a model, to send on.

    It is one HTML file that works offline. Given DATA, it also shows the quality and the worst mistakes.

    \b
    Example:
      posteriori report loans.bayes loans.csv -o loans.html
    """
    estimator = load_estimator(model)
    check_report_output(output, [model, *(data or ())])
    with ExitStack() as opened:
        source = None
        if data:
            files = opened.enter_context(reading.open(data, estimator.fitted_model_))
            source = opened.enter_context(on_cluster(files, scheduler))
        with progress("Writing the report"):
            estimator.report(output, source, y=target, held_out=held_out, **validation.given())
    say(f"Wrote {output}.")
