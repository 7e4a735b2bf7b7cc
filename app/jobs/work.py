"""What a job does in its child process, in a scratch folder that holds copies of its inputs."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from quantsat.app.blobs import Blob, BlobStore
from quantsat.app.files import format_in, format_of
from quantsat.app.jobs.models import (
    UNNAMED_MODEL,
    ComparisonRequest,
    ComparisonResult,
    JobRequest,
    QuantizationRequest,
    QuantizationResult,
    TradeoffRequest,
    TradeoffResult,
)
from quantsat.app.references import digest_of, with_files
from quantsat.app.settings import Settings
from quantsat.solver.progress import Progress
from quantsat.solver.records import Record

# What children need loaded. Their parent does not import the solver, to start fast and stay small.
CHILD_MODULES = (__name__, "quantsat.solver.flow", "quantsat.solver.backends.onnxruntime.backend")

FETCH = "fetch"

_ZIP = b"PK\x03\x04"


def work(
    owner: str, request: JobRequest, settings: Settings, folder: Path, progress: Progress
) -> tuple[Record, dict[str, Path]]:
    """The job's result, and the files to store for it by digest."""
    # See CHILD_MODULES.
    from quantsat.app.zips import unzipped, zipped
    from quantsat.solver.backends import output_formats
    from quantsat.solver.flow import compare_models, quantize_model, tradeoff_curve
    from quantsat.solver.profile.file import read as read_profile
    from quantsat.solver.samples.files import all_files

    os.nice(5)  # requests come first
    os.chdir(folder)  # so that errors name "samples", not a path on the server
    tempfile.tempdir = str(folder)  # so that a killed job leaves nothing behind

    blobs, cache = BlobStore(settings), settings.cache_of(owner)

    def copy_out(digest: str, name: str | Path) -> Path:
        return blobs.copy_out(Blob(owner, digest), Path(name))

    def copy_model(digest: str, name: str) -> Path:
        file = copy_out(digest, name)
        with file.open("rb") as stream:
            if stream.read(len(_ZIP)) == _ZIP:
                return unzipped(file.rename(f"{name}.zip"), Path(name))
        return file.rename(file.with_suffix(f".{format_in(file)}"))

    def copy_data(files: Mapping[str, str], prefix: str) -> dict[str, Path]:
        """The names that a model holds are only keys here: no user's text becomes a path."""
        copies = {each: copy_out(each, folder / f"{prefix}{each}") for each in set(files.values())}
        return {name: copies[digest] for name, digest in files.items()}

    progress(FETCH, 0)
    model = copy_model(request.model, UNNAMED_MODEL)
    samples = copy_out(request.samples, "samples") if request.samples else None
    external_data = copy_data(request.external_data, "")

    if isinstance(request, ComparisonRequest):
        assert samples is not None
        comparison = compare_models(
            model,
            copy_model(request.quantized, "quantized"),
            samples,
            with_files(request.options, copy_out),
            cache=cache,
            progress=progress,
            external_data=external_data,
            quantized_data=copy_data(request.quantized_data, "quantized-"),
        )
        return ComparisonResult(report=comparison), {}

    if isinstance(request, TradeoffRequest):
        curve = tradeoff_curve(
            model,
            samples,
            with_files(request.options, copy_out),
            cache=cache,
            progress=progress,
            external_data=external_data,
        )
        return TradeoffResult(report=curve), {}

    assert isinstance(request, QuantizationRequest)
    options = with_files(request.options, copy_out)
    output = folder / "output" / (request.output_name or model.name)
    if not model.is_dir():
        format_of(Path(output.name), output_formats(model))
    output.parent.mkdir()
    report = quantize_model(
        model,
        samples,
        output,
        options,
        cache=cache,
        progress=progress,
        external_data=external_data,
    )
    if output.is_dir():
        (folder / "zipped").mkdir()
        output = zipped(all_files(output), folder / "zipped" / output.name)
    digests = {file: digest_of(file) for file in output.parent.iterdir()}
    beside = {file.name: digest for file, digest in digests.items() if file != output}
    result = QuantizationResult(model=digests[output], external_data=beside, report=report)
    if options.profile:
        result.timings = read_profile(Path(options.profile)).timings
    return result, {digest: file for file, digest in digests.items()}
