"""The report on a quantized model: its figures, what was chosen for each layer, and why."""

import math
from collections.abc import Iterator

from quantsat.ir.core import CONSTANTS, Operation, Value
from quantsat.solver.analysis import Analysis
from quantsat.solver.figures import figures_of
from quantsat.solver.graph.model import Site
from quantsat.solver.metrics.sqnr import SQNR, noise_of
from quantsat.solver.price.costs import FREE, Costs, Pricer
from quantsat.solver.read.aliases import layer_name
from quantsat.solver.read.branches import is_branch
from quantsat.solver.report import SIDE_BRANCH, Layer, QuantizationReport
from quantsat.solver.solve.goal import DEFAULT_SQNR_DB, Goal
from quantsat.solver.solve.planner import Plan
from quantsat.solver.targets import FLOAT, FLOAT_KERNEL, Kernel
from quantsat.solver.verify.candidates import Candidate
from quantsat.solver.verify.trial import Trial

_FEW_SAMPLES = 32
_AT_THE_LIMIT = 0.98
_SLOWER = 0.85


def report_on(
    chosen: Candidate,
    analysis: Analysis,
    pricer: Pricer,
    goal: Goal,
    trial: Trial,
    notes: list[str],
) -> QuantizationReport:
    plan, judge, target = chosen.plan, analysis.judge, analysis.graph.target
    figures = figures_of(chosen.result, goal.original_bytes, target, trial, judge, chosen.verdict)
    predicted = 1 / plan.costs.latency if plan.costs.latency else 1
    report = QuantizationReport(
        **dict(figures),
        objective=goal.objective,
        status=plan.assignment.status,
        gap=plan.assignment.gap,
        predicted_speedup=predicted,
        unmeasured=analysis.unmeasured,
        activation_bytes=round(plan.costs.memory),
        layers=_Explainer(analysis, pricer, plan).layers(),
    )
    if not report.speedup_measured:
        report.speedup = predicted
    if judge:
        report.calibration_samples = judge.reference.samples.count(
            judge.reference.split.calibration
        )
    own = _notes(report, chosen, analysis, goal)
    report.notes = list(dict.fromkeys([*analysis.patterns.notes, *notes, *own]))
    return report


def _notes(
    report: QuantizationReport, chosen: Candidate, analysis: Analysis, goal: Goal
) -> Iterator[str]:
    if analysis.judge is None:
        yield (
            "Only formats that need no calibration were used, and fidelity was not measured: "
            f"{analysis.unmeasured}."
        )
    elif (count := analysis.judge.reference.samples.count()) < _FEW_SAMPLES:
        decoding = analysis.model.program.decoding
        if decoding and not decoding.encoder_inputs:
            yield f"Fidelity rests on only {count} windows of text. Give 16,000 tokens or more."
        else:
            yield f"Fidelity rests on only {count} distinct samples. Give {_FEW_SAMPLES} or more."
    if analysis.samples and (silent := analysis.samples.silent_inputs):
        yield (
            f"The input '{silent[0]}' is zero in every sample, so what follows from it keeps to "
            "formats that hold for any value. Samples with real values allow a faster model."
        )
    if all(each.kernel == FLOAT and each.weights in (None, FLOAT) for each in report.layers):
        yield "Nothing was quantized. The report's layers say why."
    is_stated = any(each.is_stated and each.scale is not SQNR for each in goal.fidelity)
    if (
        goal.objective == "fidelity"
        and not is_stated
        and chosen.verdict.noise > noise_of(DEFAULT_SQNR_DB)
    ):
        left, option = f"only {report.sqnr_db:.1f} dB", "min_sqnr"
        if analysis.model.program.decoding:
            left, option = f"a KL of {report.metrics['kl']:.2g}", "max_kl"
        yield (
            f"The budgets leave {left}, so results may differ visibly from the float model's. "
            f"Loosen them, or set {option} to refuse such a model."
        )
    if unvouched := _unvouched(chosen.plan, analysis):
        yield (
            f"To meet the demands, the weights of {unvouched.place} have fewer than 8 bits, "
            "although the samples do not show all that they do. Other inputs may be noisier than "
            "the report says."
        )
    if chosen.costs.loaded > _AT_THE_LIMIT * goal.limits["loaded"]:
        yield "The model just fits the limit on memory. A higher max_memory may give a better one."
    if report.speedup < _SLOWER and goal.limits.get("latency", math.inf) <= 1:
        yield (
            "Here the model ran slower than float, although it was predicted not to. With "
            "min_speedup, candidates are chosen by their timings."
        )


