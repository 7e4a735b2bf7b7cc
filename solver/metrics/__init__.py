"""How far a model's outputs are from the float model's."""
