"""Why an op of a model cannot take a kernel that the target has for its kind."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Protocol

from quantsat.ir.core import Module, Operation, Value
from quantsat.ir.interfaces import Linear, Shape, as_linear, constant_shape, is_lookup
from quantsat.solver.graph.build import build_graph
from quantsat.solver.graph.kernels import (
    drop_unreachable_kernels,
    refuse_float_ops,
    rule_out,
    settle_kernels,
)
from quantsat.solver.graph.model import Anchor, ConstraintGraph, Site
from quantsat.solver.read.weights import Constants, Weight
from quantsat.solver.targets import Format, Kernel, Target

SAFE_BITS = 8
"""Where nothing can tell what fewer bits would do, a weight takes them only if it is asked to."""


@dataclass(frozen=True)
class Request:
    """One tensor of an op, in the format that a kernel gives it."""

    op: Operation
    kernel: Kernel
    anchor: Anchor
    format: Format
    input: Format | None
    """That of the op's first operand."""
    layer: Linear | None
    weight: Weight | None
    """If the format is one for weights."""


class Rules(Protocol):
    """What a back end can write, and its runtime can run."""

    def why_illegal(self, request: Request, shapes: Mapping[Value, Shape]) -> str | None: ...

    def can_store(self, weight: Weight, format: Format) -> bool: ...

    def why_lacking(self, format: Format) -> str | None:
        """Why no kernel takes the format in the release of the runtime that was asked for."""


@dataclass(frozen=True)
class Knowledge:
    """What samples, or declared statistics, show of a model's tensors."""

    constants: Constants
    shapes: Mapping[Value, Shape]
    """Of the tensors whose values are known."""
    unseen: Mapping[Value, str]
    """Those that depend on an input that is always zero, with its name."""


def legal_graph(module: Module, target: Target, rules: Rules, known: Knowledge) -> ConstraintGraph:
    graph = build_graph(module, target)

    def why_not(site: Site, kernel: Kernel) -> str | None:
        if site.op.regions:
            return "it holds a subgraph"
        input, layer = target.formats.get(kernel.operand(0)), as_linear(site.op)
        for anchor, format in graph.formats(site, kernel).items():
            weight = known.constants.weights.get(anchor.value) if format.weights else None
            request = Request(site.op, kernel, anchor, format, input, layer, weight)
            if reason := _why_illegal(request, rules, known):
                return reason
        return None

    rule_out(graph, why_not)
    if target.float_ops == "allowed":
        drop_unreachable_kernels(graph)
    if target.float_ops == "forbidden":
        refuse_float_ops(graph, module)  # Before the long steps, which could not change it.
    return graph


def offer_formats(
    graph: ConstraintGraph,
    module: Module,
    rules: Rules,
    constants: Constants,
    kept_float: Mapping[Operation, str],
    may_narrow: Callable[[Value, str], bool],
) -> None:
    """Narrow the kernels by the user's demands, and list the formats of each constant.

    `may_narrow` says whether a constant may have fewer than 8 bits, in a named kernel or format.
    """
    target = graph.target

    def why_not(site: Site, kernel: Kernel) -> str | None:
        for anchor, format in graph.formats(site, kernel).items():
            if reason := rules.why_lacking(format):
                return reason
            names = kernel.name, anchor.format_in(kernel)
            if format.bits < SAFE_BITS and not any(may_narrow(anchor.value, n) for n in names):
                return "nothing measures what fewer than 8 bits would do"
        return None

    def is_storable(value: Value, name: str, format: Format) -> bool:
        if (weight := constants.weights.get(value)) is None:
            return value in constants.vectors and format.encoding == "float"
        is_allowed = format.bits >= SAFE_BITS or may_narrow(value, name)
        return is_allowed and weight.fits(format) and rules.can_store(weight, format)

    def storable(value: Value) -> list[str]:
        formats = target.formats.items() if target.folds_constants else ()
        expanded = ((name, each) for name, each in formats if each.weights and not each.kernel_only)
        return [name for name, each in expanded if is_storable(value, name, each)]

    rule_out(graph, why_not)
    settle_kernels(graph, module, kept_float, storable)


def _why_illegal(request: Request, rules: Rules, known: Knowledge) -> str | None:
    if reason := known.constants.exact.get(request.anchor.value):
        return reason
    if request.format.weights:
        return _why_no_weights(request, rules) or rules.why_illegal(request, known.shapes)
    return rules.why_illegal(request, known.shapes) or _why_no_activation(request, known)


def _why_no_weights(request: Request, rules: Rules) -> str | None:
    weight, anchor, format = request.weight, request.anchor, request.format
    if weight is None:
        return "it has no constant weights of a size worth quantizing"
    layer = request.layer if anchor.index == 1 else None
    axis = layer.axis if layer else 0 if is_lookup(request.op) and anchor.index == 0 else None
    if axis is None or axis != weight.axis or (layer and not weight.layer):
        return "its weights are not laid out as the kernel reads them"
    if format.decoding != weight.is_decoding:
        return f"its weights are {'' if weight.is_decoding else 'not '}for a decoding step"
    if format.encoding == "float" or not (weight.fits(format) and rules.can_store(weight, format)):
        return f"its weights do not divide evenly into {anchor.format_in(request.kernel)}"
    if request.input and request.input.smoothed and weight.value.is_shared:
        return "shared weights cannot be smoothed for one user"
    return None


def _why_no_activation(request: Request, known: Knowledge) -> str | None:
    value, format, layer = request.anchor.value, request.format, request.layer
    if format.is_derived:
        has_vector = layer and constant_shape(value) == (layer.weight_shape[layer.axis],)
        return None if has_vector else "its bias is not a constant vector"
    if (shape := constant_shape(value)) is not None:
        if not all(shape):
            return "one of its tensors is empty"
        return "its first operand is a constant" if format.is_dynamic else None
    if format.scale_from == "runtime-blocks":
        return None  # An outlier coarsens only its own block, so no sample need vouch for it.
    # Nor for one row, as long as samples do verify the whole.
    is_verified = format.scale_from == "runtime-rows" and not format.smoothed and known.shapes
    if value not in known.shapes and not is_verified:
        return "no samples show the range of its tensors"
    if value in known.unseen and (format.smoothed or not format.is_dynamic):
        return f"the input '{known.unseen[value]}' is zero in every sample"
    return None
