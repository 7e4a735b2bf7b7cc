"""Everything about one model that no budget changes: read, calibrate, graph and price."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from quantsat.ir.core import Module, Value
from quantsat.ir.errors import InputError
from quantsat.ir.formats import onnx
from quantsat.ir.tensors import Array
from quantsat.solver import runtime
from quantsat.solver.cache import Store
from quantsat.solver.calibrate.calibration import Calibration, constant_ranges
from quantsat.solver.calibrate.equalize import equalize
from quantsat.solver.calibrate.observe import Stream, adopt_survey, survey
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
from quantsat.solver.measure.reference import Reference
from quantsat.solver.options import Demands
from quantsat.solver.prepare.layers import CONV
from quantsat.solver.prepare.source import Source
from quantsat.solver.prepare.weights import Constants, find_constants
from quantsat.solver.price.measured import SAFE_BITS, MeasuredEvidence
from quantsat.solver.price.noise import MeasuredNoise, Measurements
from quantsat.solver.price.probes import Probes, probe_count
from quantsat.solver.progress import Progress
from quantsat.solver.rewrite.export import Exporter
from quantsat.solver.samples.reading import Samples, open_samples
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
    cache: Path,
    progress: Progress,
) -> Analysis:
    if not any(name.startswith("onnx.") for name in target.rule_for) and not target.folds_constants:
        raise InputError(f"the target '{target.name}' has no rule for any ONNX op")
    progress("read", 0)
    module = source.prepared(target)
    patterns = Patterns(module, demands)
    samples = open_samples(samples_path, module) if samples_path else None
    rules = target.model_dump_json(exclude={"latency"})
    store = Store.for_content(
        cache, source.digest, samples and samples.digest, rules, runtime.VERSION
    )
    reference, unmeasured = _reference(source, module, samples, store)
    _check_measurable(target, demands, unmeasured)

    constants = find_constants(module, is_measured=reference is not None)
    stream = _stream(module, constants, reference, store) if reference else None
    if stream and reference and CONV in target.rule_for:
        equalize(stream, reference.split.calibration, constants, store)
        constants = find_constants(module, is_measured=True)
        stream = _stream(module, constants, reference, store)
    shapes = stream.shapes if stream else {}
    graph = build_graph(module, target)
    rule_out(graph, OnnxObjections(graph, constants, shapes))
    if target.float_ops == "allowed":
        drop_unreachable_kernels(graph)
    if target.float_ops == "forbidden":
        refuse_float_ops(graph, module)  # Before the long steps, which could not change it.

    measurements = None
    if stream and reference:
        measurements = _calibrate(stream, reference, graph, constants, store, progress)
    ranges = measurements.calibration.ranges() if measurements else {}
    propagate(graph, ranges | constant_ranges(graph, module))
    encoder = Encoder(
        module,
        measurements.calibration.factors if measurements else lambda _: {},
        store,
        short_scales=target.folds_constants,
    )
    noise = MeasuredNoise(graph, constants, encoder, measurements, store, progress)
    is_large = sum(each.array.size for each in constants.weights.values()) > _MOST_UNPACKED_WEIGHTS
    may_pack = (reference and not is_large) or demands.max_size or demands.pin
    fewest_bits = 0 if may_pack else SAFE_BITS
    settle_kernels(graph, module, patterns.pinned_float, _storable(constants, target, fewest_bits))
    return Analysis(
        source,
        module,
        graph,
        patterns,
        MeasuredEvidence(module, graph, constants, shapes, noise, source.bytes),
        Exporter(module, graph, constants, encoder, noise.smoothing),
        reference,
        unmeasured,
    )


def _reference(
    source: Source, module: Module, samples: Samples | None, store: Store
) -> tuple[Reference | None, str | None]:
    if samples is None:
        return None, "there are no samples"
    if len(samples) == 1:
        return None, "one distinct sample leaves none to hold out"
    if any(_RANDOM.fullmatch(op.name) for op in module.walk()):
        return None, "the model draws random numbers, so no two runs agree"
    try:
        reference = Reference(source, onnx.output_names(module), samples, store)
    except runtime.UnknownOpError as error:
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


def _stream(module: Module, constants: Constants, reference: Reference, store: Store) -> Stream:
    fed: dict[Value, Array] = {value: weight.array for value, weight in constants.weights.items()}
    fed |= constants.vectors
    for weight in constants.weights.values():
        bias = weight.layer.bias if weight.layer else None
        if bias and (array := onnx.known_value(bias, module)) is not None:
            fed[bias] = array
    samples = reference.samples
    shapes = adopt_survey(module, store.get("survey", lambda: survey(module, fed, samples[0])))
    return Stream(module, fed, shapes, samples, reference.batch_size)


def _calibrate(
    stream: Stream,
    reference: Reference,
    graph: ConstraintGraph,
    constants: Constants,
    store: Store,
    progress: Progress,
) -> Measurements:
    indices = reference.split.calibration
    exit = onnx.main_block(stream.module).last
    outputs = sum(math.prod(stream.shapes.get(value, ())) for value in exit.operands) if exit else 0
    # On samples that rounding was fitted to, probes would find far too little noise.
    probed = indices[: probe_count(outputs, max(len(indices) // 3, 1))]
    fitted = indices[len(probed) :] or indices
    calibration = Calibration(stream, sorted(fitted), graph, constants, store, progress)
    return Measurements(
        stream, calibration, lambda types: Probes(stream, probed, reference.signals, types)
    )


def _storable(
    constants: Constants, target: Target, fewest_bits: int
) -> Callable[[Value], list[str]]:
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
