"""The same work as in-process, done by a service. Every request is safe to repeat."""

import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import httpx
import msgspec
from pydantic import ValidationError
from pydantic_core import to_json

from quantsat.app.errors import ServiceError
from quantsat.app.files import name_of
from quantsat.app.inputs import validate
from quantsat.app.jobs.models import (
    COMPARISON,
    QUANTIZATION,
    TRADEOFF,
    UNFINISHED,
    UNNAMED_MODEL,
    ComparisonRequest,
    ComparisonResult,
    JobRequest,
    Kind,
    QuantizationRequest,
    QuantizationResult,
    TradeoffRequest,
    TradeoffResult,
)
from quantsat.app.logs import log
from quantsat.app.passes import Step, find_pass
from quantsat.app.problems import ProblemDetails, as_error
from quantsat.app.references import digest_of, with_digests
from quantsat.app.zips import unzipped, zipped
from quantsat.ir.core import Module
from quantsat.ir.drafts import blaming
from quantsat.ir.errors import InputError
from quantsat.ir.formats import json
from quantsat.ir.passes.contract import PassReport
from quantsat.solver.assignment import Assignment, Problem
from quantsat.solver.options import CompareOptions, QuantizeOptions, RunOptions, TradeoffOptions
from quantsat.solver.progress import Progress
from quantsat.solver.records import Record
from quantsat.solver.report import ComparisonReport, QuantizationReport, TradeoffReport

T = TypeVar("T")

# A server that has never answered is more likely mistyped than restarting.
_FIRST_CONTACT_SECONDS = 10
_OUTAGE_SECONDS = 300
_NO_WORKER_SECONDS = 120
_PASSING_STATUSES = (408, 429, 502, 503, 504)
_STANDSTILLS = {
    "worker": "the service has no live worker",
    "storage": "the service cannot reach its storage",
}


class _PipelineAnswer(msgspec.Struct):
    module: json.ModuleJson
    reports: list[dict[str, object]]


