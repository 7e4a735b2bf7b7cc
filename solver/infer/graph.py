"""The graph of IR that states its own ranges, with the kernels that quantized types can express."""

from collections.abc import Container, Iterator

from quantsat.ir.core import CONSTANTS, Module, Operation, Value
from quantsat.solver.calibrate.declared import DeclaredRanges
from quantsat.solver.graph.build import build_graph
from quantsat.solver.graph.kernels import passing_kernel, rule_out, settle_kernels
from quantsat.solver.graph.model import ConstraintGraph, Site
from quantsat.solver.graph.propagate import propagate
from quantsat.solver.infer.legality import TypedLegality
from quantsat.solver.price.estimated import is_pointless_to_round
from quantsat.solver.read.hints import HINTS, Origins
from quantsat.solver.targets import FLOAT_KERNEL, Format, Rule, Target


def typed_graph(
    module: Module,
    target: Target,
    declared: DeclaredRanges,
    pinned_float: Container[Operation],
    max_rounds: int,
) -> ConstraintGraph:
    graph = build_graph(module, _with_rule_for_hints(target))
    propagate(graph, declared.ranges, max_rounds, declared.fallbacks)
    declared.add_channel_ranges(graph)
    rule_out(graph, TypedLegality(graph, declared.origins))
    hinted_biases = _let_hints_follow_users(graph, declared.origins)
    settle_kernels(graph, module, pinned_float)
    for site in graph.sites:
        if site.is_constant and site.op.result in hinted_biases:
            site.kernels = [FLOAT_KERNEL]
        elif site.is_constant and target.float_ops != "forbidden":
            _allow_float_if_small(graph, site)
    return graph


def _allow_float_if_small(graph: ConstraintGraph, constant: Site) -> None:
    if is_pointless_to_round(graph, value := constant.op.result):
        for site in constant, *(use.site for use in graph.uses(value)):
            if site and FLOAT_KERNEL not in site.kernels:
                site.kernels = [FLOAT_KERNEL, *site.kernels]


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
    formats = graph.target.formats
    special = {name for name, format in formats.items() if format.weights or format.is_derived}
    wanted: dict[Value, dict[str, Format]] = {}
    for use in graph.anchors_taking(special):
        for name in filter(special.__contains__, use.formats):
            wanted.setdefault(origins(use.value), {})[name] = formats[name]
    biases = set()
    for site in graph.sites:
        if site.op.name in HINTS and (taken := wanted.get(origin := origins(site.op.result))):
            if any(format.is_derived for format in taken.values()):
                site.refuse(site.kernels, "a bias is rounded once, to its user's scale")
                biases.add(origin)
            else:
                site.kernels = [FLOAT_KERNEL, *map(passing_kernel, taken)]
    return biases
