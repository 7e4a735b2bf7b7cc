"""The metrics that fit a model's outputs, and the user's demands on them."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from quantsat.ir.errors import InputError
from quantsat.ir.tensors import Array
from quantsat.solver.metrics.accuracy import ACCURACY_DROP, Accuracy
from quantsat.solver.metrics.agreement import AGREEMENT, SameClasses, SameDetections, SameLabels
from quantsat.solver.metrics.cosine import COSINE, Cosine
from quantsat.solver.metrics.detections import Detections
from quantsat.solver.metrics.kinds import Look
from quantsat.solver.metrics.kl import KL, KL_PER_NOISE, Divergence
from quantsat.solver.metrics.margins import Margins
from quantsat.solver.metrics.metric import Metric, Run, Scale
from quantsat.solver.metrics.own import SCORE_DROP, OwnScore, ScoreDrop
from quantsat.solver.metrics.perplexity import Perplexity
from quantsat.solver.metrics.sqnr import SQNR, noise_of
from quantsat.solver.options import OutputKind, QuantizeOptions
from quantsat.solver.read.decoding import Decoding

SCALES = (SQNR, AGREEMENT, KL, COSINE, ACCURACY_DROP, SCORE_DROP)


@dataclass(frozen=True)
class Demand:
    scale: Scale
    figure: float
    outputs: frozenset[str] | None = None
    """If it is not for all, those that the user's own demands leave to it."""
    is_stated: bool = True

    @property
    def limit(self) -> float:
        return self.scale.as_loss(self.figure)

    @property
    def phrase(self) -> str:
        remark = "" if self.is_stated else " (the default)"
        return f"{self.scale.option} {self.figure:g}{remark}"

    def concerns(self, scale: Scale, output: str | None) -> bool:
        return scale is self.scale and (self.outputs is None or output in self.outputs)


def stated_demands(options: QuantizeOptions, score: OwnScore | None) -> list[Demand]:
    if options.max_accuracy_drop is not None and not options.labels:
        raise InputError("needs the samples' labels", ACCURACY_DROP.option)
    figures = vars(options) | {SCORE_DROP.option: score.max_drop if score else None}
    return [Demand(each, figure) for each in SCALES if (figure := figures[each.option]) is not None]


def expects_scores(demands: Iterable[Demand]) -> bool:
    return any(each.scale in (AGREEMENT, KL, ACCURACY_DROP) for each in demands)


@dataclass(frozen=True)
class Task:
    kinds: Mapping[str, OutputKind]
    metrics: Sequence[Metric]
    decoding: Decoding | None

    @classmethod
    def of(
        cls,
        kinds: Mapping[str, OutputKind],
        looks: Mapping[str, Look],
        detections: Detections | None,
        labels: Array | None,
        score: OwnScore | None,
        decoding: Decoding | None,
        runs: Callable[[], Iterable[Run]],
    ) -> "Task":
        """`runs` gives the float model's."""
        metrics = [*_of_decisions(kinds, looks, detections, runs)]
        if decoding is None:
            metrics += _of_vectors(kinds, looks)
        elif not decoding.encoder_inputs:  # Else the text is the float model's own.
            metrics += (
                Perplexity(look.scores(n, "scores"), decoding, runs()) for n, look in looks.items()
            )
        if labels is not None:
            metrics.append(_accuracy(metrics, labels, runs()))
        if score:
            metrics.append(ScoreDrop(score, runs()))
        return cls(kinds, metrics, decoding)

    def by_default(self, sqnr_db: float, outputs: frozenset[str] | None) -> Demand:
        if self.decoding:
            return Demand(KL, round(KL_PER_NOISE * noise_of(sqnr_db), 9), is_stated=False)
        return Demand(SQNR, sqnr_db, outputs, is_stated=False)

    def metrics_for(self, demand: Demand) -> list[Metric]:
        found = [each for each in self.metrics if each.scale is demand.scale]
        if not found and demand.scale is not SQNR:
            raise InputError(f"fits no output: {self._described()}", demand.scale.option)
        return found

    def unguarded_by(self, demands: Iterable[Demand]) -> frozenset[str]:
        """The outputs that could be anything, for all that these demands say."""
        left = {name for name, kind in self.kinds.items() if kind != "state"}
        for demand in demands:
            if demand.scale in (SQNR, SCORE_DROP):
                return frozenset()
            left -= {each.output for each in self.metrics_for(demand)}
            if demand.scale is not COSINE:  # Labels and rows beside the scores follow from them.
                left -= {name for name in left if self.kinds[name] in ("labels", "detections")}
        return frozenset(left)

    def _described(self) -> str:
        kinds = (f"'{name}' has {kind}" for name, kind in self.kinds.items() if kind != "state")
        return f"{', '.join(kinds)}. If that is wrong, say so with output_kind NAME=KIND"


def _of_decisions(
    kinds: Mapping[str, OutputKind],
    looks: Mapping[str, Look],
    detections: Detections | None,
    runs: Callable[[], Iterable[Run]],
) -> Iterator[Metric]:
    scored = [name for name in looks if kinds[name] in ("scores", "pixel-scores")]
    for name in scored:
        scores = looks[name].scores(name, kinds[name])
        decisions = looks[name].size / max(looks[name].shape[scores.axis], 1)
        yield SameClasses(decisions, Margins.fitted(scores, runs()))
        yield Divergence(scores)
    if detections and "detections" in kinds.values():
        yield SameDetections(1, detections)
    # Beside scores, labels are most often their winners, and have no margins to go by.
    for name in () if scored else (name for name in looks if kinds[name] == "labels"):
        yield SameLabels(looks[name].size, name)


def _of_vectors(kinds: Mapping[str, OutputKind], looks: Mapping[str, Look]) -> Iterator[Metric]:
    wanted = ("embedding",) if "embedding" in kinds.values() else ("scores", "values")
    for name, look in looks.items():
        if kinds[name] in wanted and look.is_float and look.size > 1:
            yield Cosine(name, -1 if len(look.shape) in (2, 3) and look.shape[-1] > 1 else None)


def _accuracy(metrics: Sequence[Metric], labels: Array, runs: Iterable[Run]) -> Accuracy:
    deciding = [each for each in metrics if isinstance(each, SameClasses | SameLabels)]
    if len(deciding) != 1:
        found = ", ".join(f"'{each.output}'" for each in deciding) or "none"
        raise InputError(
            f"are for one output that has scores or labels, and the model has {found}. Say what "
            "the outputs are with output_kind NAME=KIND",
            "labels",
        )
    (metric,) = deciding
    margins = metric.margins if isinstance(metric, SameClasses) else None
    return Accuracy.fitted(metric.output, margins, labels, runs)
