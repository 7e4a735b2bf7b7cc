"""From picked kernels to plain ONNX."""
