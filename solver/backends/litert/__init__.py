"""The back end for LiteRT, which runs `.tflite` models."""
