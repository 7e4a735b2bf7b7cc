"""Everything about one model that no budget changes: read, calibrate, graph and price."""

import re
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from quantsat.ir.core import Module, Value
from quantsat.ir.errors import InputError
from quantsat.solver.cache import Cache
from quantsat.solver.calibrate.calibration import Calibration
from quantsat.solver.calibrate.equalize import equalize
from quantsat.solver.calibrate.ranges import constant_ranges, is_calibrated
from quantsat.solver.calibrate.unseen import after_silent_inputs
from quantsat.solver.encode.encoder import Encoder
from quantsat.solver.graph.build import build_graph
from quantsat.solver.graph.kernels import (
    drop_unreachable_kernels,
    refuse_float_ops,
    rule_out,
    settle_kernels,
)
from quantsat.solver.graph.model import ConstraintGraph, Site
from quantsat.solver.graph.onnx_objections import OnnxObjections, can_store
from quantsat.solver.graph.propagate import add_wide_ranges, propagate
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.probes import probe_count
from quantsat.solver.measure.reference import Reference
from quantsat.solver.measure.survey import survey
from quantsat.solver.options import Demands, QuantizeOptions
from quantsat.solver.prepare.layers import CONV
from quantsat.solver.prepare.source import Source
from quantsat.solver.prepare.weights import Constants, find_constants
from quantsat.solver.price.footprint import Footprint
from quantsat.solver.price.latency import Shape
from quantsat.solver.price.measured import SAFE_BITS, MeasuredEvidence
from quantsat.solver.price.noise import Calibrated, MeasuredNoise
from quantsat.solver.progress import Progress
from quantsat.solver.releases import Features, named
from quantsat.solver.rewrite.export import Exporter
from quantsat.solver.rewrite.packing import planes
from quantsat.solver.runtime import UnknownOpError
from quantsat.solver.samples.feeds import Samples
from quantsat.solver.samples.reading import open_samples
from quantsat.solver.solve.patterns import Patterns
from quantsat.solver.targets import Kernel, Target

_RANDOM = re.compile(r"onnx\.(Random\w+|Bernoulli|Multinomial)")


@dataclass(frozen=True)
class Analysis:
    source: Source
    module: Module
    graph: ConstraintGraph
    patterns: Patterns
    evidence: MeasuredEvidence
    exporter: Exporter
    samples: Samples | None
    reference: Reference | None
    """None if fidelity cannot be measured, which `unmeasured` then explains."""
    unmeasured: str | None


def analyse(
    source: Source,
    samples_path: Path | None,
    target: Target,
    demands: QuantizeOptions,
    cache_root: Path,
    progress: Progress,
) -> Analysis:
    if not any(name.startswith("onnx.") for name in target.rule_for) and not target.folds_constants:
        raise InputError(f"the target '{target.name}' has no rule for any ONNX op")
    progress("read", 0)
    module = source.prepared(target)
    patterns = Patterns(module, demands)
    features = Features.of(module, demands.runtime_version)
    defaults = source.interface.defaults
    samples = open_samples(samples_path, module, defaults) if samples_path else None
    rules = target.model_dump_json(exclude={"latency"})
    cache = Cache.for_content(cache_root, source.digest, samples and samples.digest, rules)
    reference, unmeasured = _reference(source, module, samples, cache)
    _check_measurable(target, demands, unmeasured)

    unseen = after_silent_inputs(module, samples) if samples else {}
    model = _float_model(module, reference, target, unseen, cache) if reference else None
    constants = model.constants if model else find_constants(module, is_measured=False)
    shapes = model.shapes if model else {}
    graph = _legal_graph(module, target, constants, shapes, unseen)

    calibrated = _calibrate(model, graph, unseen, cache, progress) if model else None
    _spread_ranges(graph, module, calibrated.calibration if calibrated else None)

    factors = calibrated.calibration.factors if calibrated else lambda _: None
    encoder = Encoder(module, factors, cache, short_scales=target.folds_constants)
    noise = MeasuredNoise(graph, constants, encoder, calibrated, cache, progress)

    # The demands come in only here, so that what is cached above serves any of them.
    rule_out(graph, lambda site, kernel: _too_new(graph, site, kernel, features))
    may_pack = bool(model or demands.max_size)
    storable = _storable(constants, target, features, patterns, may_pack=may_pack)
    if not may_pack:
        rule_out(graph, lambda site, kernel: _unasked_for(graph, site, kernel, patterns))
    settle_kernels(graph, module, patterns.pinned_float, storable)
    footprint = Footprint(
        module, graph, constants, features, prices_the_peak=demands.max_memory is not None
    )
    return Analysis(
        source,
        module,
        graph,
        patterns,
        MeasuredEvidence(module, graph, constants, shapes, noise, footprint, source.bytes),
        Exporter(module, graph, constants, encoder, noise.divisors, features),
        samples,
        reference,
        unmeasured,
    )


