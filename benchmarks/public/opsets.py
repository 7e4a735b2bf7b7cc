"""Raises a model's opset, as the peers write ops that an old one lacks."""

from pathlib import Path

import onnx
from onnx.version_converter import convert_version

PER_CHANNEL, INT4 = 13, 21


def load_at_least(path: Path, opset: int) -> onnx.ModelProto:
    model = onnx.load(path)
    current = max(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))
    return model if current >= opset else convert_version(model, opset)
