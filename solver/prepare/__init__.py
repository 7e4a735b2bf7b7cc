"""From the user's ONNX file to a simplified float module, with its layers and weights found."""
