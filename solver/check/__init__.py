"""Holding a quantized model, whichever quantizer made it, against a target's rules."""
