"""What ops mean, read once for the verifier, the interpreter and the passes."""
