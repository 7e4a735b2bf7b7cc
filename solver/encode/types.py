"""The quantized type of every anchor, once kernels are picked."""

from collections.abc import Mapping

from quantsat.ir.types import FloatType, QuantizedType, ShapedType, element_type
from quantsat.solver.encode.grid import Grid, covering_grid, quantized_type
from quantsat.solver.graph.model import Anchor, Cluster, ConstraintGraph, Picks, Site
from quantsat.solver.ranges import BITS_FOR_HEADROOM, ChannelRanges
from quantsat.solver.targets import Format, Kernel

Types = dict[Anchor, QuantizedType]
"""Anchors that are float, or scaled at run time, have no entry."""
SharedTypes = dict[tuple[Cluster, str, str], QuantizedType]
"""By cluster, and by the names of the format and the expressed type."""


def assign_types(graph: ConstraintGraph, picks: Picks, given: Types | None = None) -> Types:
    """Types from ranges, except for the anchors whose type is `given`."""
    types: Types = {}
    shared: SharedTypes = {}
    for site, kernel in picks.items():
        types |= site_types(graph, site, kernel, given or {}, shared)
    return types


def site_types(
    graph: ConstraintGraph,
    site: Site,
    kernel: Kernel,
    given: Mapping[Anchor, QuantizedType],
    shared: SharedTypes,
) -> Types:
    """`shared` keeps the type of each cluster, so that it is worked out once."""
    formats = graph.formats(site, kernel)
    types: Types = {}
    for anchor, format in formats.items():
        if format.scale_from == "range" and format.encoding == "integer":
            key = anchor.cluster, anchor.format_in(kernel), _expressed(anchor).name
            if (type := given.get(anchor) or shared.get(key)) is None:
                type = shared[key] = type_from_range(anchor, format)
            types[anchor] = type
    for anchor, format in formats.items():
        # A constant bias is rounded where it is used, as only its user knows the scale.
        if format.is_derived and anchor.kind == "operand":
            origins = [types[origin] for origin in scale_origins(site, format)]
            types[anchor] = _derived_type(anchor, format, origins)
    return types


def type_from_range(anchor: Anchor, format: Format) -> QuantizedType:
    channels = channels_of(anchor, format)
    axis = channels.axis if channels else None
    return quantized_type(format, _expressed(anchor), grids_of(anchor, format), axis)


def channels_of(anchor: Anchor, format: Format) -> ChannelRanges | None:
    """With no ranges by channel, even a format that allows more has one scale."""
    return anchor.cluster.channels if format.granularity == "channel" else None


def grids_of(anchor: Anchor, format: Format) -> list[Grid]:
    if channels := channels_of(anchor, format):
        return [covering_grid(range, format) for range in channels.ranges]
    return [grid_of(anchor, format)]


def scale_origins(site: Site, bias: Format) -> list[Anchor]:
    """The anchors whose scales multiply to a bias's."""
    return site.results[:1] if bias.scale_from == "result" else site.operands[:2]


def grid_of(anchor: Anchor, format: Format) -> Grid:
    if format.scale is not None:
        return Grid(format.scale, format.zero_point)
    cluster = anchor.cluster
    range = (format.bits >= BITS_FOR_HEADROOM and cluster.wide_range) or cluster.range
    assert range is not None
    return covering_grid(range, format)


def _derived_type(anchor: Anchor, format: Format, origins: list[QuantizedType]) -> QuantizedType:
    """A bias has the product of its origins' scales, by channel where the last one has channels."""
    *others, last = origins
    factor = others[0].scales[0] if others else 1.0
    grids = [Grid(factor * scale, 0) for scale in last.scales]
    shape = anchor.value.type.shape if isinstance(anchor.value.type, ShapedType) else None
    axis = len(shape) - 1 if shape and last.axis is not None else None
    return quantized_type(format, _expressed(anchor), grids, axis)


def _expressed(anchor: Anchor) -> FloatType:
    expressed = element_type(anchor.value.type)
    assert isinstance(expressed, FloatType)
    return expressed
