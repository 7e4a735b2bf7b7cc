"""What a user gives to run a model on, and to judge it by."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from quantsat.ir.errors import InputError
from quantsat.ir.tensors import Array
from quantsat.solver.metrics.kinds import stated_kinds
from quantsat.solver.metrics.own import OwnScore
from quantsat.solver.options import CompareOptions, OutputKind
from quantsat.solver.read.program import Program
from quantsat.solver.samples.feeds import Samples
from quantsat.solver.samples.labels import read_labels
from quantsat.solver.samples.processor import Processor, own_processor
from quantsat.solver.samples.reading import open_samples
from quantsat.solver.samples.sequences import open_sequences


@dataclass(frozen=True)
class Data:
    samples: Samples | None
    kinds: Mapping[str, OutputKind]
    """Of the outputs whose kind is known before any run."""
    labels: Array | None = None
    score: OwnScore | None = None

    @property
    def state(self) -> list[str]:
        """The outputs that are not scored."""
        return [name for name, kind in self.kinds.items() if kind == "state"]


def read_data(
    program: Program,
    model: Path,
    samples_path: Path | None,
    options: CompareOptions,
    score: OwnScore | None = None,
) -> Data:
    kinds = stated_kinds(options.output_kind, program)
    if samples_path is None:
        if options.labels or score:
            raise InputError("needs samples", "labels" if options.labels else "score")
        return Data(None, kinds)
    processor = Processor(Path(options.processor) if options.processor else own_processor(model))
    if program.decoding and (options.labels or score):
        raise InputError(
            "is not for a decoder, whose text is cut up", "labels" if options.labels else "score"
        )
    samples = (open_sequences if program.decoding else open_samples)(
        samples_path, program, processor
    )
    labels = read_labels(Path(options.labels), samples.given) if options.labels else None
    return Data(samples, kinds, labels, score)