def _reference(
    source: Source, module: Module, samples: Samples | None, cache: Cache
) -> tuple[Reference | None, str | None]:
    """Either what fidelity is measured against, or why it cannot be measured."""
    if samples is None:
        return None, "there are no samples"
    if len(samples) == 1:
        return None, "one distinct sample leaves none to hold out"
    if any(_RANDOM.fullmatch(op.name) for op in module.walk()):
        return None, "the model draws random numbers, so no two runs agree"
    try:
        reference = Reference(source, module, samples, cache)
    except UnknownOpError as error:
        return None, error.message
    blind_spot = reference.blind_spot
    return (None if blind_spot else reference), blind_spot


def _check_measurable(target: Target, demands: Demands, unmeasured: str | None) -> None:
    needs = {
        "min_sqnr": demands.min_sqnr is not None,
        "min_speedup": demands.min_speedup is not None,
        "max_activation_memory": demands.max_activation_memory is not None,
        f"the target '{target.name}'": not target.folds_constants,
    }
    for name, is_needed in needs.items():
        if is_needed and unmeasured:
            raise InputError(f"{name} needs the model to be run on samples, but {unmeasured}")


def _float_model(
    module: Module, reference: Reference, target: Target, unseen: Container[Value], cache: Cache
) -> FloatModel:
    model = survey(module, find_constants(module, is_measured=True), reference, cache)
    if CONV not in target.rule_for:
        return model
    equalize(model, unseen, cache)
    return replace(model, constants=find_constants(module, is_measured=True))


def _legal_graph(
    module: Module,
    target: Target,
    constants: Constants,
    shapes: Mapping[Value, Shape],
    unseen: Mapping[Value, str],
) -> ConstraintGraph:
    graph = build_graph(module, target)
    rule_out(graph, OnnxObjections(graph, constants, shapes, unseen))
    if target.float_ops == "allowed":
        drop_unreachable_kernels(graph)
    if target.float_ops == "forbidden":
        refuse_float_ops(graph, module)  # Before the long steps, which could not change it.
    return graph


def _calibrate(
    model: FloatModel,
    graph: ConstraintGraph,
    unseen: Container[Value],
    cache: Cache,
    progress: Progress,
) -> Calibrated:
    """Set a few samples aside for probes, and calibrate on the others."""
    indices = model.reference.split.calibration
    probed = indices[: min(probe_count(model), max(len(indices) // 3, 1))]
    fitted = sorted(indices[len(probed) :] or indices)
    return Calibrated(model, Calibration(model, fitted, graph, cache, progress), probed, unseen)


def _spread_ranges(graph: ConstraintGraph, module: Module, calibration: Calibration | None) -> None:
    ranges = calibration.ranges() if calibration else {}
    propagate(graph, ranges | constant_ranges(graph, module), loans={})
    if calibration is None:
        return
    add_wide_ranges(graph, calibration.ranges(wide=True))

    def unreached(site: Site, kernel: Kernel) -> str | None:
        for anchor, format in graph.formats(site, kernel).items():
            if format.scale_from == "runtime" and calibration.channels(anchor.value) is None:
                return "no sample reaches it"
        return None

    rule_out(graph, unreached)


def _too_new(graph: ConstraintGraph, site: Site, kernel: Kernel, features: Features) -> str | None:
    for format in graph.formats(site, kernel).values():
        if format.block_size and format.bits == 8 and not features.has_8_bit_blocks:
            return f"ONNX Runtime {named(features.release)} has no kernel for 8-bit blocks"
        if is_calibrated(format) and not features.has_fixed_scales:
            return "ONNX Runtime has no QuantizeLinear for the model's opset"
    return None


def _unasked_for(
    graph: ConstraintGraph, site: Site, kernel: Kernel, patterns: Patterns
) -> str | None:
    """Without samples, only a pin or a size budget takes a weight below 8 bits."""
    for anchor, format in graph.formats(site, kernel).items():
        names = kernel.name, anchor.format_in(kernel)
        if format.bits < SAFE_BITS and not any(patterns.is_pinned(anchor.value, n) for n in names):
            return "nothing measures what fewer than 8 bits would do"
    return None


def _storable(
    constants: Constants, target: Target, features: Features, patterns: Patterns, *, may_pack: bool
) -> Callable[[Value], list[str]]:
    """For each constant, the formats that it can be stored in and expanded from at load."""
    formats = {
        name: format
        for name, format in target.formats.items()
        if format.weights
        and target.folds_constants
        and (features.joins_planes or len(planes(format.bits)) < 2)
    }

    def storable(value: Value) -> list[str]:
        if weight := constants.weights.get(value):
            return [
                name
                for name, format in formats.items()
                if can_store(weight, format, target)
                and (may_pack or format.bits >= SAFE_BITS or patterns.is_pinned(value, name))
            ]
        is_vector = value in constants.vectors
        return [
            name for name, format in formats.items() if is_vector and format.encoding == "float"
        ]

    return storable
