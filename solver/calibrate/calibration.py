"""Calibration: one pass over the samples that gives ranges, channel statistics and Hessians."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from quantsat.ir.core import Value
from quantsat.ir.interfaces import Linear, as_linear, is_lookup
from quantsat.solver.cache import Cache
from quantsat.solver.calibrate.hessian import Hessian, factorize
from quantsat.solver.calibrate.observe import observe, part_that_matters, sampled_rows, whole_tensor
from quantsat.solver.calibrate.observers import (
    ChannelObserver,
    Channels,
    IndexObserver,
    MomentObserver,
    Moments,
    RangeObserver,
)
from quantsat.solver.calibrate.ranges import hard_bounds, is_calibrated, range_sources
from quantsat.solver.graph.model import ConstraintGraph
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.probes import probe_count
from quantsat.solver.progress import Progress
from quantsat.solver.ranges import BITS_FOR_HEADROOM, Range
from quantsat.solver.read.weights import Weight
from quantsat.solver.workers import in_parallel

# A covariance's time grows with the square of its width and more. Past this width, the rows that
# are sampled show too few of its correlations to repay that.
_WIDEST_PART, _WIDEST_WINDOW_PART = 1536, 1152
_LEAST_MOMENT_BYTES = 1 << 29
_BARELY = 0.5  # A share of a table's rows, or of the samples.


@dataclass(frozen=True)
class Calibration:
    """What the samples showed. With none, it is empty."""

    ranges: Mapping[Value, Range] = field(default_factory=dict)
    """Clipped to suit the target's coarsest format."""
    wide_ranges: Mapping[Value, Range] = field(default_factory=dict)
    channels: Mapping[Value, Channels] = field(default_factory=dict)
    """Of each tensor that some kernel scales at run time, if any sample reached it."""
    barely_reached: frozenset[Value] = frozenset()
    """Tables of which the samples reach only the start, as short ones do of positions, and the
    weights of layers that most samples pass by, as they may an expert."""
    hessian: Callable[[Weight], Hessian | None] = lambda _: None
    """Hessians are large, so each is read from the cache when it is needed."""
    probed: Sequence[int] = ()
    """Samples that were set aside for probes. Those fitted to would show too little noise."""


@dataclass(frozen=True)
class _Statistics:
    """The same as the cache holds it, by value id."""

    ranges: dict[str, Range]
    wide_ranges: dict[str, Range]
    channels: dict[str, Channels]
    barely_reached: set[str]
    hessian_entries: set[str]


