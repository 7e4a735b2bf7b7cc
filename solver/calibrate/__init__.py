"""What is known of a program's tensors: declared in its IR, or observed on samples."""
