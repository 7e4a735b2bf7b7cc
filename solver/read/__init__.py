"""What a back end reads a model into: a program, and the weights that are found in it."""
