"""Jobs as they cross HTTP and rest in the database."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from quantsat.app.problems import ProblemDetails
from quantsat.app.references import Digest, blobs_in
from quantsat.solver.options import CompareOptions, QuantizeOptions, RunOptions, TradeoffOptions
from quantsat.solver.records import Record, StrictRecord
from quantsat.solver.report import ComparisonReport, QuantizationReport, TradeoffReport

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]
KindName = Literal["quantization", "tradeoff", "comparison"]
UNFINISHED: tuple[State, ...] = ("queued", "running")


UNNAMED_MODEL = "model"
"""What a worker calls its copy of the model, and a report a model that came without a name."""

_OUTPUT_NAME = r"^[^/\x00]+\.([oO][nN][nN][xX]|[mM][lL][iI][rR]|[jJ][sS][oO][nN])$"
_LONGEST_NAME = 255  # in bytes, on every common file system


def _file_name(name: str) -> str:
    if len(name.encode()) > _LONGEST_NAME:
        raise ValueError(f"a file's name has at most {_LONGEST_NAME} bytes")
    return name


DataFiles = Annotated[dict[str, Digest], Field(max_length=10_000)]


class JobRequest(StrictRecord):
    model: Digest
    """ONNX, .tflite, StableHLO as MLIR or JSON, or a zip of an exported folder."""
    model_name: Annotated[str, Field(pattern=r"^[^\x00]+$", max_length=_LONGEST_NAME)] | None = None
    """What to call the model in the list of jobs and in the report. It changes no result."""
    samples: Digest | None = None
    """A file of arrays, text or JSON lines, or a zip of a folder of samples."""
    external_data: DataFiles = Field(default_factory=dict)
    """For a model with external data, the blob for each file name that it holds."""
    options: RunOptions

    def blobs(self) -> set[str]:
        named = [self.model, self.samples, *self.external_data.values()]
        return {*filter(None, named), *blobs_in(self.options).values()}


class TradeoffRequest(JobRequest):
    """A model to analyse, as blobs."""

    options: TradeoffOptions = Field(default_factory=TradeoffOptions)


class ComparisonRequest(JobRequest):
    """A float model, and what any quantizer made of it, as blobs."""

    samples: Digest
    """A file of arrays, text or JSON lines, or a zip of a folder of samples."""
    quantized: Digest
    quantized_data: DataFiles = Field(default_factory=dict)
    """As `external_data`, for the quantized model."""
    options: CompareOptions = Field(default_factory=CompareOptions)

    def blobs(self) -> set[str]:
        return {*super().blobs(), self.quantized, *self.quantized_data.values()}


class QuantizationRequest(JobRequest):
    """A model to quantize, as blobs."""

    options: QuantizeOptions = Field(default_factory=QuantizeOptions)
    output_name: Annotated[str, Field(pattern=_OUTPUT_NAME), AfterValidator(_file_name)] | None = (
        None
    )
    """The name that the result will be saved under, by default `model` with the model's extension.

    That decides between MLIR and JSON. A result over 2 GB names its data file after it.
    """


class QuantizationResult(Record):
    model: Digest
    """For a folder, a zip of one."""
    external_data: dict[str, Digest] = Field(default_factory=dict)
    """For a result over 2 GB, the files to save beside it."""
    timings: dict[str, float] = Field(default_factory=dict)
    """The timings to add to the request's profile, so that another run gives the same bytes."""
    report: QuantizationReport


class TradeoffResult(Record):
    report: TradeoffReport


class ComparisonResult(Record):
    report: ComparisonReport


class JobSummary(Record):
    id: str
    kind: KindName = "quantization"
    model_name: str | None = None
    demands: list[str] = Field(default_factory=list)
    """The request's options, as the flags that state them."""
    state: State
    progress: float
    """From 0 to 1."""
    seconds_left: float | None = None
    """For a running job, an estimate from its pace so far."""
    step: str | None = None
    """What a running job is doing."""
    waiting_for: Literal["worker", "storage"] | None = None
    """Set while no worker is alive, or the job's worker cannot reach the blobs."""
    created: datetime
    error: ProblemDetails | None = None


class Job(JobSummary):
    request: JobRequest | None = None
    result: Record | None = None


class Quantization(Job):
    request: QuantizationRequest | None = None
    result: QuantizationResult | None = None


class Tradeoff(Job):
    request: TradeoffRequest | None = None
    result: TradeoffResult | None = None


class Comparison(Job):
    request: ComparisonRequest | None = None
    result: ComparisonResult | None = None


class JobList(Record):
    jobs: list[JobSummary]
    """The newest first."""


@dataclass(frozen=True)
class Kind:
    name: KindName
    summary: str
    request: type[JobRequest]
    job: type[Job]

    @property
    def path(self) -> str:
        return f"/v1/{self.name}s"


QUANTIZATION = Kind("quantization", "Quantize a model", QuantizationRequest, Quantization)
TRADEOFF = Kind("tradeoff", "Work out a model's trade-off curve", TradeoffRequest, Tradeoff)
COMPARISON = Kind(
    "comparison", "Compare a quantized model with its float one", ComparisonRequest, Comparison
)
KINDS: dict[str, Kind] = {kind.name: kind for kind in (QUANTIZATION, TRADEOFF, COMPARISON)}
