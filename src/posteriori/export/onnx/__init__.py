"""A fitted model as an ONNX file. ``docs/onnx.md`` describes it."""

from importlib.util import find_spec

from posteriori.runtime.errors import PosterioriError

if find_spec("onnx") is None:
    raise PosterioriError("Writing ONNX needs one more package. Run: pip install 'posteriori[onnx]'")

from posteriori.export.onnx.model import write_onnx

__all__ = ["write_onnx"]
