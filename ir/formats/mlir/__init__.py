"""The IR as MLIR text. docs/mlir.md says what is read and what is kept."""

from quantsat.ir.formats.mlir.reader import read
from quantsat.ir.formats.mlir.writer import write

__all__ = ["read", "write"]
