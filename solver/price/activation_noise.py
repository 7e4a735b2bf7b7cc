"""The output noise from rounding each activation to a fixed scale.

Each is measured in its coarsest format. The noise of the others follows, since it grows with the
square of the scale. One that only matrix products read needs no run, as their gains are known.
"""

from collections.abc import Container, Mapping, Sequence

from quantsat.ir.core import Operation, Value
from quantsat.ir.interfaces import as_linear
from quantsat.solver.calibrate.ranges import is_calibrated
from quantsat.solver.encode.types import type_from_range
from quantsat.solver.graph.model import Anchor, ConstraintGraph
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.grouping import noise_of_each
from quantsat.solver.measure.probes import Probes
from quantsat.solver.measure.running import FakeQuantization
from quantsat.solver.price.weight_noise import WeightNoise
from quantsat.solver.progress import Progress
from quantsat.solver.targets import FLOAT, Format

_MOST_GROUPS = 96  # A model has several times as many activations as weights.


def activation_noise(
    graph: ConstraintGraph,
    model: FloatModel,
    indices: Sequence[int],
    weights: Mapping[str, WeightNoise],
    progress: Progress,
) -> dict[str, float]:
    """By value id, the noise over the square of the scale."""
    coarsest = _coarsest_formats(graph)
    known = {
        value.id: noise
        for value in coarsest
        if (noise := _through_products(value, _rounded_users(graph, value), weights))
    }
    stand_ins = {v: _stand_in(graph, v, coarsest) for v in coarsest if v.id not in known}
    roundings = {
        value: FakeQuantization(type_from_range(*coarsest[value]), _rounded_users(graph, value))
        for value in dict.fromkeys(stand_ins.values())
    }
    if not roundings:
        return known
    # These errors are independent from place to place, so fewer samples show them than a weight's.
    probes = Probes(model, indices[: max(len(indices) * 2 // 3, 1)], roundings)
    noises = noise_of_each(
        list(roundings), probes.rounding, progress, (0.65, 0.85), (), _MOST_GROUPS
    )
    return known | {
        value.id: noises[stand_in] / roundings[stand_in].type.scales[0] ** 2
        for value, stand_in in stand_ins.items()
    }


def _through_products(
    value: Value, users: Sequence[Operation], weights: Mapping[str, WeightNoise]
) -> float | None:
    layers = [as_linear(user) for user in users]
    if not all(each and each.input is value and not each.window for each in layers):
        return None
    readers = [weights.get(user.operands[1].id) for user in users]
    if not all(each and not each.is_unreached for each in readers):
        return None
    return sum(each.gain * float(each.channel_powers.sum()) / 12 for each in filter(None, readers))


def _coarsest_formats(graph: ConstraintGraph) -> dict[Value, tuple[Anchor, Format]]:
    """Each tensor that may be rounded to a fixed scale, with its coarsest such format."""
    found: dict[Value, tuple[Anchor, Format]] = {}
    for site in graph.sites:
        for kernel in site.kernels:
            for anchor in site.anchors:
                format, other = graph.format(anchor, kernel), found.get(anchor.value)
                if (
                    format
                    and is_calibrated(format)
                    and not (other and other[1].bits <= format.bits)
                ):
                    found[anchor.value] = anchor, format
    return found


def _stand_in(graph: ConstraintGraph, value: Value, rounded: Container[Value]) -> Value:
    """Rounding before an op that only passes elements on is the same as rounding after it."""
    while len(graph.uses(value)) == 1 == len(value.users):
        site = graph.uses(value)[0].site
        if not (site and site.is_exact and len(site.results) == 1):
            break
        if site.results[0].value not in rounded:
            break
        value = site.results[0].value
    return value


def _rounded_users(graph: ConstraintGraph, value: Value) -> list[Operation]:
    """Of a tensor that is always computed in float, only some users get a rounded copy."""
    if graph.sources[value].formats != [FLOAT]:
        return list(value.users)
    return [use.site.op for use in graph.uses(value) if use.site and use.formats != [FLOAT]]
