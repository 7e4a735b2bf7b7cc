"""Affine expressions, maps and sets, spelled as in MLIR."""

from quantsat.ir.affine.expressions import Expression, constant, dimension, symbol
from quantsat.ir.affine.maps import Constraint, conjoin, map_text, set_text
from quantsat.ir.affine.parser import parse_map
from quantsat.ir.affine.simplify import divide, recombine
from quantsat.ir.affine.substitution import substitute

__all__ = [
    "Constraint",
    "Expression",
    "conjoin",
    "constant",
    "dimension",
    "divide",
    "map_text",
    "parse_map",
    "recombine",
    "set_text",
    "substitute",
    "symbol",
]
