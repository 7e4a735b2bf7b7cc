"""Running the float model on samples: what it gives, what is inside, and what a change does."""
