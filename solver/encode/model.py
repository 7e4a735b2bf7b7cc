"""The numbers of a whole model under its picks: all that a back end needs to write it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from quantsat.ir.core import Value
from quantsat.ir.tensors import Array, known_value
from quantsat.solver.encode.encoder import Encoder
from quantsat.solver.encode.types import grid_of
from quantsat.solver.encode.weights import EncodedWeight
from quantsat.solver.graph.kernels import can_feed
from quantsat.solver.graph.model import Anchor, ConstraintGraph, Picks, Site
from quantsat.solver.read.weights import Constants, Weight
from quantsat.solver.targets import Format, Kernel
from quantsat.solver.workers import in_parallel

# By its bits: half of what a sum holds, which leaves the other half for the products. A sum of 64
# bits is rescaled from its lowest 48.
_LARGEST_BIAS = {32: 2.0**30, 64: 2.0**46}


class StoredWeight(NamedTuple):
    """One weight in one format, and the anchors that see it so."""

    weight: Weight
    format: Format
    anchors: list[Anchor]


@dataclass(frozen=True)
class Encoding:
    graph: ConstraintGraph
    picks: Picks
    weights: list[tuple[StoredWeight, EncodedWeight]]
    biases: dict[Value, Array]
    """Those that are corrected for their weights' mean error."""
    divisors: dict[Site, Array]
    """For each site that smooths its input, what each channel is divided by."""


def encode_model(
    graph: ConstraintGraph,
    picks: Picks,
    constants: Constants,
    encoder: Encoder,
    smoothings: Mapping[Value, Array],
) -> Encoding:
    """`smoothings` has the divisors of each input that may be smoothed."""
    divisors = {
        site: smoothings[site.operands[0].value]
        for site, kernel in picks.items()
        if (format := graph.input_format(site, kernel)) and format.smoothed
    }

    def encode(stored: StoredWeight) -> EncodedWeight:
        layers = [use.site for use in stored.anchors if use.site and use.index == 1]
        smoothing = next((divisors[site] for site in layers if site in divisors), None)
        needed = (_scales_for_bias(graph, site, picks[site], encoder) for site in layers)
        floors = [scales for scales in needed if scales is not None]
        least_scales = reduce(np.maximum, floors) if floors else None
        return encoder.encode(stored.weight, stored.format, smoothing, least_scales)

    stored = list(stored_weights(graph, picks, constants))
    weights = list(zip(stored, in_parallel(encode, stored), strict=True))
    corrections = (encoder.corrected_bias(each.weight, encoded) for each, encoded in weights)
    biases = {bias: array for each in corrections for bias, array in each.items()}
    return Encoding(graph, picks, weights, biases, divisors)


def stored_weights(
    graph: ConstraintGraph, picks: Picks, constants: Constants
) -> Iterator[StoredWeight]:
    """A user that cannot take a weight in its own format gets a copy in another."""
    for value, weight in constants.weights.items():
        source = graph.sources[value]
        assert source.site is not None
        own = picks[source.site].name
        by_format = {own: [source]}
        for use in graph.uses(value):
            assert use.site is not None
            kernel = picks[use.site]
            if graph.format(use, kernel):
                name = own if can_feed(graph, own, use, kernel) else use.format_in(kernel)
                by_format.setdefault(name, []).append(use)
        for name, anchors in by_format.items():
            format = graph.target.formats.get(name)
            if format and format.weights and format.encoding == "integer":
                yield StoredWeight(weight, format, anchors)


def _scales_for_bias(
    graph: ConstraintGraph, site: Site, kernel: Kernel, encoder: Encoder
) -> Array | None:
    """The finest weight scales at which a layer's bias fits, if its scale follows from them."""
    input, bias = site.operands[0], site.operands[-1]
    input_format, format = (graph.format(anchor, kernel) for anchor in (input, bias))
    if not (input_format and format and format.scale_from == "operands"):
        return None
    array = known_value(bias.value, encoder.module)
    assert array is not None
    return np.asarray(
        np.abs(array) / grid_of(input, input_format).scale / _LARGEST_BIAS[format.bits]
    )
