"""Why an op of IR with statistics cannot take a kernel that the target has for its kind."""

from quantsat.ir.core import CALLS, RETURNS, Value
from quantsat.ir.dialects.control_flow import BRANCHES
from quantsat.ir.dialects.shapes import shape_of
from quantsat.ir.types import FloatType, element_type
from quantsat.solver.calibrate.declared import EXPRESSED_TYPES, channel_axis
from quantsat.solver.encode.grid import positive_numbers
from quantsat.solver.encode.types import SharedTypes, channels_of, scale_origins, site_types
from quantsat.solver.graph.model import Anchor, ConstraintGraph, Site
from quantsat.solver.graph.propagate import why_no_range
from quantsat.solver.read.hints import HINTS, Origins
from quantsat.solver.targets import Format, Kernel

_CONTROL_FLOW = CALLS | RETURNS | frozenset(BRANCHES)


class TypedLegality:
    def __init__(self, graph: ConstraintGraph, origins: Origins) -> None:
        self._graph, self._origins = graph, origins
        self._types: SharedTypes = {}
        self._unfit: dict[Value, str] = {
            value: reason
            for value, source in graph.sources.items()
            if (reason := self._against_any_format(source))
        }

    def __call__(self, site: Site, kernel: Kernel) -> str | None:
        if (site.op.regions or site.op.name in _CONTROL_FLOW) and site.rewrite != "expressed-only":
            return "only the rewrite expressed-only can be used on control flow"
        formats, may_saturate = self._graph.formats(site, kernel), False
        for anchor, format in formats.items():
            if format.is_dynamic or format.encoding == "float" or format.granularity == "block":
                return f"typed IR cannot hold the format {anchor.format_in(kernel)}"
            if anchor.value in self._unfit:
                return self._unfit[anchor.value]
            if format.weights and (reason := self._against_weights(anchor, format)):
                return reason
            if format.is_derived and (reason := _against_bias(site, anchor, formats)):
                return reason
            if format.scale or format.is_derived:
                may_saturate = True
        return self._saturation(site, kernel, formats) if may_saturate else None

    def _against_any_format(self, source: Anchor) -> str | None:
        value, shared = source.value, source.cluster.range
        expressed = element_type(value.type)
        if not isinstance(expressed, FloatType) or expressed not in EXPRESSED_TYPES:
            return f"%{value.id} is of type {expressed}, which is not quantized"
        if (own := self._graph.ranges.get(value)) and not own.is_finite:
            return f"%{value.id} has no finite range"
        if shared and max(-shared.low, shared.high) > positive_numbers(expressed).high:
            return f"the range of %{value.id} is more than {expressed} can hold"
        return None

    def _against_weights(self, anchor: Anchor, format: Format) -> str | None:
        value = anchor.value
        if not self._origins.constant(value):
            return f"%{value.id} is not constant, as the kernel's weights must be"
        channels, rank = channels_of(anchor, format), len(shape_of(value.type) or ())
        is_hint = anchor.site is not None and anchor.site.op.name in HINTS
        if channels and not is_hint and channels.axis != channel_axis(anchor, format) % rank:
            return f"%{value.id} is already scaled along axis {channels.axis}"
        return None if anchor.cluster.range else why_no_range(anchor)

    def _saturation(self, site: Site, kernel: Kernel, formats: dict[Anchor, Format]) -> str | None:
        """A scale that is fixed, or follows from others, may not cover the value's own range."""
        for anchor, type in site_types(self._graph, site, kernel, {}, self._types).items():
            format, own = formats[anchor], self._graph.ranges.get(anchor.value)
            if own and (format.scale or format.is_derived):
                (first, last), scale = type.storage_range, min(type.scales)
                # One step of slack, as a probability's fixed grid stops just short of 1.
                low, high = ((end - type.zero_points[0]) * scale for end in (first - 1, last + 1))
                if not low <= own.low <= own.high <= high:
                    return f"%{anchor.value.id} does not fit the format {anchor.format_in(kernel)}"
        return None


def _against_bias(site: Site, bias: Anchor, formats: dict[Anchor, Format]) -> str | None:
    """Scales by channel carry over to a bias only along the last axis of the last origin."""
    origins = scale_origins(site, formats[bias])
    if not origins or any(each not in formats or formats[each].is_derived for each in origins):
        return f"the bias %{bias.value.id} has no scale to follow"
    for origin in origins:
        if (channels := channels_of(origin, formats[origin])) and (
            origin is not origins[-1]
            or channels.axis != len(shape_of(origin.value.type) or ()) - 1
            or (shape_of(bias.value.type) or ())[-1:] != (len(channels.ranges),)
        ):
            return (
                f"the bias %{bias.value.id} does not run along the channels of %{origin.value.id}"
            )
    return None
