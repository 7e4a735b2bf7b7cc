"""What each output is, which decides the metrics that fit it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

import numpy as np

from quantsat.ir.core import Value
from quantsat.ir.errors import InputError
from quantsat.ir.interfaces import Trait, as_linear, has_trait
from quantsat.ir.tensors import Array
from quantsat.solver.metrics.detections import Detections
from quantsat.solver.metrics.outputs import ByOutput, is_float, real_positions, sample_count
from quantsat.solver.metrics.scores import Scores
from quantsat.solver.options import OutputKind, split_kind
from quantsat.solver.read.program import Program
from quantsat.solver.read.values import is_constant
from quantsat.solver.samples.feeds import Feed

_NAMES_SCORES = re.compile("logit|prob|score|class", re.IGNORECASE)
_NAMES_VECTORS = re.compile("embed|hidden|feature|pool|latent", re.IGNORECASE)
_SHORTEST_EMBEDDING = 32
_COLOURS = (1, 3, 4)
_MOST_STEPS_AFTER_A_LAYER = 6


@dataclass(frozen=True)
class Look:
    """What a few samples show of an output."""

    shape: tuple[int, ...]
    is_float: bool
    size: float
    """The elements of one sample, padding aside."""
    is_between_0_and_1: bool = False
    distributions: tuple[int, ...] = ()
    """The axes, of the second and the last, along which it has probabilities or their logs."""

    @classmethod
    def of(cls, seen: Sequence[tuple[Feed, Array]]) -> Self:
        arrays = [np.atleast_1d(array) for _, array in seen]
        samples = sum(sample_count(array, feed) for feed, array in seen)
        reals = (real_positions(array, feed) for feed, array in seen)
        shares = (1 if real is None else real.mean() for real in reals)
        size = sum(each.size * share for each, share in zip(arrays, shares, strict=True)) / samples
        if not all(map(is_float, arrays)):
            return cls(arrays[0].shape, False, float(size))
        is_bounded = all(((each >= 0) & (each <= 1)).all() for each in arrays)
        chances = arrays[0] if is_bounded else np.exp(arrays[0])
        axes = [axis for axis in (-1, 1)[: chances.ndim] if chances.shape[axis] > 1]
        summing = tuple(a for a in axes if np.allclose(chances.sum(a, np.float64), 1, atol=0.01))
        return cls(arrays[0].shape, True, float(size), is_bounded, summing)

    def scores(self, name: str, kind: OutputKind) -> Scores:
        return Scores(name, 1 if kind == "pixel-scores" else -1, self.is_between_0_and_1)


def looks_of(seen: Sequence[tuple[Feed, ByOutput]]) -> dict[str, Look]:
    """Of the outputs that every batch has."""
    names = (name for name in seen[0][1] if all(name in outputs for _, outputs in seen))
    return {name: Look.of([(feed, outputs[name]) for feed, outputs in seen]) for name in names}


def stated_kinds(statements: Iterable[str], program: Program) -> dict[str, OutputKind]:
    """What the user says, and which outputs are a decoder's cache."""
    names = program.output_names
    has_past = any(name.startswith("past") for name in program.input_names)
    kinds: dict[str, OutputKind] = {
        n: "state" for n in names if has_past and n.startswith("present")
    }
    if program.decoding:
        kinds[names[0]] = "scores"
    for statement in statements:
        pattern, kind = split_kind(statement)
        if not (matched := [n for n in names if n == pattern or fnmatchcase(n, pattern)]):
            listed = ", ".join(map(repr, names[:10]))
            raise InputError(
                f"no output matches; the model has {listed}", f"output_kind {statement}"
            )
        if program.decoding and kind != "scores":
            raise InputError("a decoder's logits are scores", f"output_kind {statement}")
        kinds |= dict.fromkeys(matched, kind)
    if [*kinds.values()].count("state") == len(names):
        if statements:
            raise InputError("every output is state, so nothing is left to score", "output_kind")
        return {}
    return kinds


def output_kinds(
    program: Program,
    looks: Mapping[str, Look],
    detections: Detections | None,
    stated: Mapping[str, OutputKind],
    *,
    expects_scores: bool,
) -> dict[str, OutputKind]:
    """A demand that `expects_scores` says what a model's one output is, unless its name objects."""
    values = dict(zip(program.output_names, program.outputs, strict=True))
    is_alone = sum(look.is_float for look in looks.values()) == 1

    def kind_of(name: str, look: Look) -> OutputKind:
        if kind := stated.get(name):
            _require_fit(name, look, kind, detections)
            return kind
        if detections and name in (*detections.axes, *detections.counts):
            return "detections"
        if not look.is_float:
            return "labels"
        if _NAMES_VECTORS.search(name) and not _NAMES_SCORES.search(name):
            return "embedding"
        is_said = look.distributions or _NAMES_SCORES.search(name) or (expects_scores and is_alone)
        return _by_shape(look, bool(is_said), name in values and _follows_a_layer(values[name]))

    return {**stated, **{name: kind_of(name, look) for name, look in looks.items()}}


def _by_shape(look: Look, has_scores: bool, follows_a_layer: bool) -> OutputKind:
    shape = look.shape
    if len(shape) < 4:
        if len(shape) > 1 and (has_scores or follows_a_layer):
            return "pixel-scores" if look.distributions == (1,) else "scores"
        return "embedding" if len(shape) > 1 and shape[-1] >= _SHORTEST_EMBEDDING else "values"
    # An image's height and width are alike, and its classes are what is left.
    is_last = abs(shape[1] - shape[2]) < abs(shape[-1] - shape[-2])
    axis = look.distributions[0] if look.distributions else -1 if is_last else 1
    if has_scores or (follows_a_layer and shape[axis] not in _COLOURS):
        return "scores" if axis == -1 else "pixel-scores"
    return "values"


def _follows_a_layer(value: Value) -> bool:
    """Whether it is a layer's result, but for its bias and its shape."""
    for _ in range(_MOST_STEPS_AFTER_A_LAYER):
        if (op := value.producer) is None or as_linear(op):
            return op is not None
        varying = [each for each in op.operands if not _is_fixed(each)]
        is_view = has_trait(op, Trait.VIEW) or has_trait(op, Trait.REARRANGES)
        if not (varying and (is_view or (len(op.operands), len(varying)) == (2, 1))):
            break
        value = varying[0]
    return False


def _is_fixed(value: Value) -> bool:
    """A constant, or one that is broadcast."""
    while (op := value.producer) and len(op.operands) == 1:
        value = op.operands[0]
    return is_constant(value)


def _require_fit(name: str, look: Look, kind: OutputKind, detections: Detections | None) -> None:
    faults = {
        "scores": not look.is_float and "it has no floats",
        "pixel-scores": not (look.is_float and len(look.shape) > 1) and "it has no float channels",
        "embedding": not look.is_float and "it has no floats",
        "labels": look.is_float and "it has floats",
        "detections": not (detections and name in detections.axes) and "no op selects its rows",
    }
    if fault := faults.get(kind):
        raise InputError(f"the output '{name}' cannot be {kind}: {fault}", "output_kind")
