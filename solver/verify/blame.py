"""Finding the layer that makes a model far noisier than its prices say.

An error can cross a threshold that no probe did, as before a logarithm or a rounded duration.
Lower limits on the predicted noise do not help then, since that layer looks free.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cache

from quantsat.solver.graph.model import Picks, Site
from quantsat.solver.solve.planner import Planner
from quantsat.solver.targets import FLOAT
from quantsat.solver.verify.candidates import Candidate
from quantsat.solver.verify.layers import integer_parts, undoable_layers, undone

# The prices are seldom off by more than a third of this where nothing is amiss.
_FAR_WORSE = 10
_NEGLIGIBLE_NOISE = 1e-4
_MOST_LAYERS = 16
_REASON = "its error was measured to be far larger than predicted"


class Blame:
    def __init__(self, planner: Planner, noise_with: Callable[[Picks], float]) -> None:
        self._planner, self._graph, self._noise_with = planner, planner.pricer.graph, noise_with
        self._searches_left = _MOST_LAYERS

    def __call__(self, candidate: Candidate) -> bool:
        """Rule out what one layer took, if it is to blame, and say whether one was."""
        picks, noise = candidate.plan.picks, candidate.verdict.noise
        if noise < max(_FAR_WORSE * candidate.plan.costs.noise, _NEGLIGIBLE_NOISE):
            return False
        if self._searches_left and self._rule_out_worst(picks, noise):
            self._searches_left -= 1
            self._planner.forget_kernels()
            return True
        self._searches_left = 0  # All layers share the excess, so a lower limit is the remedy.
        return False

    def _rule_out_worst(self, picks: Picks, noise: float) -> bool:
        layers = undoable_layers(self._planner, picks)
        too_much = noise / _FAR_WORSE

        def up_to(count: int) -> Picks:
            return undone(picks, layers[count:])

        noise_up_to = cache(lambda count: self._noise_with(up_to(count)))
        count = bisect_left(range(len(layers)), too_much, key=noise_up_to)
        if count == 0:
            return False
        before, after = noise_up_to(count - 1), noise_up_to(count)
        if after - before < too_much / 2:
            return False
        ops = [site for site in layers[count - 1] if not site.is_constant]
        weights_alone = undone(up_to(count), [integer_parts(self._graph, layers[count - 1], picks)])
        if weights_alone != up_to(count) and self._noise_with(weights_alone) < (before + after) / 2:
            for site in ops:
                site.refuse(site.kernels, _REASON)
        else:
            self._rule_out_formats(layers[count - 1], picks)
        return True

    def _rule_out_formats(self, layer: Iterable[Site], picks: Picks) -> None:
        """The formats that its constants took, and the coarser ones."""
        formats = self._graph.target.formats
        for site in layer:
            if site.is_constant and (taken := formats.get(picks[site].name)):
                offered = [kernel for kernel in site.kernels if kernel.name != FLOAT]
                site.refuse((k for k in offered if formats[k.name].bits <= taken.bits), _REASON)
