"""Pins and ties: name patterns, turned into limits on sites."""

from collections.abc import Callable, Iterable, Iterator
from difflib import get_close_matches
from fnmatch import fnmatchcase

from quantsat.ir.core import CONSTANTS, FUNCTIONS, Module, Operation, Value
from quantsat.ir.errors import InputError
from quantsat.solver.graph.model import ConstraintGraph, Site
from quantsat.solver.options import Demands, split_pin
from quantsat.solver.read.aliases import aliases
from quantsat.solver.read.branches import is_branch
from quantsat.solver.read.hints import Origins
from quantsat.solver.targets import FLOAT

_NAMES_SUGGESTED = 5

Pins = dict[str, dict[Site, str]]
"""For each pin, the name of the kernel that it demands of each site."""
Ties = dict[str, list[list[Site]]]
"""For each tie, the groups of sites that take kernels of one name."""


class Patterns:
    """A pattern matches an op by its location (such as a node's name), a result, or its kind."""

    def __init__(
        self,
        module: Module,
        demands: Demands,
        kept_float: Callable[[list[Operation]], Iterable[Operation]] = iter,
    ) -> None:
        """`kept_float` gives all the ops that stay float if the given ones are to."""
        self._module, self._origins = module, Origins()
        self._pins = {pin: self._matching(split_pin(pin)[0], "pin") for pin in demands.pin}
        for pin, ops in self._pins.items():
            if split_pin(pin)[1] == FLOAT:
                self._pins[pin] = list(kept_float(ops))
        self._ties = {pattern: self._matching(pattern, "tie") for pattern in demands.tie}
        self.pinned_float = {
            op: pin for pin, ops in self._pins.items() if split_pin(pin)[1] == FLOAT for op in ops
        }
        self.notes: list[str] = []

    def is_pinned(self, value: Value, choice: str) -> bool:
        """Whether a pin demands this of the constant, or of an op that reads it."""
        ops = {value.owner, *value.users}
        pins = (matched for pin, matched in self._pins.items() if split_pin(pin)[1] == choice)
        return any(not ops.isdisjoint(matched) for matched in pins)

    def pins(self, graph: ConstraintGraph) -> Pins:
        sites = _sites_by_op(graph)
        return {f"pin.{pin}": self._pinned(graph, pin, sites) for pin in self._pins}

    def ties(self, graph: ConstraintGraph) -> Ties:
        """A tie's ops are one group, and their weights another."""
        sites = _sites_by_op(graph)
        found = {}
        for pattern, ops in self._ties.items():
            own = [site for op in ops for site in sites.get(op, []) if not site.is_constant]
            weights = [site for op in ops for site in self._weights_of(graph, op)]
            groups = (
                [site for site in dict.fromkeys(group) if len(site.kernels) > 1]
                for group in (own, weights)
            )
            found[f"tie.{pattern}"] = [group for group in groups if len(group) > 1]
        return found

    def _pinned(
        self, graph: ConstraintGraph, pin: str, sites: dict[Operation, list[Site]]
    ) -> dict[Site, str]:
        _, wanted = split_pin(pin)
        pinned: dict[Site, str] = {}
        unable, offered = [], set()
        for op in self._pins[pin]:
            own, constants = sites.get(op, []), _constants_among(graph, op.operands)
            able = [site for site in own if _offers(site, wanted)]
            if wanted == FLOAT or not able:
                candidates = constants if wanted == FLOAT else self._weights_of(graph, op)
                able += [site for site in candidates if _offers(site, wanted)]
            pinned |= dict.fromkeys(able, wanted)
            offered |= {kernel.name for site in own + constants for kernel in site.kernels}
            if own and not able and op.name not in CONSTANTS:
                unable.append(own[0])
        reasons = ((site.op.place, self._why_not(graph, site, wanted)) for site in unable)
        why = next((f" ({place}: {reason})" for place, reason in reasons if reason), "")
        if not pinned and (unable or wanted != FLOAT):
            choices = ", ".join(sorted(offered or [FLOAT]))
            raise InputError(
                f"no op that it matches can be {wanted}{why}; try {choices}", f"pin {pin}"
            )
        if unable:
            why = why or f" ({unable[0].op.place}: the target has no such kernel for its kind)"
            self.notes.append(
                f"The pin {pin} leaves out {len(unable)} of the ops that it matches, "
                f"which cannot be {wanted}{why}."
            )
        return pinned

    def _why_not(self, graph: ConstraintGraph, site: Site, wanted: str) -> str | None:
        if wanted in site.refusals or wanted not in graph.target.formats:
            return site.refusals.get(wanted)
        weights = [each for each in self._weights_of(graph, site.op) if len(each.kernels) > 1]
        return "its weights cannot be stored so" if weights else "it has no weights to quantize"

    def _weights_of(self, graph: ConstraintGraph, op: Operation) -> list[Site]:
        """A weight format is for the op's largest constant, not for its bias as well."""
        return _constants_among(graph, map(self._origins, op.operands))[:1]

    def _matching(self, pattern: str, kind: str) -> list[Operation]:
        named = [(op, name) for op in self._module.walk() for name in _names(op)]
        found = [op for op, name in named if name == pattern or fnmatchcase(name, pattern)]
        if found:
            return list(dict.fromkeys(found))
        names = list(dict.fromkeys(name for _, name in named))
        stem = pattern.strip("*").casefold()
        near = [name for name in names if stem in name.casefold()]
        near = near or get_close_matches(pattern, names, _NAMES_SUGGESTED, cutoff=0.3) or names
        raise InputError(
            f"it matches no op; near names are {', '.join(near[:_NAMES_SUGGESTED])}",
            f"{kind} {pattern}",
        )


def _names(op: Operation) -> Iterator[str]:
    if op.name not in FUNCTIONS and not is_branch(op):
        names = (op.location, *(result.id for result in op.results), op.name, *aliases(op))
        # MLIR writes a named location as loc("conv1").
        yield from (name.removeprefix('loc("').removesuffix('")') for name in names if name)


def _sites_by_op(graph: ConstraintGraph) -> dict[Operation, list[Site]]:
    sites: dict[Operation, list[Site]] = {}
    for site in graph.sites:
        sites.setdefault(site.op, []).append(site)
    return sites


def _constants_among(graph: ConstraintGraph, values: Iterable[Value]) -> list[Site]:
    """The sites of the constants, those with the most formats to choose from first."""
    sources = map(graph.sources.get, values)
    sites = [
        source.site for source in sources if source and source.site and source.site.is_constant
    ]
    return sorted(sites, key=lambda site: -len(site.kernels))


def _offers(site: Site, name: str) -> bool:
    return any(kernel.name == name for kernel in site.kernels)
