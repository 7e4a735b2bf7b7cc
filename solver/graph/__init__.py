"""The constraint analysis graph: which formats each tensor may take, and what ties them."""
