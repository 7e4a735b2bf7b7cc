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
from quantsat.solver.targets import Format, Kernel


def is_calibrated(format: Format | None) -> bool:
    """Whether this is a format for activations whose scale is fixed beforehand, from a range."""
    return format is not None and format.scale_from == "range" and not format.weights


def range_sources(graph: ConstraintGraph, model: FloatModel) -> dict[Value, Value]:
    """Each computed tensor that needs a range, and the tensor to watch for it."""
    return {
        anchor.value: _range_source(anchor.value, model)
        for site in graph.sites
        for anchor in site.anchors
        if anchor.value in model.shapes
        and any(needs_range(graph, anchor, kernel) for kernel in site.kernels)
    }


def _range_source(value: Value, model: FloatModel) -> Value:
    """What only a Relu or Clip reads needs no more range than that lets through."""
    user, *others = value.users
    is_clamp = clamp_bounds(user, model.program.module) is not None
    return user.result if is_clamp and not others and user.result in model.shapes else value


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
