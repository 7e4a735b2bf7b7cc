"""The graph of IR that states its own ranges, with the kernels that quantized types can express."""

from collections.abc import Container, Iterator

from quantsat.ir.core import CALLS, CONSTANTS, RETURNS, Module, Operation, Value
from quantsat.ir.dialects.control_flow import BRANCHES
from quantsat.ir.dialects.shapes import shape_of
from quantsat.ir.types import FloatType, element_type
from quantsat.solver.calibrate.declared import EXPRESSED_TYPES, DeclaredRanges
from quantsat.solver.encode.grid import positive_numbers
from quantsat.solver.encode.types import SharedTypes, channels_of, scale_origins, site_types
from quantsat.solver.graph.build import build_graph
from quantsat.solver.graph.hints import HINTS, Origins
from quantsat.solver.graph.kernels import passing_kernel, settle_kernels
from quantsat.solver.graph.model import Anchor, ConstraintGraph, Site
from quantsat.solver.graph.propagate import propagate, rule_out, why_no_range
from quantsat.solver.targets import FLOAT_KERNEL, Format, Kernel, Rule, Target

_CONTROL_FLOW = CALLS | RETURNS | frozenset(BRANCHES)


def typed_graph(
    module: Module,
    target: Target,
    declared: DeclaredRanges,
    pinned_float: Container[Operation],
    max_rounds: int,
) -> ConstraintGraph:
    graph = build_graph(module, _with_rule_for_hints(target))
    propagate(graph, declared.ranges, max_rounds, declared.loans)
    declared.add_channel_ranges(graph)
    rule_out(graph, _Objections(graph, declared.origins))
    hinted_biases = _let_hints_follow_users(graph, declared.origins)
    settle_kernels(graph, module, pinned_float)
    for site in graph.sites:
        if site.is_constant and site.op.result in hinted_biases:
            site.kernels = [FLOAT_KERNEL]
    return graph


def kept_float(pinned: list[Operation]) -> Iterator[Operation]:
    """The ops that stay float with pinned ones, since they would round what the pin protects.

    Those are the users of a constant, through any hints, and the hints that serve one op alone.
    """
    ops = dict.fromkeys(pinned)
    pending = [op for op in pinned if op.name in CONSTANTS]
    while pending:
        users = pending.pop().result.users
        ops |= dict.fromkeys(users)
        pending += (user for user in users if user.name in HINTS)
    pending = list(ops)
    while pending:
        yield (op := pending.pop())
        for value in op.operands:
            hint = value.producer
            if hint and hint.name in HINTS and hint not in ops and len(value.users) == 1:
                ops[hint] = None
                pending.append(hint)


def _with_rule_for_hints(target: Target) -> Target:
    """A hint is no work for the hardware, so a target need not say that it passes a format on."""
    missing = sorted(HINTS - target.rule_for.keys())
    used = {name for rule in target.rules for kernel in rule.kernels for name in kernel.operands}
    kernels = [
        passing_kernel(name)
        for name, format in target.formats.items()
        if name in used and format.scale_from == "range" and not format.weights
    ]
    if not missing or not kernels:
        return target
    rule = Rule(ops=missing, kernels=kernels, coupled=True, exact=True)
    fields = {name: getattr(target, name) for name in Target.model_fields}
    return Target.model_validate(fields | {"rules": [*target.rules, rule]})


def _let_hints_follow_users(graph: ConstraintGraph, origins: Origins) -> set[Value]:
    """Keep hints from rounding weights and biases as activations first.

    Returns the biases that have hints. Those stay float up to the user, which knows the scale.
    """
    special = {
        name for name, each in graph.target.formats.items() if each.weights or each.is_derived
    }
    wanted: dict[Value, dict[str, Format]] = {}
    for site in graph.sites:
        for anchor in site.operands:
            for name in filter(special.__contains__, anchor.formats):
                wanted.setdefault(origins(anchor.value), {})[name] = graph.target.formats[name]
    biases = set()
    for site in graph.sites:
        if site.op.name in HINTS and (formats := wanted.get(origin := origins(site.op.result))):
            if any(format.is_derived for format in formats.values()):
                site.kernels = [FLOAT_KERNEL]
                site.refusal = "a bias is rounded once, to its user's scale"
                biases.add(origin)
            else:
                site.kernels = [FLOAT_KERNEL, *map(passing_kernel, formats)]
    return biases


