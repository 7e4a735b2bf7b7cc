"""What the samples cannot speak for. Such tensors take only formats that hold whatever comes."""

from quantsat.ir.core import Value
from quantsat.ir.interfaces import Trait, has_trait
from quantsat.solver.read.program import Program
from quantsat.solver.read.values import values_read
from quantsat.solver.samples.feeds import Samples


def after_silent_inputs(program: Program, samples: Samples) -> dict[Value, str]:
    """Each value that depends on an input that is zero in every sample, with that input's name."""
    found = {program.inputs[name]: name for name in samples.silent_inputs}
    for op in program.entry if found else ():
        name = next((found[value] for value in values_read(op) if value in found), None)
        if name is not None and not has_trait(op, Trait.READS_SHAPE):
            found.update((result, name) for each in op.walk() for result in each.results)
    return found
