"""What ``model.json`` says: the estimator, its parameters, its summaries and its estimate."""

from typing import Any, NamedTuple

from posteriori.engine.estimate import Estimate
from posteriori.engine.fitted import FittedModel
from posteriori.export.model_file import version_1
from posteriori.export.model_file.codec import Decoder, Encoder, Json
from posteriori.export.model_file.own_families import StandIn
from posteriori.export.model_file.soundness import check_estimate, check_model
from posteriori.runtime.errors import DataError, ParameterError

FORMAT = "posteriori model"
VERSION = 2


class SavedModel(NamedTuple):
    """All that a file holds. The first two are needed only to make an estimator that goes on learning."""

    estimator: str  # its public name
    parameters: dict[str, Any]
    model: FittedModel


def describe(saved: SavedModel, encoder: Encoder) -> dict[str, Json]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "estimator": saved.estimator,
        "parameters": encoder.encode(saved.parameters),
        "model": encoder.encode(saved.model),
        "estimate": encoder.encode(_estimate_if_possible(saved.model)),
    }


def restore(manifest: dict[str, Json], decoder: Decoder) -> SavedModel:
    """The inverse of ``describe``, for a manifest of any version."""
    is_version_1 = manifest["version"] == 1
    if is_version_1:
        manifest = version_1.migrate(manifest)
    parameters = decoder.decode(manifest["parameters"])
    model = decoder.decode(manifest["model"])
    estimate = decoder.decode(manifest["estimate"])
    if not (isinstance(model, FittedModel) and isinstance(estimate, Estimate | None)):
        raise ValueError("it holds no model")
    check_model(model)
    if estimate is not None:
        _equip_stand_ins(model, estimate.evidence)
    else:
        _equip_stand_ins(model, decoder.decode(manifest.get("own_evidence", [])))
        model = version_1.with_current_categories(model) if is_version_1 else model
        estimate = _estimate_if_possible(model)
    if estimate is not None:
        check_estimate(estimate, model)
        model = model.with_estimate(estimate)
    if model.tuned_threshold is None:
        model = model.with_scores()
    return SavedModel(manifest["estimator"], parameters, model)


def _estimate_if_possible(model: FittedModel) -> Estimate | None:
    """A model that is still learning may have too few rows to predict, yet it can be saved."""
    try:
        return model.estimate
    except (DataError, ParameterError):
        return None


def _equip_stand_ins(model: FittedModel, evidence_by_block: Any) -> None:
    for (block, summary), evidence in zip(model.statistics.by_block(), evidence_by_block, strict=False):
        if isinstance(block.family, StandIn):
            block.family.saved_evidence = evidence
            block.family.saved_summary = summary