class _Objections:
    """Why a kernel that the target has cannot be used on this op."""

    def __init__(self, graph: ConstraintGraph, origins: Origins) -> None:
        self._graph, self._origins = graph, origins
        self._types: SharedTypes = {}

    def __call__(self, site: Site, kernel: Kernel) -> str | None:
        if site.rewrite != "expressed-only" and (site.op.regions or site.op.name in _CONTROL_FLOW):
            return "only the rewrite expressed-only can be used on control flow"
        formats = {
            anchor: format
            for anchor in site.anchors
            if (format := self._graph.format(anchor, kernel))
        }
        for anchor, format in formats.items():
            if format.is_dynamic or format.encoding == "float" or format.granularity == "block":
                return f"typed IR cannot hold the format {anchor.format_in(kernel)}"
            if reason := self._against_value(anchor, format) or (
                _against_bias(site, anchor, formats) if format.is_derived else None
            ):
                return reason
        if any(format.scale or format.is_derived for format in formats.values()):
            return self._saturation(site, kernel, formats)
        return None

    def _against_value(self, anchor: Anchor, format: Format) -> str | None:
        value, shared = anchor.value, anchor.cluster.range
        expressed = element_type(value.type)
        if not isinstance(expressed, FloatType) or expressed not in EXPRESSED_TYPES:
            return f"%{value.id} is of type {expressed}, which is not quantized"
        if (own := self._graph.ranges.get(value)) and not own.is_finite:
            return f"%{value.id} has no finite range"
        if shared and max(-shared.low, shared.high) > positive_numbers(expressed).high:
            return f"the range of %{value.id} is more than {expressed} can hold"
        if not format.weights:
            return None
        if not self._origins.constant(value):
            return f"%{value.id} is not constant, as the kernel's weights must be"
        channels, rank = channels_of(anchor, format), len(shape_of(value.type) or ())
        if channels and channels.axis != format.axis % rank:
            return f"%{value.id} is already scaled along axis {channels.axis}"
        return None if shared else why_no_range(anchor)

    def _saturation(self, site: Site, kernel: Kernel, formats: dict[Anchor, Format]) -> str | None:
        """A scale that is fixed, or follows from others, may not cover the value's own range."""
        for anchor, type in site_types(self._graph, site, kernel, {}, self._types).items():
            format, own = formats[anchor], self._graph.ranges.get(anchor.value)
            if own and (format.scale or format.is_derived):
                (first, last), scale = type.storage_range, min(type.scales)
                # One step of slack, as a probability's fixed grid stops just short of 1.
                low, high = ((end - type.zero_points[0]) * scale for end in (first - 1, last + 1))
                if not low <= own.low <= own.high <= high:
                    return f"%{anchor.value.id} does not fit the format {anchor.format_in(kernel)}"
        return None


def _against_bias(site: Site, bias: Anchor, formats: dict[Anchor, Format]) -> str | None:
    """Scales by channel carry over to a bias only along the last axis of the last origin."""
    origins = scale_origins(site, formats[bias])
    if not origins or any(each not in formats or formats[each].is_derived for each in origins):
        return f"the bias %{bias.value.id} has no scale to follow"
    for origin in origins:
        if (channels := channels_of(origin, formats[origin])) and (
            origin is not origins[-1]
            or channels.axis != len(shape_of(origin.value.type) or ()) - 1
            or (shape_of(bias.value.type) or ())[-1:] != (len(channels.ranges),)
        ):
            return (
                f"the bias %{bias.value.id} does not run along the channels of %{origin.value.id}"
            )
    return None
