"""Which tensors of a model need a range, and where each gets it from."""

from collections.abc import Container, Mapping

from quantsat.ir.core import Module, Value
from quantsat.ir.interfaces import clamp_bounds
from quantsat.ir.tensors import known_value
from quantsat.solver.graph.kernels import rule_out
from quantsat.solver.graph.model import ConstraintGraph, Site
from quantsat.solver.graph.propagate import add_wide_ranges, needs_range, propagate
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.ranges import UNBOUNDED, Range
from quantsat.solver.targets import Format, Kernel, Target


def is_calibrated(format: Format | None) -> bool:
    """Whether this is a format for activations whose scale is fixed beforehand, from a range."""
    return format is not None and format.scale_from == "range" and not format.weights


def calibrated_bits(target: Target) -> int:
    """Those of the coarsest such format that a kernel gives its input."""
    inputs = (kernel.operand(0) for rule in target.rule_for.values() for kernel in rule.kernels)
    formats = filter(None, map(target.formats.get, inputs))
    return min((format.bits for format in formats if is_calibrated(format)), default=8)


def range_sources(graph: ConstraintGraph, model: FloatModel) -> dict[Value, Value]:
    """Each computed tensor that needs a range, and the tensor to watch for it.

    A cluster's range needs that of each member, even of one that no kernel takes any more.
    """
    needing = [
        anchor
        for site in graph.sites
        for anchor in site.anchors
        if any(needs_range(graph, anchor, kernel) for kernel in site.kernels)
    ]
    clusters = dict.fromkeys(anchor.cluster for anchor in needing)
    values = [anchor.value for anchor in needing] + [v for each in clusters for v in each.values]
    return {value: _range_source(value, model) for value in values if value in model.shapes}


def _range_source(value: Value, model: FloatModel) -> Value:
    """What only a Relu or Clip reads needs no more range than that lets through."""
    if len(value.users) != 1:
        return value
    (user,) = value.users
    is_clamp = clamp_bounds(user, model.program.module) is not None
    return user.result if is_clamp and user.result in model.shapes else value


def hard_bounds(value: Value, module: Module) -> Range:
    """The bounds of the Relu or Clip that computes a value. Rounding within them can replace it."""
    bounds = value.producer and clamp_bounds(value.producer, module)
    return Range(*bounds) if bounds else UNBOUNDED


def apply_ranges(
    graph: ConstraintGraph,
    module: Module,
    ranges: Mapping[Value, Range],
    wide_ranges: Mapping[Value, Range],
    reached: Container[Value],
) -> None:
    """Give clusters their ranges, and rule out the kernels that need what the samples lack."""
    propagate(graph, {**ranges, **_constant_ranges(graph, module)}, fallbacks={})
    add_wide_ranges(graph, wide_ranges)

    def unreached(site: Site, kernel: Kernel) -> str | None:
        for anchor, format in graph.formats(site, kernel).items():
            if (format.scale_from == "runtime" or format.smoothed) and anchor.value not in reached:
                return "no sample reaches it"
        return None

    rule_out(graph, unreached)


def _constant_ranges(graph: ConstraintGraph, module: Module) -> dict[Value, Range]:
    """The ranges of the constants that some kernel would store as it does activations."""
    return {
        anchor.value: Range(float(array.min(initial=0)), float(array.max(initial=0)))
        for site in graph.sites
        for anchor in site.operands
        if any(is_calibrated(graph.format(anchor, kernel)) for kernel in site.kernels)
        and (array := known_value(anchor.value, module)) is not None
    }
