"""The back end for OpenVINO. It reads, calibrates and writes ONNX as ONNX Runtime's does."""
