"""Translations between the IR and JSON, MLIR text and ONNX."""
