"""Everything about one model that no budget changes: read, calibrate, graph and price."""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from pathlib import Path

from quantsat.ir.core import Module, Value
from quantsat.ir.errors import InputError
from quantsat.ir.formats import onnx
from quantsat.solver.cache import Cache
from quantsat.solver.calibrate.calibration import Calibration
from quantsat.solver.calibrate.equalize import equalize
from quantsat.solver.calibrate.ranges import constant_ranges
from quantsat.solver.encode.encoder import Encoder
from quantsat.solver.graph.build import build_graph
from quantsat.solver.graph.kernels import (
    drop_unreachable_kernels,
    refuse_float_ops,
    rule_out,
    settle_kernels,
)
from quantsat.solver.graph.model import ConstraintGraph
from quantsat.solver.graph.onnx_objections import OnnxObjections, can_store
from quantsat.solver.graph.propagate import propagate
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.probes import probe_count
from quantsat.solver.measure.reference import Reference
from quantsat.solver.measure.survey import survey
from quantsat.solver.options import Demands
from quantsat.solver.prepare.layers import CONV
from quantsat.solver.prepare.source import Source
from quantsat.solver.prepare.weights import Constants, find_constants
from quantsat.solver.price.measured import SAFE_BITS, MeasuredEvidence
from quantsat.solver.price.noise import Calibrated, MeasuredNoise
from quantsat.solver.progress import Progress
from quantsat.solver.rewrite.export import Exporter
from quantsat.solver.runtime import UnknownOpError
from quantsat.solver.samples.feeds import Samples
from quantsat.solver.samples.reading import open_samples
from quantsat.solver.solve.patterns import Patterns
from quantsat.solver.targets import Target

# ONNX Runtime briefly holds up to 16 bytes for each weight that it unpacks.
_MOST_UNPACKED_WEIGHTS = 1 << 27
_RANDOM = re.compile(r"onnx\.(Random\w+|Bernoulli|Multinomial)")


@dataclass(frozen=True)
class Analysis:
    source: Source
    module: Module
    graph: ConstraintGraph
    patterns: Patterns
    evidence: MeasuredEvidence
    exporter: Exporter
    reference: Reference | None
    """None if fidelity cannot be measured, which `unmeasured` then explains."""
    unmeasured: str | None


def analyse(
    source: Source,
    samples_path: Path | None,
    target: Target,
    demands: Demands,
    cache_root: Path,
    progress: Progress,
) -> Analysis:
    if not any(name.startswith("onnx.") for name in target.rule_for) and not target.folds_constants:
        raise InputError(f"the target '{target.name}' has no rule for any ONNX op")
    progress("read", 0)
    module = source.prepared(target)
    patterns = Patterns(module, demands)
    samples = open_samples(samples_path, module) if samples_path else None
    rules = target.model_dump_json(exclude={"latency"})
    cache = Cache.for_content(cache_root, source.digest, samples and samples.digest, rules)
    reference, unmeasured = _reference(source, module, samples, cache)
    _check_measurable(target, demands, unmeasured)

    model = _float_model(module, reference, target, cache) if reference else None
    constants = model.constants if model else find_constants(module, is_measured=False)
    shapes = model.shapes if model else {}
    graph = _legal_graph(module, target, constants, shapes)

    calibrated = _calibrate(model, graph, cache, progress) if model else None
    ranges = calibrated.calibration.ranges() if calibrated else {}
    propagate(graph, ranges | constant_ranges(graph, module))

    factors = calibrated.calibration.factors if calibrated else lambda _: None
    encoder = Encoder(module, factors, cache, short_scales=target.folds_constants)
    noise = MeasuredNoise(graph, constants, encoder, calibrated, cache, progress)

    # The demands come in only here, so that what is cached above serves any of them.
    fewest_bits = 0 if _may_pack(constants, demands, is_measured=bool(model)) else SAFE_BITS
    settle_kernels(graph, module, patterns.pinned_float, _storable(constants, target, fewest_bits))
    return Analysis(
        source,
        module,
        graph,
        patterns,
        MeasuredEvidence(module, graph, constants, shapes, noise, source.bytes),
        Exporter(module, graph, constants, encoder, noise.divisors),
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
        reference = Reference(source, onnx.output_names(module), samples, cache)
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


def _float_model(module: Module, reference: Reference, target: Target, cache: Cache) -> FloatModel:
    model = survey(module, find_constants(module, is_measured=True), reference, cache)
    if CONV not in target.rule_for:
        return model
    equalize(model, cache)
    return replace(model, constants=find_constants(module, is_measured=True))


def _legal_graph(
    module: Module, target: Target, constants: Constants, watched: Container[Value]
) -> ConstraintGraph:
    graph = build_graph(module, target)
    rule_out(graph, OnnxObjections(graph, constants, watched))
    if target.float_ops == "allowed":
        drop_unreachable_kernels(graph)
    if target.float_ops == "forbidden":
        refuse_float_ops(graph, module)  # Before the long steps, which could not change it.
    return graph


def _calibrate(
    model: FloatModel, graph: ConstraintGraph, cache: Cache, progress: Progress
) -> Calibrated:
    """Set a few samples aside for probes, and calibrate on the others."""
    indices = model.reference.split.calibration
    probed = indices[: min(probe_count(model), max(len(indices) // 3, 1))]
    fitted = sorted(indices[len(probed) :] or indices)
    return Calibrated(model, Calibration(model, fitted, graph, cache, progress), probed)


def _may_pack(constants: Constants, demands: Demands, *, is_measured: bool) -> bool:
    """Whether to offer weights fewer than 8 bits."""
    is_large = sum(each.array.size for each in constants.weights.values()) > _MOST_UNPACKED_WEIGHTS
    return bool((is_measured and not is_large) or demands.max_size or demands.pin)


def _storable(
    constants: Constants, target: Target, fewest_bits: int
) -> Callable[[Value], list[str]]:
    """For each constant, the formats that it can be stored in and expanded from at load."""
    formats = {
        name: format
        for name, format in target.formats.items()
        if format.weights and format.bits >= fewest_bits and target.folds_constants
    }

    def storable(value: Value) -> list[str]:
        if weight := constants.weights.get(value):
            return [name for name, format in formats.items() if can_store(weight, format, target)]
        is_vector = value in constants.vectors
        return [
            name for name, format in formats.items() if is_vector and format.encoding == "float"
        ]

    return storable
