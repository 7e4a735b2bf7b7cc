"""Writing what samples show into a program, as `quant.stats`."""

import numpy as np

from quantsat.ir.core import Operation, Value
from quantsat.ir.tensors import dense_attribute
from quantsat.solver.measure.running import Inspector
from quantsat.solver.progress import Progress, reporting
from quantsat.solver.read.program import Program
from quantsat.solver.read.values import is_float, values_read
from quantsat.solver.samples.feeds import Samples


def add_statistics(
    program: Program, inspector: Inspector, samples: Samples, progress: Progress
) -> None:
    """Give each float tensor that follows from the inputs its extremes, if they are finite."""
    reached = dict.fromkeys(program.entry.arguments)
    for op in program.entry:
        if any(value in reached for value in values_read(op)):
            reached |= dict.fromkeys(op.results)
    extremes = {value: (np.inf, -np.inf) for value in reached if is_float(value) and value.users}
    runs = inspector.watch(list(extremes), samples.batches(range(len(samples)), 1))
    for _, tensors in reporting(runs, len(samples), progress, "calibrate", 0.1, 1):
        for value, tensor in tensors.items():
            array, (low, high) = np.asarray(tensor, np.float32), extremes[value]
            extremes[value] = (
                np.minimum(low, array.min(initial=low)),
                np.maximum(high, array.max(initial=high)),
            )
    for value, bounds in extremes.items():
        if np.isfinite(bounds).all():
            _annotate(value, dense_attribute(np.array(bounds, np.float32)), program)


def _annotate(value: Value, statistics: str, program: Program) -> None:
    value.replace_uses(result := Value(value.type))
    hint = Operation("quant.stats", [value], [result], {"layerStats": statistics})
    if producer := value.producer:
        producer.insert_after(hint)
    else:
        program.entry.prepend(hint)
