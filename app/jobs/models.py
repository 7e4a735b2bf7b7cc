"""Jobs as they cross HTTP and rest in the database."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from quantsat.app.problems import ProblemDetails
from quantsat.app.references import Digest, blobs_in
from quantsat.solver.options import QuantizeOptions, TradeoffOptions
from quantsat.solver.records import Record, StrictRecord
from quantsat.solver.report import QuantizationReport, TradeoffReport

State = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class TradeoffRequest(StrictRecord):
    """An ONNX model to analyse, as blobs."""

    model: Digest
    samples: Digest | None = None
    """An .npz or .safetensors file, or a zip of a folder of them."""
    external_data: dict[str, Digest] = Field(default_factory=dict, max_length=10_000)
    """For a model with external data, the blob for each file name that it holds."""
    options: TradeoffOptions = Field(default_factory=TradeoffOptions)

    def blobs(self) -> set[str]:
        named = [self.model, self.samples, *self.external_data.values()]
        return {*filter(None, named), *blobs_in(self.options).values()}


class QuantizationRequest(TradeoffRequest):
    """An ONNX model to quantize, as blobs."""

    options: QuantizeOptions = Field(default_factory=QuantizeOptions)
    output_name: Annotated[
        str, Field(pattern=r"^[^/\\\x00]+\.[oO][nN][nN][xX]$", max_length=60)
    ] = "model.onnx"
    """The name that the result will be saved under. One over 2 GB names its data file after it."""


class QuantizationResult(Record):
    model: Digest
    external_data: dict[str, Digest] = Field(default_factory=dict)
    """For a result over 2 GB, the files to save beside it."""
    timings: dict[str, float] = Field(default_factory=dict)
    """The timings to add to the request's profile, so that another run gives the same bytes."""
    report: QuantizationReport


class TradeoffResult(Record):
    report: TradeoffReport


class JobSummary(Record):
    id: str
    state: State
    progress: float
    """From 0 to 1."""
    step: str | None = None
    """What a running job is doing."""
    created: datetime
    error: ProblemDetails | None = None


class Job(JobSummary):
    result: Record | None = None


class Quantization(Job):
    result: QuantizationResult | None = None


class Tradeoff(Job):
    result: TradeoffResult | None = None


class JobList(Record):
    jobs: list[JobSummary]
    """The newest first."""


@dataclass(frozen=True)
class Kind:
    name: str
    summary: str
    request: type[TradeoffRequest]
    job: type[Job]

    @property
    def path(self) -> str:
        return f"/v1/{self.name}s"


QUANTIZATION = Kind("quantization", "Quantize a model", QuantizationRequest, Quantization)
TRADEOFF = Kind("tradeoff", "Work out a model's trade-off curve", TradeoffRequest, Tradeoff)
KINDS = {kind.name: kind for kind in (QUANTIZATION, TRADEOFF)}
