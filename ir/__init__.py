"""The intermediate representation, its formats and the passes that need no solver."""
