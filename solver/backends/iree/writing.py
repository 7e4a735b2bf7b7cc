"""A module as the text that iree-compile takes."""

from quantsat.ir.core import CONSTANTS, Module
from quantsat.ir.tensors import constant_value, dense_attribute
from quantsat.solver.read.aliases import drop_aliases
from quantsat.solver.read.resources import drop_unused_resources


def finish(module: Module) -> Module:
    """Spell constants out, as not every StableHLO tool reads resources, and drop our own notes."""
    for op in module.walk():
        drop_aliases(op)
        is_resource = op.name in CONSTANTS and op.read("value", str).startswith("dense_resource")
        if is_resource and (array := constant_value(op, module)) is not None:
            op.set_attribute("value", dense_attribute(array, op.result.type))
    drop_unused_resources(module, set(module.resources))
    return module
