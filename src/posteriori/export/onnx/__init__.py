"""A fitted model as an ONNX file. ``docs/onnx.md`` describes it."""

from importlib.util import find_spec

if find_spec("onnx") is None:
    raise ModuleNotFoundError(
        "Writing ONNX needs one more package: pip install 'posteriori[onnx]'", name="onnx"
    )

from posteriori.export.onnx.model import write_onnx

__all__ = ["write_onnx"]
