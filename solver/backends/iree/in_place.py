"""Quantizing StableHLO by its declared statistics, which needs no IREE."""

from quantsat.solver.backend import Lowering
from quantsat.solver.backends.iree.inlining import inline_calls
from quantsat.solver.backends.iree.legality import IreeRules
from quantsat.solver.backends.iree.lower import lower
from quantsat.solver.backends.iree.prepare import prepare


class _Lowering(IreeRules):
    inline = staticmethod(inline_calls)
    prepare = staticmethod(prepare)
    lower = staticmethod(lower)


LOWERING: Lowering = _Lowering()
