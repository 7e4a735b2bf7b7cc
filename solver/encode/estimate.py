"""The error that a format would leave in a layer's output, without encoding its weights."""

import numpy as np

from quantsat.ir.tensors import Array
from quantsat.solver.encode.balance import balancing_divisors
from quantsat.solver.encode.encoder import Encoder
from quantsat.solver.encode.scales import choose_grids, rounding_error
from quantsat.solver.encode.weights import by_column, importance_of, smoothed
from quantsat.solver.read.weights import Weight
from quantsat.solver.targets import Format

_SAMPLED_ELEMENTS = 1 << 16
_FEWEST_SAMPLED_CHANNELS = 32


class ErrorEstimator:
    """Works from an even sample of one weight's channels."""

    def __init__(self, weight: Weight, encoder: Encoder) -> None:
        self.weight, self.matrix, hessian = weight, weight.matrix(), encoder.hessian(weight)
        self._short_scales = encoder.short_scales
        self.importance = importance_of(self.matrix, hessian)
        self._power = hessian.power.reshape(self.importance.shape) if hessian else self.importance
        self._divisors = balancing_divisors(weight, self.matrix, hessian)
        channels = self.matrix.shape[1]
        wanted = max(_SAMPLED_ELEMENTS * channels // self.matrix.size, _FEWEST_SAMPLED_CHANNELS)
        self._sample = np.ascontiguousarray(self.matrix[:, :: max(channels // wanted, 1)])

    def error(self, format: Format, smoothing: Array | None = None) -> float:
        # A scale for the whole tensor follows from its largest weight, which a sample may miss.
        has_one_scale = format.encoding == "integer" and format.granularity == "tensor"
        rows = self.matrix if has_one_scale else self._sample
        smoothing = self._divisors if smoothing is None else smoothing
        rows, importance = smoothed(rows, self.importance, by_column(self.weight, smoothing))
        if format.encoding == "float":
            errors = np.square(rows - rows.astype(np.float16), dtype=np.float64)
            error = float((errors.sum(1) * self._power).sum())
        else:
            blocks = self.weight.blocks(format)
            grids = choose_grids(rows, importance, format, blocks, is_short=self._short_scales)
            error = rounding_error(rows, importance, format, grids)
        return float(error * self.matrix.shape[1] / rows.shape[1])
