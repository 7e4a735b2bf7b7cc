"""Failures of the service itself, as opposed to faults in what it was given."""

from quantsat.ir.errors import QuantsatError


class ServiceError(QuantsatError):
    """The service could not be reached, or would not or could not do the work."""

    def __init__(self, message: str, status: int = 500) -> None:
        super().__init__(message)
        self.args = (message, status)
        self.status = status
