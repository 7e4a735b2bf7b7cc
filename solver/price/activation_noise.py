"""The output noise from rounding each activation to a fixed scale.

Each is measured in its coarsest format. The noise of the others follows, since it grows with the
square of the scale.
"""

from collections.abc import Container, Sequence

from quantsat.ir.core import Operation, Value
from quantsat.solver.calibrate.ranges import is_calibrated
from quantsat.solver.encode.types import type_from_range
from quantsat.solver.graph.model import Anchor, ConstraintGraph
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.grouping import noise_of_each
from quantsat.solver.measure.probes import Probes
from quantsat.solver.measure.running import FakeQuantization
from quantsat.solver.progress import Progress
from quantsat.solver.targets import FLOAT, Format


def activation_noise(
    graph: ConstraintGraph, model: FloatModel, indices: Sequence[int], progress: Progress
) -> dict[str, float]:
    """By value id, the noise over the square of the scale."""
    coarsest = _coarsest_formats(graph)
    stand_ins = {value: _stand_in(graph, value, coarsest) for value in coarsest}
    roundings = {
        value: FakeQuantization(type_from_range(*coarsest[value]), _rounded_users(graph, value))
        for value in dict.fromkeys(stand_ins.values())
    }
    if not roundings:
        return {}
    probes = Probes(model, indices, roundings)
    noises = noise_of_each(list(roundings), probes.rounding, progress, (0.65, 0.85))
    return {
        value.id: noises[stand_in] / roundings[stand_in].type.scales[0] ** 2
        for value, stand_in in stand_ins.items()
    }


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
