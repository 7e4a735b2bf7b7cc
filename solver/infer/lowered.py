"""Lowering IR with statistics to a back end's kernels, as the flow does with samples."""

from quantsat.ir.cloning import clone
from quantsat.ir.core import Module, Value
from quantsat.ir.errors import InputError
from quantsat.solver.backend import Lowering
from quantsat.solver.calibrate.declared import DeclaredRanges
from quantsat.solver.encode.encoder import Encoder
from quantsat.solver.encode.model import encode_model
from quantsat.solver.graph.kernels import rule_out
from quantsat.solver.graph.legality import Knowledge, legal_graph, offer_formats
from quantsat.solver.graph.model import ConstraintGraph, Site
from quantsat.solver.graph.propagate import propagate, why_no_range
from quantsat.solver.infer.choice import choose
from quantsat.solver.infer.report import InferOptions, InferReport
from quantsat.solver.ranges import Range
from quantsat.solver.read.values import declared_shape
from quantsat.solver.read.weights import Constants, find_constants
from quantsat.solver.rewrite.finish import remove_hints
from quantsat.solver.solve.patterns import Patterns
from quantsat.solver.targets import Kernel, Target


def lower_to_kernels(
    module: Module, target: Target, lowering: Lowering, options: InferOptions
) -> InferReport:
    for name in "fold_constants", "remove_statistics":
        if not getattr(options, name):
            raise InputError(
                f"must be on for '{target.name}', or no compiler takes the result", name
            )
    copy = clone(module).module
    lowering.inline(copy)  # While the hints are there, so that each copy of an op has its own.
    declared = DeclaredRanges(copy, options.statistics)
    had_hints = remove_hints(copy)
    lowering.prepare(copy)

    patterns, constants = Patterns(copy, options), find_constants(copy, is_measured=False)
    declared.add_prepared()
    graph = _graph(copy, target, lowering, constants, declared.ranges, options.max_rounds)
    declared.add_channel_ranges(graph)
    offer_formats(graph, copy, lowering, constants, patterns.pinned_float, patterns.is_pinned)
    picks, types, report = choose(copy, graph, declared, patterns, options)

    if had_hints or types:
        encoder = Encoder(copy, lambda _: None, cache=None, short_scales=False)
        result = lowering.lower(copy, encode_model(graph, picks, constants, encoder, {}))
        module.body, module.resources = result.body, result.resources
        report.changed = True
    return report


def _graph(
    module: Module,
    target: Target,
    lowering: Lowering,
    constants: Constants,
    ranges: dict[Value, Range],
    max_rounds: int,
) -> ConstraintGraph:
    shapes = {value: declared_shape(value) for value in ranges}
    graph = legal_graph(module, target, lowering, Knowledge(constants, shapes, {}))
    propagate(graph, ranges, max_rounds, fallbacks={})

    def unestimated(site: Site, kernel: Kernel) -> str | None:
        for anchor, format in graph.formats(site, kernel).items():
            if format.smoothed:
                return "smoothing needs samples"
            if anchor.cluster.range is None:
                return why_no_range(anchor)
        return None

    rule_out(graph, unestimated)
    return graph