def calibrate(
    model: FloatModel, graph: ConstraintGraph, cache: Cache, progress: Progress
) -> Calibration:
    indices = model.reference.split.calibration
    probed = indices[: min(probe_count(model), max(len(indices) // 3, 1))]
    fitted = sorted(indices[len(probed) :] or indices)
    sources, scaled = range_sources(graph, model), _scaled_at_runtime(graph, model)
    bits = min((f.bits for f in graph.target.formats.values() if is_calibrated(f)), default=8)
    observed = partial(
        _observe, model, fitted, list(sources.values()), scaled, bits, cache, progress
    )
    found = cache.get("calibration", _Statistics, observed)

    def bounded(by_id: Mapping[str, Range]) -> dict[Value, Range]:
        return {
            value: range.cut(hard_bounds(source, model.program.module))
            for value, source in sources.items()
            if (range := by_id.get(source.id))
        }

    def hessian(weight: Weight) -> Hessian | None:
        if weight.layer is None or (entry := _entry(weight.layer)) not in found.hessian_entries:
            return None
        if (stored := cache.find(entry, Hessian)) is None:
            observed()  # The entry is damaged or gone.
            stored = cache.find(entry, Hessian)
        return stored

    return Calibration(
        bounded(found.ranges),
        bounded(found.wide_ranges),
        {value: found.channels[value.id] for value in scaled if value.id in found.channels},
        frozenset(value for value in model.constants.weights if value.id in found.barely_reached),
        hessian,
        probed,
    )


def _observe(
    model: FloatModel,
    indices: Sequence[int],
    ranged: Sequence[Value],
    scaled: Mapping[Value, int],
    bits: int,
    cache: Cache,
    progress: Progress,
) -> _Statistics:
    ranges = {value: RangeObserver() for value in ranged}
    channels = {value: ChannelObserver(axis) for value, axis in scaled.items()}
    lookups, readers = _lookups(model), _layers_by_rows(model)
    reach = {table: IndexObserver(len(table.array)) for table, _ in lookups}
    moments = _moment_observers(list(readers), model)
    taps = [
        *(sampled_rows(layer, each, len(indices)) for layer, each in moments.items()),
        *(part_that_matters(value, each, model) for value, each in ranges.items()),
        *(whole_tensor(value, each) for value, each in channels.items()),
        *(whole_tensor(rows, reach[table]) for table, rows in lookups),
    ]
    observe(model, taps, indices, progress)
    barely_reached = {table.value.id for table, each in reach.items() if each.share <= _BARELY}
    barely_reached.update(
        layer.op.operands[1].id
        for first, each in moments.items()
        if each.rows_seen <= _BARELY * len(indices)
        for layer in readers[first]
    )
    # Each covariance is dropped as soon as it is factorized.
    saved = in_parallel(lambda key: _save(readers[key], moments.pop(key).moments(), cache), readers)
    return _Statistics(
        {v.id: found for v, each in ranges.items() if (found := each.range(bits))},
        {v.id: found for v, each in ranges.items() if (found := each.range(BITS_FOR_HEADROOM))},
        {v.id: seen for v, each in channels.items() if (seen := each.channels())},
        barely_reached,
        set().union(*saved),
    )


def _save(layers: list[Linear], moments: Moments, cache: Cache) -> set[str]:
    """Write the Hessians of layers that see the same rows, and return their entries."""
    entries = set()
    for entry, layer in {_entry(layer): layer for layer in layers}.items():
        if hessian := factorize(moments, centred=layer.bias is not None):
            cache.put(entry, hessian)
            entries.add(entry)
    return entries


def _entry(layer: Linear) -> str:
    return f"hessian {layer.rows_key} {layer.bias is not None}"


def _scaled_at_runtime(graph: ConstraintGraph, model: FloatModel) -> dict[Value, int]:
    """Each input that some kernel scales at run time, with its axis of channels."""
    return {
        layer.input: layer.channel_axis
        for site in graph.sites
        for kernel in site.kernels
        if (format := graph.target.formats.get(kernel.operand(0))) and format.is_dynamic
        if (layer := as_linear(site.op)) and layer.input in model.shapes
    }


def _lookups(model: FloatModel) -> list[tuple[Weight, Value]]:
    """Each table that the main graph looks rows up in, with the indices."""
    return [
        (weight, user.operands[1])
        for weight in model.constants.weights.values()
        for user in weight.value.users
        if is_lookup(user)
        and user.block is model.program.entry
        and user.operands[0] is weight.value
    ]


def _layers_by_rows(model: FloatModel) -> dict[Linear, list[Linear]]:
    """The layers whose input can be watched, under the first of those that see the same rows."""
    alike = defaultdict(list)
    for weight in model.constants.weights.values():
        if weight.layer and weight.layer.input in model.shapes:
            alike[weight.layer.rows_key].append(weight.layer)
    return {layers[0]: layers for layers in alike.values()}


def _moment_observers(layers: Sequence[Linear], model: FloatModel) -> dict[Linear, MomentObserver]:
    """Covariances for the layers, cut into parts until together they fit beside the model."""
    weight_bytes = sum(weight.array.nbytes for weight in model.constants.weights.values())
    widest = _WIDEST_PART
    while True:
        parts = {layer: _fewest_parts(layer, widest) for layer in layers}
        total = sum(4 * layer.groups * layer.fan_in**2 // count for layer, count in parts.items())
        if total <= max(_LEAST_MOMENT_BYTES, weight_bytes // 8) or widest == 1:
            return {each: MomentObserver(each.groups, each.fan_in, n) for each, n in parts.items()}
        widest //= 2


def _fewest_parts(layer: Linear, widest: int) -> int:
    fan_in, widest = layer.fan_in, min(widest, _WIDEST_WINDOW_PART) if layer.window else widest
    return next(parts for parts in range(-(-fan_in // widest), fan_in + 1) if fan_in % parts == 0)
