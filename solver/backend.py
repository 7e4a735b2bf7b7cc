"""What the flow asks of a back end, which alone knows a model format and a runtime."""

from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from quantsat.ir.core import Module, Value
from quantsat.solver.cache import Cache
from quantsat.solver.check.report import CheckReport
from quantsat.solver.encode.model import Encoding
from quantsat.solver.graph.legality import Rules
from quantsat.solver.graph.model import ConstraintGraph
from quantsat.solver.measure.drift import LayerResults
from quantsat.solver.measure.float_model import FloatModel
from quantsat.solver.measure.running import Inspector, Runner
from quantsat.solver.options import QuantizeOptions
from quantsat.solver.price.measured import Storage
from quantsat.solver.progress import Progress
from quantsat.solver.read.program import Program
from quantsat.solver.read.weights import Constants
from quantsat.solver.samples.feeds import Feed
from quantsat.solver.targets import LatencyTable, Target


class Artifact(Protocol):
    """A model as its runtime takes it."""

    @property
    def bytes(self) -> int: ...

    @property
    def digest(self) -> str: ...

    def load(self) -> Runner:
        """On one thread, so that results do not depend on the number of cores."""

    def load_for_timing(self, threads: int) -> Runner:
        """As it would be deployed."""

    def loading_code(self, threads: int) -> tuple[str, str, Sequence[str]]:
        """Python that gets the runtime ready, a statement that loads the model, and `sys.argv`."""


class Result(Artifact, Protocol):
    """A quantized model."""

    @property
    def needs(self) -> str:
        """The oldest runtime that loads it, as a requirement."""

    def require_valid(self) -> None:
        """Raise `RunError` for any fault that the float model does not have too."""


class Counterpart(Result, Protocol):
    """A quantized model that any tool has made."""

    def layers(self, feeds: Sequence[Feed]) -> Iterable[LayerResults]:
        """The float model's layers that have a like one here, in running order."""


class Model(Rules, Protocol):
    """The user's float model, opened for one target."""

    program: Program
    original: Artifact
    digest: str
    """Stands for the program."""
    short_scales: bool
    """Whether scales by channel are stored as bfloat16."""

    def inspector(self, constants: Constants, cache: Cache) -> Inspector: ...

    def equalize(self, model: FloatModel, unseen: Container[Value], cache: Cache) -> bool:
        """Rewrite the program to round better, keeping its results, and say whether it changed."""

    def storage(self, graph: ConstraintGraph, constants: Constants) -> Storage: ...

    def write(self, encoding: Encoding, path: Path) -> Result:
        """Lower a copy of the program to the picked kernels. More files may go beside `path`."""

    def counterpart(
        self, path: Path, external_data: Mapping[str, Path] | None
    ) -> AbstractContextManager[Counterpart]:
        """Open a quantized form of this model, which takes its inputs and gives its outputs."""


class Lowering(Rules, Protocol):
    """What it takes to quantize IR where it stands, with nothing run."""

    def inline(self, module: Module) -> None: ...

    def prepare(self, module: Module) -> None:
        """Bring each layer to a form that the op interfaces know, keeping the results."""

    def lower(self, module: Module, encoding: Encoding) -> Module: ...


class Backend(Protocol):
    @property
    def runtime(self) -> str:
        """Its name and release."""

    def open(
        self,
        path: Path,
        external_data: Mapping[str, Path] | None,
        target: Target,
        options: QuantizeOptions,
        cache_root: Path,
    ) -> AbstractContextManager[Model]:
        """Read the model as it is now, whatever happens to its files later."""

    def check(self, path: Path, target: Target) -> CheckReport:
        """List the ops that break the target's rules, whichever quantizer made the model."""

    def fit_latency(self, target: Target, threads: int, progress: Progress) -> LatencyTable:
        """The target's table, fitted to this machine."""
