"""Calibration: one pass over the samples that gives ranges, channel statistics and factors."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from quantsat.ir.core import Value
from quantsat.ir.formats import onnx
from quantsat.solver.cache import Cache
from quantsat.solver.calibrate.factors import Factors, factorize
from quantsat.solver.calibrate.observe import observe, sampled_rows, whole_tensor
from quantsat.solver.calibrate.ranges import hard_bounds, is_calibrated, range_sources
from quantsat.solver.calibrate.tallies import (
    Channels,
    ChannelTally,
    IndexTally,
    Moments,
    MomentTally,
    RangeTally,
)
from quantsat.solver.graph.model import ConstraintGraph
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.prepare.layers import Layer
from quantsat.solver.prepare.weights import Weight, is_lookup
from quantsat.solver.progress import Progress
from quantsat.solver.ranges import BITS_FOR_HEADROOM, Range
from quantsat.solver.workers import in_parallel

# A covariance's time grows with the square of its width and more. Past this width, the rows that
# are sampled show too few of its correlations to repay that.
_WIDEST_PART = 3072
_LEAST_MOMENT_BYTES = 1 << 29
_BARELY = 0.5  # A share of a table's rows, or of the samples.


@dataclass(frozen=True)
class _Statistics:
    """What the samples showed, by value id. Factors are large, so each is an entry of its own."""

    ranges: dict[str, Range]
    wide_ranges: dict[str, Range]
    channels: dict[str, Channels]
    barely_reached: set[str]
    factor_entries: set[str]


class Calibration:
    def __init__(
        self,
        model: FloatModel,
        indices: Sequence[int],
        graph: ConstraintGraph,
        cache: Cache,
        progress: Progress,
    ) -> None:
        self._model, self._indices, self._cache, self._progress = model, indices, cache, progress
        self._range_sources = range_sources(graph, model)
        self._scaled_at_runtime = [v for v in _scaled_at_runtime(graph) if v in model.shapes]
        formats = graph.target.formats.values()
        self._bits = min((f.bits for f in formats if is_calibrated(f)), default=8)
        self._statistics = cache.get("calibration", _Statistics, self._observe)

    def ranges(self, *, wide: bool = False) -> dict[Value, Range]:
        """Clipped to suit the target's coarsest format, or with `wide`, with room to spare."""
        by_id = self._statistics.wide_ranges if wide else self._statistics.ranges
        return {
            value: found.cut(hard_bounds(source, self._model.module))
            for value, source in self._range_sources.items()
            if (found := by_id.get(source.id))
        }

    def channels(self, value: Value) -> Channels | None:
        """Of a tensor that some kernel scales at run time, if any sample reached it."""
        return self._statistics.channels.get(value.id)

    def barely_reaches(self, weight: Weight) -> bool:
        """Whether it is a table of which the samples reach only the start, as short ones do of
        positions, or a layer that most samples pass by, as they may an expert.
        """
        return weight.value.id in self._statistics.barely_reached

    def factors(self, weight: Weight) -> Factors | None:
        """What compensated rounding needs, if the samples showed it."""
        if weight.layer is None or _entry(weight.layer) not in self._statistics.factor_entries:
            return None
        if (factors := self._cache.find(_entry(weight.layer), Factors)) is None:
            self._observe()  # The cache was cleaned up while in use.
            factors = self._cache.find(_entry(weight.layer), Factors)
        assert factors is not None
        return factors

    def _observe(self) -> _Statistics:
        ranges = {value: RangeTally() for value in self._range_sources.values()}
        channels = {value: ChannelTally(-1) for value in self._scaled_at_runtime}
        lookups = _lookups(self._model)
        reach = {table: IndexTally(len(table.array)) for table, _ in lookups}
        readers = _layers_by_rows(self._model)
        moments = _moment_tallies(list(readers), self._model)
        observe(
            self._model,
            [
                *(sampled_rows(layer, each, len(self._indices)) for layer, each in moments.items()),
                *(whole_tensor(value, each) for value, each in ranges.items()),
                *(whole_tensor(value, each) for value, each in channels.items()),
                *(whole_tensor(indices, reach[table]) for table, indices in lookups),
            ],
            self._indices,
            self._progress,
        )
        barely_reached = {t.value.id for t, tally in reach.items() if tally.share <= _BARELY}
        barely_reached.update(
            layer.op.operands[1].id
            for first, tally in moments.items()
            if tally.rows_seen <= _BARELY * len(self._indices)
            for layer in readers[first]
        )
        # Each covariance is dropped as soon as it is factorized.
        saved = in_parallel(
            lambda key: self._save_factors(readers[key], moments.pop(key).moments()), readers
        )
        return _Statistics(
            {v.id: found for v, tally in ranges.items() if (found := tally.range(self._bits))},
            {
                v.id: found
                for v, tally in ranges.items()
                if (found := tally.range(BITS_FOR_HEADROOM))
            },
            {v.id: seen for v, tally in channels.items() if (seen := tally.channels())},
            barely_reached,
            set().union(*saved),
        )

    def _save_factors(self, layers: list[Layer], moments: Moments) -> set[str]:
        """The entries that were written for layers that see the same rows."""
        entries = set()
        for entry, layer in {_entry(layer): layer for layer in layers}.items():
            if factors := factorize(moments, centred=layer.bias is not None):
                self._cache.put(entry, factors)
                entries.add(entry)
        return entries


def _entry(layer: Layer) -> str:
    return f"factors {layer.rows_key} {layer.bias is not None}"


def _scaled_at_runtime(graph: ConstraintGraph) -> list[Value]:
    return [
        anchor.value
        for site in graph.sites
        for anchor in site.operands
        for kernel in site.kernels
        if (format := graph.format(anchor, kernel)) and format.is_dynamic
    ]


def _lookups(model: FloatModel) -> list[tuple[Weight, Value]]:
    """Each table that the main graph looks rows up in, with the indices."""
    block = onnx.main_block(model.module)
    return [
        (weight, user.operands[1])
        for weight in model.constants.weights.values()
        for user in weight.value.users
        if is_lookup(user) and user.block is block and user.operands[0] is weight.value
    ]


def _layers_by_rows(model: FloatModel) -> dict[Layer, list[Layer]]:
    """The layers whose input can be watched, under the first of those that see the same rows."""
    alike = defaultdict(list)
    for weight in model.constants.weights.values():
        if weight.layer and weight.layer.input in model.shapes:
            alike[weight.layer.rows_key].append(weight.layer)
    return {layers[0]: layers for layers in alike.values()}


def _moment_tallies(layers: Sequence[Layer], model: FloatModel) -> dict[Layer, MomentTally]:
    """Covariances for the layers, cut into parts until together they fit beside the model."""
    weight_bytes = sum(weight.array.nbytes for weight in model.constants.weights.values())
    widest = _WIDEST_PART
    while True:
        parts = {layer: _fewest_parts(layer.field, widest) for layer in layers}
        total = sum(4 * layer.groups * layer.field**2 // count for layer, count in parts.items())
        if total <= max(_LEAST_MOMENT_BYTES, weight_bytes // 8) or widest == 1:
            return {each: MomentTally(each.groups, each.field, n) for each, n in parts.items()}
        widest //= 2


def _fewest_parts(field: int, widest: int) -> int:
    return next(parts for parts in range(-(-field // widest), field + 1) if field % parts == 0)
