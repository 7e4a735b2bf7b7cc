"""Giving values quantized types, with casts between them."""

from quantsat.ir.core import Module
from quantsat.ir.naming import name_values
from quantsat.ir.types import QuantizedType, element_type
from quantsat.solver.calibrate.declared import DeclaredRanges
from quantsat.solver.encode.types import Types
from quantsat.solver.graph.model import ConstraintGraph
from quantsat.solver.infer.choice import choose, dot_of
from quantsat.solver.infer.graph import kept_float, typed_graph
from quantsat.solver.infer.report import InferOptions, InferReport
from quantsat.solver.read.hints import HINTS
from quantsat.solver.read.resources import drop_unused_resources, named_resources
from quantsat.solver.rewrite import finish
from quantsat.solver.rewrite.casts import CASTS, QCAST, apply_types, retypings
from quantsat.solver.solve.patterns import Patterns
from quantsat.solver.targets import Target


def give_types(module: Module, target: Target, options: InferOptions) -> InferReport:
    name_values(module)
    if _is_quantized(module):
        note = "The program is already quantized, so its types stay and no demand applies."
        report = InferReport(target=target.name, notes=[note])
        report.dot = dot_of(ConstraintGraph(target)) if options.dot else None
        types: Types = {}
    else:
        patterns = Patterns(module, options, kept_float)
        declared = DeclaredRanges(module, options.statistics)
        graph = typed_graph(module, target, declared, patterns.pinned_float, options.max_rounds)
        _, types, report = choose(module, graph, declared, patterns, options)
    # Nothing has been edited so far, so input that is refused leaves the module as it was.
    report.changed = _rewrite(module, types, options)
    return report


def _is_quantized(module: Module) -> bool:
    """Whether the statistics have been used, so that a new solve would spend budgets twice."""
    if not any(op.name in CASTS for op in module.walk()):
        return False
    hints = [op.result for op in module.walk() if op.name in HINTS]
    return not hints or any(
        isinstance(element_type(hint.type), QuantizedType)
        or any(user.name == QCAST for user in hint.users)
        for hint in hints
    )


def _rewrite(module: Module, types: Types, options: InferOptions) -> bool:
    resources = named_resources(module)
    changed = apply_types(retypings(types))
    if options.remove_statistics:
        changed |= bool(finish.remove_hints(module))
    if options.fold_constants:
        changed |= bool(finish.fold_constants(module))
    drop_unused_resources(module, resources)
    return changed
