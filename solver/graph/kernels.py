"""Narrowing each site's kernels: by objections, by the policy on floats, and for constants."""

from collections.abc import Callable, Collection, Container, Iterator
from functools import cache

from quantsat.ir.core import CALLS, CONSTANTS, Module, Operation, Value
from quantsat.solver.errors import ConflictError
from quantsat.solver.graph.model import Anchor, ConstraintGraph, Site
from quantsat.solver.read.hints import HINTS
from quantsat.solver.read.values import is_float
from quantsat.solver.targets import FLOAT, FLOAT_KERNEL, Kernel

_OPS_NAMED = 5
_COMPUTE_NOTHING = CONSTANTS | CALLS | HINTS | {"quant.qcast"}

Legality = Callable[[Site, Kernel], str | None]
"""Says why a site cannot take a kernel, if it cannot."""


def rule_out(graph: ConstraintGraph, objection: Legality) -> None:
    """Drop the kernels that are objected to. Float always remains."""
    for site in graph.sites:
        for kernel in site.kernels:
            if kernel.name != FLOAT and (reason := objection(site, kernel)):
                site.refuse([kernel], reason)


def settle_kernels(
    graph: ConstraintGraph,
    module: Module,
    kept_float: Container[Operation],
    storable: Callable[[Value], Collection[str]] = lambda _: (),
) -> None:
    """Apply the target's policy on float ops, then list the formats of each constant.

    `storable` gives the formats that a constant can be stored in for float ops to use.
    """
    policy = graph.target.float_ops
    if policy == "forbidden":
        refuse_float_ops(graph, module)
    for site in graph.sites:
        keeps_float = policy == "allowed" or (policy == "last-resort" and site.op in kept_float)
        if len(site.kernels) > 1 and not keeps_float:
            site.kernels = [kernel for kernel in site.kernels if kernel.name != FLOAT]
    for site in graph.sites:
        if site.is_constant:
            site.kernels = _storage_kernels(graph, site, storable)


def drop_unreachable_kernels(graph: ConstraintGraph) -> None:
    """Keep an op without weights float unless one of its operands can arrive quantized.

    Such an op is never worth converting for, and each kernel that stays costs a measurement.
    One that only rearranges an input may be, as a runtime then merges it with the first layer.
    """
    for site in graph.sites:
        has_weights = any(
            (format := graph.format(anchor, kernel)) and format.weights
            for kernel in site.kernels
            for anchor in site.operands
        )
        arrivals = (graph.sources[anchor.value].formats for anchor in site.operands)
        is_on_input = site.is_exact and any(not each.value.producer for each in site.operands[:1])
        if not (has_weights or is_on_input) and all(formats == [FLOAT] for formats in arrivals):
            site.refuse(site.kernels, "none of its operands can arrive quantized")


def can_feed(graph: ConstraintGraph, stored: str, anchor: Anchor, kernel: Kernel) -> bool:
    """Whether an operand can take a constant as it is stored, with no copy in another format."""
    formats, wanted = graph.target.formats, anchor.format_in(kernel)
    if stored == wanted:
        return True
    if stored == FLOAT or formats[stored].kernel_only:
        return False
    if wanted != FLOAT:
        return graph.target.folds_constants and formats[stored].fits_in(formats[wanted])
    if formats[stored].weights and not graph.target.folds_constants:
        return False  # They would be dequantized at every inference.
    assert anchor.site is not None
    # Expanding a table at load is pointless where a kernel looks up the same integers.
    return not formats[stored].is_derived and not any(
        anchor.index == 0
        and reads_weights_only(graph, anchor.site, other)
        and anchor.format_in(other) != FLOAT
        and can_feed(graph, stored, anchor, other)
        for other in anchor.site.kernels
    )


def reads_weights_only(graph: ConstraintGraph, site: Site, kernel: Kernel) -> bool:
    return all(format.weights for format in graph.formats(site, kernel).values())


@cache
def passing_kernel(format: str) -> Kernel:
    """The kernel, named after a format, that takes and yields just that format."""
    return Kernel(name=format, operands=[format], results=[format])


def _storage_kernels(
    graph: ConstraintGraph, site: Site, storable: Callable[[Value], Collection[str]]
) -> list[Kernel]:
    value, formats = site.op.result, graph.target.formats
    uses = graph.uses(value)
    names = dict.fromkeys([*(name for use in uses for name in use.formats), *storable(value)])
    # A derived scale belongs to one user, so each user of a shared bias gets its own copy.
    kept = [
        name
        for name in names
        if name != FLOAT
        and not formats[name].is_dynamic
        and not (formats[name].is_derived and value.is_shared)
    ]
    kernels = [passing_kernel(name) for name in kept]
    needs_float = FLOAT in names or len(kept) < len(names) or graph.target.float_ops == "allowed"
    return [FLOAT_KERNEL, *kernels] if needs_float or not kept else kernels


def refuse_float_ops(graph: ConstraintGraph, module: Module) -> None:
    faults = list(_float_ops(graph, module))
    if faults:
        named = "; ".join(faults[:_OPS_NAMED])
        more = f"; and {len(faults) - _OPS_NAMED} more" if len(faults) > _OPS_NAMED else ""
        raise ConflictError(
            f"the target '{graph.target.name}' forbids float ops, but these would stay float: "
            f"{named}{more}. To allow that, extend the target with 'float_ops: last-resort'.",
            ["target"],
        )


def _float_ops(graph: ConstraintGraph, module: Module) -> Iterator[str]:
    sites = {site.op: site for site in graph.sites}
    for op in module.walk():
        if op.name in _COMPUTE_NOTHING or not any(map(is_float, op.operands)) or not op.results:
            continue
        if (site := sites.get(op)) is None:
            yield f"{op.place} (no kernel for {op.name})"
        elif len(site.kernels) == 1:
            yield f"{op.place} ({site.refusal})"