def _unvouched(plan: Plan, analysis: Analysis) -> Operation | None:
    """The first op that reads a weight with fewer bits than the samples can speak for."""
    for site, kernel in plan.picks.items():
        format = analysis.graph.format(site.results[0], kernel) if site.is_constant else None
        if format and analysis.evidence.is_too_coarse(site.results[0], format):
            return next(iter(site.op.result.users))
    return None


class _Explainer:
    def __init__(self, analysis: Analysis, pricer: Pricer, plan: Plan) -> None:
        self._analysis, self._pricer, self._plan = analysis, pricer, plan
        self._graph = analysis.graph
        self._sites = {site.op: site for site in self._graph.sites}

    def layers(self) -> list[Layer]:
        """Every op that computes on floats. What several share is charged to the first."""
        charged: set[object] = set()
        ops = (op for op, features in self._pricer.features.items() if features)
        return [self._layer(op, charged) for op in ops]

    def _layer(self, op: Operation, charged: set[object]) -> Layer:
        site, picks = self._sites.get(op), self._plan.picks
        kernel = picks[site] if site else FLOAT_KERNEL
        costs = self._running(op, kernel, charged)
        sizes = {
            each: self._pricer.kernel(each, FLOAT_KERNEL).bytes for each in self._constants(op)
        }
        largest = max(sizes, key=sizes.__getitem__, default=None)
        own = [each for each in sizes if each not in charged]
        charged.update(own)
        stored = Costs.total(self._pricer.kernel(each, picks[each]) for each in own)
        noise, total = costs.noise + stored.noise, self._plan.costs.noise
        return Layer(
            name=layer_name(op),
            op=op.name.partition(".")[2],
            kernel=kernel.name,
            weights=picks[largest].name if largest and len(largest.kernels) > 1 else None,
            original_bytes=round(sum(sizes[each] for each in own)),
            bytes=round(stored.bytes),
            microseconds=costs.latency * self._pricer.float_nanoseconds / 1e3,
            noise_share=min(max(noise / total, 0), 1) if total else 0,
            reason=self._reason(op) if kernel.name == FLOAT else None,
        )

    def _constants(self, op: Operation) -> list[Site]:
        producers = (value.producer for value in dict.fromkeys(op.operands))
        return [self._sites[p] for p in producers if p and p.name in CONSTANTS and p in self._sites]

    def _running(self, op: Operation, kernel: Kernel, charged: set[object]) -> Costs:
        """The kernel, and the conversions of its operands from the formats that were picked."""
        site = self._sites.get(op)
        costs = self._pricer.kernel(site, kernel) if site else self._pricer.unruled(op)
        anchors = {anchor.index: anchor for anchor in site.operands} if site else {}
        for position, value in enumerate(op.operands):
            if (source := self._graph.sources.get(value)) is None:
                continue
            anchor = anchors.get(position)
            wanted = anchor.format_in(kernel) if anchor else FLOAT
            if source.site and source.site.is_constant:
                fed = anchor and self._pricer.feeding(self._format_of(value), anchor, kernel)
                costs = costs.plus(fed or FREE)
            elif (value, wanted) not in charged:
                charged.add((value, wanted))
                costs = costs.plus(
                    self._pricer.conversion(anchor or source, self._format_of(value), wanted)
                )
        return costs

    def _format_of(self, value: Value) -> str:
        return self._graph.sources[value].picked_format(self._plan.picks)

    def _reason(self, op: Operation) -> str:
        site = self._sites.get(op)
        if is_branch(op):
            return SIDE_BRANCH
        if pin := self._analysis.patterns.pinned_float.get(op):
            return f"The pin {pin} keeps it float."
        if site is None:
            return "The target has no kernel for this op."
        others = [kernel for kernel in site.kernels if kernel.name != FLOAT]
        if not others:
            return f"No kernel applies: {site.refusal}."
        name, costs = min(
            ((kernel.name, self._alone(site, kernel)) for kernel in others),
            key=lambda pair: pair[1].latency,
        )
        if costs.latency >= self._alone(site, FLOAT_KERNEL).latency:
            return "With the conversions that it needs, an integer kernel would be slower here."
        return f"The time that {name} would save is not worth its noise under these demands."

    def _alone(self, site: Site, kernel: Kernel) -> Costs:
        """A kernel with every conversion that it would need between its present neighbours."""
        costs = self._running(site.op, kernel, set())
        for anchor in site.results:
            wanted = {use.picked_format(self._plan.picks) for use in self._graph.uses(anchor.value)}
            for format in sorted(wanted or {FLOAT}):
                if format == FLOAT or not self._graph.target.formats[format].is_dynamic:
                    costs = costs.plus(
                        self._pricer.conversion(anchor, anchor.format_in(kernel), format)
                    )
        return costs
