"""The errors that users can cause. Only `quantsat.app` maps them to statuses and exit codes."""


class QuantsatError(Exception):
    """A failure with a message that is fit to show, and the place it concerns."""

    def __init__(self, message: str, location: str | None = None) -> None:
        super().__init__(message, location)
        self.message = message
        self.location = location

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message


class InputError(QuantsatError):
    """A program, model, sample or option is wrong."""


class LimitError(InputError):
    """An input is past a stated limit of size or nesting."""
