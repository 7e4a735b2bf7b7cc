"""Running fragments of the float model, to see or change the tensors inside it."""