class Client:
    def __init__(self, url: str) -> None:
        token = os.environ.get("QUANTSAT_TOKEN", "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("a token is printable ASCII", "QUANTSAT_TOKEN")
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        # A password that holds a `/`, `?` or `#` is read as a port and what follows one.
        if base.scheme not in ("http", "https") or not base.host or not _has_whole_login(url):
            raise InputError("expected a server such as http://localhost:8000", "server")
        self._http = httpx.Client(
            base_url=base,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            timeout=httpx.Timeout(600, connect=5),
        )
        self._patience_seconds = _FIRST_CONTACT_SECONDS

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def run_steps(self, module: Module, steps: Sequence[Step]) -> list[PassReport]:
        passes = [
            {"name": step.name, "options": with_digests(step.options, self.upload)}
            for step in steps
        ]
        body = msgspec.json.encode({"module": json.to_wire(module, lines=True), "passes": passes})
        answer = json.decode(self._exchange("/v1/pipeline", body), _PipelineAnswer)
        result = json.from_wire(answer.module)
        module.body, module.resources = result.body, result.resources
        return [
            validate(find_pass(step.name).report, report)
            for step, report in zip(steps, answer.reports, strict=True)
        ]

    def assign(self, problem: Problem) -> Assignment:
        body = msgspec.json.encode(problem)
        return Assignment.model_validate_json(self._exchange("/v1/assignments", body))

    def quantize(
        self,
        model: Path,
        samples: Path | None,
        output: Path,
        options: QuantizeOptions,
        progress: Progress,
    ) -> QuantizationReport:
        inputs = self._upload_inputs(model, samples, options, progress)
        # Only a result over 2 GB holds its own name. Others are shared whatever they are called.
        name = {"output_name": output.name} if inputs["external_data"] else {}
        if not model.is_dir() and output.suffix.lower() != model.suffix.lower():
            name.setdefault("output_name", UNNAMED_MODEL + output.suffix)
        result = self._run(QUANTIZATION, validate(QuantizationRequest, inputs | name), progress)
        assert isinstance(result, QuantizationResult)
        if options.profile and result.timings:
            from quantsat.solver.profile.file import add_timings  # slow to import

            saved = add_timings(Path(options.profile), result.timings)
            if not result.timings.items() <= saved.items():
                # A parallel build saved its own timing first, and a rebuild would go by that.
                return self.quantize(model, samples, output, options, progress)
        progress("download", 1)
        if model.is_dir():
            self.download(result.model, archive := output.with_name(f"{output.name}.zip"))
            unzipped(archive, output)
            archive.unlink()
            return result.report
        self.download(result.model, output)
        if data := result.external_data.get(f"{output.name}.data"):
            self.download(data, output.with_name(f"{output.name}.data"))
        return result.report

    def tradeoff(
        self, model: Path, samples: Path | None, options: TradeoffOptions, progress: Progress
    ) -> TradeoffReport:
        inputs = self._upload_inputs(model, samples, options, progress)
        result = self._run(TRADEOFF, validate(TradeoffRequest, inputs), progress)
        assert isinstance(result, TradeoffResult)
        return result.report

    def compare(
        self,
        model: Path,
        quantized: Path,
        samples: Path,
        options: CompareOptions,
        progress: Progress,
    ) -> ComparisonReport:
        inputs = self._upload_inputs(model, samples, options, progress)
        inputs["quantized"], inputs["quantized_data"] = self._upload_model(quantized)
        result = self._run(COMPARISON, validate(ComparisonRequest, inputs), progress)
        assert isinstance(result, ComparisonResult)
        return result.report

    def upload(self, path: Path) -> str:
        """Send a file, unless it is there. Returns its digest."""
        digest = digest_of(path)

        def attempt() -> None:
            asked = self._http.head(f"/v1/blobs/{digest}")
            if asked.status_code == 404:
                with path.open("rb") as stream:
                    self._checked(self._http.put(f"/v1/blobs/{digest}", content=stream))
            elif not asked.is_success:
                self._checked(self._http.get("/v1/targets"))  # an answer to HEAD cannot say why
                self._checked(asked)

        self._retrying(attempt)
        return digest

    def download(self, digest: str, path: Path) -> None:
        def attempt() -> None:
            with (
                self._http.stream("GET", f"/v1/blobs/{digest}") as response,
                path.open("wb") as file,
            ):
                file.writelines(self._checked(response).iter_bytes())
            if digest_of(path) != digest:
                raise ServiceError(f"blob {digest} arrived damaged", 502)

        self._retrying(attempt)

    def _upload_inputs(
        self, model: Path, samples: Path | None, options: RunOptions, progress: Progress
    ) -> dict[str, object]:
        """The fields that every job's request has."""
        # Slow to import.
        from quantsat.solver.samples.files import as_members, needs_processor
        from quantsat.solver.samples.processor import is_processor, own_processor, processor_files

        def upload_option(path: Path) -> str:
            return (
                self._upload_zip(processor_files(path)) if is_processor(path) else self.upload(path)
            )

        progress("upload", 0)
        inputs: dict[str, object] = {"model_name": name_of(model)}
        inputs["model"], inputs["external_data"] = self._upload_model(model)
        if samples:
            members = as_members(samples)
            inputs["samples"] = (
                self.upload(samples) if members is None else self._upload_zip(members)
            )
            if needs_processor(samples) and not (options.processor or model.is_dir()):
                options = replace(options, processor=str(own_processor(model)))
        return inputs | {"options": with_digests(options, upload_option)}

    def _upload_model(self, model: Path) -> tuple[str, dict[str, str]]:
        # Slow to import.
        from quantsat.ir.formats.onnx import external_files
        from quantsat.solver.backends import export_in, output_formats
        from quantsat.solver.samples.files import all_files

        if model.is_dir():
            export_in(model)  # What is no export is not uploaded.
            return self._upload_zip(all_files(model)), {}
        data_files = external_files(model) if "onnx" in output_formats(model) else {}
        return self.upload(model), {name: self.upload(file) for name, file in data_files.items()}

    def _upload_zip(self, members: Mapping[str, Path]) -> str:
        with TemporaryDirectory() as scratch, blaming(Path(scratch).parent):
            return self.upload(zipped(members, Path(scratch, "folder.zip")))

    def _run(self, kind: Kind, request: JobRequest, progress: Progress) -> Record:
        job = kind.job.model_validate_json(self._exchange(kind.path, to_json(request)))
        attended_at, waiting_for = time.monotonic(), None
        for pause in _pauses(first=0.05, longest=1):
            if job.state not in UNFINISHED:
                break
            if job.waiting_for and job.waiting_for != waiting_for:
                log.warning("quantsat: %s; waiting", _STANDSTILLS[job.waiting_for])
            if (waiting_for := job.waiting_for) != "worker":
                attended_at = time.monotonic()
            if time.monotonic() - attended_at > _NO_WORKER_SECONDS:
                raise ServiceError(
                    f"{_STANDSTILLS['worker']}. The job stays queued, and the same command joins it"
                )
            progress(job.step or job.state, job.progress)
            time.sleep(pause)
            job = kind.job.model_validate_json(self._exchange(f"{kind.path}/{job.id}"))
        if job.error:
            raise as_error(job.error)
        if job.result is None:
            raise ServiceError(f"job {job.id} was cancelled")
        return job.result

    def _exchange(self, path: str, body: bytes | None = None) -> bytes:
        """POST a body, or GET if there is none."""
        method = "GET" if body is None else "POST"

        def attempt() -> httpx.Response:
            headers = {"Content-Type": "application/json"}
            return self._checked(self._http.request(method, path, content=body, headers=headers))

        response = self._retrying(attempt)
        if response.headers.get("content-type") != "application/json":
            raise ServiceError(f"{self._origin} is not a quantsat server")
        return response.content

    def _checked(self, response: httpx.Response) -> httpx.Response:
        if response.is_success:
            return response
        try:
            problem = ProblemDetails.model_validate_json(response.read())
        except ValidationError:  # from a proxy, say
            status = response.status_code
            raise ServiceError(f"{self._origin} answered with status {status}", status) from None
        raise as_error(problem)

    def _retrying(self, attempt: Callable[[], T]) -> T:
        failing_since = None
        for pause in _pauses(first=0.2, longest=5):
            try:
                result = attempt()
            except httpx.TransportError as error:
                failure = ServiceError(f"cannot reach {self._origin}: {error}")
            except ServiceError as error:
                if error.status not in _PASSING_STATUSES:
                    raise
                failure, self._patience_seconds = error, _OUTAGE_SECONDS
            else:
                self._patience_seconds = _OUTAGE_SECONDS
                return result
            failing_since = failing_since or time.monotonic()
            if time.monotonic() + pause - failing_since > self._patience_seconds:
                break
            time.sleep(pause)
        raise failure

    @property
    def _origin(self) -> str:
        """The server's URL without any password in it."""
        return f"{self._http.base_url.scheme}://{self._http.base_url.netloc.decode()}"


def _has_whole_login(url: str) -> bool:
    return not re.search(r"//.*[/?#].*@", url)


def _pauses(first: float, longest: float) -> Iterable[float]:
    pause = first
    while True:
        yield pause
        pause = min(1.5 * pause, longest)
