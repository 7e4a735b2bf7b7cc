"""Quantization by constraint solving, and compiler passes over one IR."""
