"""Generated inputs of any size and shape, from fixed seeds."""
