"""LiteRT's `.tflite` to and from the IR. It needs the extra `litert`.

Each subgraph is a `func.func`, in order. An operator is an op `tfl.<name>`, with its options as
attributes, located at the name of its first result. `ir/dialects/tfl.py` has the other ops.
"""

from quantsat.ir.formats.tflite.reader import read
from quantsat.ir.formats.tflite.writer import serialize, write

__all__ = ["read", "serialize", "write"]
