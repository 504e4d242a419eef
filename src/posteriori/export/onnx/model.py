"""The whole ONNX model: an input for each column, the model's arithmetic, and the two outputs."""

import json
import os
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version

import numpy as np
from onnx import ModelProto, TensorProto, helper

from posteriori.engine.fitted import FittedModel
from posteriori.export.arithmetic.posterior import posterior
from posteriori.export.onnx.graph import IR_VERSION, OPERATOR_SETS
from posteriori.export.onnx.writer import OnnxWriter
from posteriori.runtime.atomic import replacing
from posteriori.runtime.errors import ParameterError
from posteriori.runtime.records import Array, Name

_LABEL, _PROBABILITIES = "label", "probabilities"
_ROWS = "rows"


def write_onnx(model: FittedModel, path: str | os.PathLike[str]) -> dict[str, str]:
    """Write the file, completely or not at all. Returns the type of each input: "double" or "string"."""
    exported = _as_onnx(model)
    with replacing(path) as scratch:
        scratch.write_bytes(exported.SerializeToString())
    types = {port.name: port.type.tensor_type.elem_type for port in exported.graph.input}
    return {name: TensorProto.DataType.Name(element_type).lower() for name, element_type in types.items()}


def _as_onnx(model: FittedModel) -> ModelProto:
    # A model of the prior alone still needs one column, to count the rows.
    columns = model.columns or model.schema.names[:1]
    _check_names(columns)
    writer = OnnxWriter(model, columns, other_names=(_LABEL, _PROBABILITIES))
    proba, choice = posterior(model, writer)

    labels = _labels_and_refusal(model.classes)
    label_type = helper.np_dtype_to_tensor_dtype(labels.dtype)
    declare = helper.make_tensor_value_info
    inputs = [declare(str(name), element_type, [_ROWS]) for name, element_type in writer.input_types.items()]
    outputs = [
        (declare(_LABEL, label_type, [_ROWS]), choice.tensor.positions_in(labels)),
        (declare(_PROBABILITIES, TensorProto.DOUBLE, [_ROWS, len(model.classes)]), proba.by_row),
    ]
    exported = helper.make_model(
        writer.graph.finished(model.name, inputs, outputs),
        ir_version=IR_VERSION,
        opset_imports=[helper.make_opsetid(*operator_set) for operator_set in OPERATOR_SETS.items()],
        producer_name="posteriori",
        producer_version=version("posteriori"),
    )
    helper.set_model_props(exported, {"classes": json.dumps(labels[:-1].tolist())})
    return exported


def _check_names(columns: Sequence[Name]) -> None:
    uses = Counter([*map(str, columns), _LABEL, _PROBABILITIES, ""])
    for name in columns:
        if uses[str(name)] > 1:
            raise ParameterError(
                f"Column {name!r} cannot be an input of an ONNX model, whose inputs need names that differ from each "
                f"other and from the outputs {_LABEL!r} and {_PROBABILITIES!r}. Rename it and fit again."
            )


def _labels_and_refusal(classes: Array) -> Array:
    """The labels in a type that ONNX has, followed by the one that a refused row gets."""
    labels = classes.tolist()
    types = set(map(type, labels))
    integers = np.iinfo(np.int64)
    if types == {bool}:
        return np.array([*labels, False])
    if types == {int} and integers.min <= min(labels) and max(labels) <= integers.max:
        return np.array([*labels, integers.min])
    if types == {float}:
        return np.array([*labels, np.nan])
    return np.array([*map(str, labels), ""], object)
