"""From the user's ONNX file to a simplified float module, in which each weight is a constant."""
