"""Measuring the coarsest weights in their own formats, where a model is noisier than predicted.

Their prices are scaled up from a probe at 8 bits. An error of 3 or 4 bits can do more than that
says, as when a ReLU turns it into a shift of the mean.
"""

from collections.abc import Callable
from functools import cache

from quantsat.solver.graph.model import Picks, Site
from quantsat.solver.price.measured import MeasuredEvidence
from quantsat.solver.solve.planner import Planner
from quantsat.solver.targets import Format
from quantsat.solver.verify.candidates import Candidate
from quantsat.solver.verify.layers import integer_parts, undoable_layers, undone

_NOISIER = 1.4
_COARSE_BITS = 4
_LEAST_SHARE = 0.1  # Of the predicted noise.
_MOST_MEASURED = 6


class Repricing:
    def __init__(
        self, planner: Planner, evidence: MeasuredEvidence, noise_with: Callable[[Picks], float]
    ) -> None:
        self._planner, self._evidence, self._noise_with = planner, evidence, noise_with
        self._measured: set[tuple[Site, Format]] = set()

    def __call__(self, candidate: Candidate) -> bool:
        """Raise the prices that were too low, and say whether any was."""
        picks, predicted = candidate.plan.picks, candidate.plan.costs.noise
        if candidate.verdict.noise <= _NOISIER * predicted:
            return False
        graph, is_changed = self._planner.pricer.graph, False
        layers = undoable_layers(self._planner, picks)
        noise_of_the_pins = cache(lambda: self._noise_with(undone(picks, layers)))
        for layer, site in ((each, s) for each in layers for s in each if s.is_constant):
            weight = site.results[0]
            format = graph.format(weight, picks[site])
            if not (format and self._may_measure(site, format)):
                continue
            price = self._evidence.noise(weight, format)
            if price > _LEAST_SHARE * predicted:
                self._measured.add((site, format))
                others = [each for each in layers if each is not layer]
                alone = undone(picks, [*others, integer_parts(graph, layer, picks)])
                added = self._noise_with(alone) - noise_of_the_pins()
                if (factor := added / price) > _NOISIER:
                    self._evidence.corrections[weight.value, format] = factor
                    is_changed = True
        if is_changed:
            self._planner.forget_kernels()
        return is_changed

    def forget(self) -> None:
        self._measured.clear()
        if self._evidence.corrections:
            self._evidence.corrections.clear()
            self._planner.forget_kernels()

    def _may_measure(self, site: Site, format: Format) -> bool:
        """A decoder's weights are probed at 4 bits already."""
        is_coarse = format.weights and format.bits <= _COARSE_BITS and not format.decoding
        is_new = (site, format) not in self._measured
        return is_coarse and is_new and len(self._measured) < _MOST_MEASURED
