"""Quantization: from a float program and demands to a typed program."""
