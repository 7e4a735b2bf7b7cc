"""ONNX models, in ONNX Runtime. `backend` is the way in."""
