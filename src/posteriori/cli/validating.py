"""The commands that measure how good a model is."""

import time
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import posteriori as po
from posteriori.cli.console import print_json, print_text, say
from posteriori.cli.modelling import MODEL_NAMES, ModelFlags, import_estimators, load_estimator, model_flag
from posteriori.cli.options import Data, Formula, Json, ModelFile, Scheduler, Target, Weight
from posteriori.cli.outputs import check_report_output
from posteriori.cli.reading import ReadingFlags, on_cluster, target_of
from posteriori.cli.waiting import progress


def evaluate(
    *,
    model: ModelFile,
    data: Data,
    target: Target = None,
    weight: Weight = None,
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
    with reading.open(data) as files, on_cluster(files, scheduler) as source, progress("Evaluating"):
        result = po.evaluate(estimator, source, target, weight)
    if json:
        print_json(result.to_dict())
    else:
        print_text(result)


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
    folds: Annotated[int, Option(metavar="N", help="The number of stratified folds.")] = 10,
    scheduler: Scheduler = None,
    json: Json = False,
    reading: ReadingFlags,
) -> None:
    """Compare models by cross-validation.

    \b
    Example:
      posteriori cv loans.csv --target default --model auto --model naive --model lda
    """
    import_estimators()
    import pandas as pd

    from posteriori.inspection.evaluation.evaluation import MEASURES

    results = []
    with reading.open(data) as files:
        estimators = {name: modelling.estimator(name, files.names) for name in model or ["auto", "naive"]}
        labels = target_of(target, formula, files)
        with on_cluster(files, scheduler) as source:
            for name, estimator in estimators.items():
                start = time.perf_counter()
                with progress(f"Cross-validating {name}"):
                    result = po.cross_validate(estimator, source, labels, folds, sample_weight=weight)
                seconds = time.perf_counter() - start
                results.append({"model": name, **result.to_dict(), "seconds": seconds})
    if json:
        print_json(results)
        return
    table = pd.DataFrame(results)[["model", *MEASURES, "seconds"]]
    formatters = {"seconds": "{:.2f}".format}
    say(f"{results[0]['rows']:,} rows, {results[0]['method']}")
    print_text(table.to_string(index=False, float_format="{:.4f}".format, formatters=formatters))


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
    with reading.open(data) if data else nullcontext() as files, progress("Writing the report"):
        estimator.report(output, files, y=target, held_out=held_out)
    say(f"Wrote {output}.")
