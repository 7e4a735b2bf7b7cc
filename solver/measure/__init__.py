"""Running a model on samples, and comparing its outputs with the float model's."""
