"""The pass contract, and the passes that need no solver."""
