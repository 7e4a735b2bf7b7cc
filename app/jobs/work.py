"""What a job does in its child process, in a scratch folder that holds copies of its inputs."""

import os
import tempfile
from pathlib import Path

from quantsat.app.blobs import BlobStore
from quantsat.app.jobs.models import (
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
CHILD_MODULES = (__name__, "quantsat.solver.quantize")


def work(
    request: TradeoffRequest, settings: Settings, folder: Path, progress: Progress
) -> tuple[Record, dict[str, Path]]:
    """The job's result, and the files to store for it by digest."""
    # See CHILD_MODULES.
    from quantsat.solver.profile.file import read as read_profile
    from quantsat.solver.quantize import quantize_model, tradeoff_curve

    os.nice(5)  # requests come first
    os.chdir(folder)  # so that errors name "samples", not a path on the server
    tempfile.tempdir = str(folder)  # so that a killed job leaves nothing behind

    blobs = BlobStore(settings)
    progress("fetch", 0)
    model = blobs.copy_out(request.model, Path("model.onnx"))
    samples = blobs.copy_out(request.samples, Path("samples")) if request.samples else None
    # The names that the model holds are only keys here: no user's text becomes a path.
    copies = {
        digest: blobs.copy_out(digest, folder / digest)
        for digest in set(request.external_data.values())
    }
    external_data = {name: copies[digest] for name, digest in request.external_data.items()}

    def copy_out(digest: str, name: str) -> Path:
        return blobs.copy_out(digest, Path(name))

    if not isinstance(request, QuantizationRequest):
        curve = tradeoff_curve(
            model,
            samples,
            with_files(request.options, copy_out),
            cache=settings.cache,
            progress=progress,
            external_data=external_data,
        )
        return TradeoffResult(report=curve), {}

    options = with_files(request.options, copy_out)
    output = folder / "output" / request.output_name
    output.parent.mkdir()
    report = quantize_model(
        model,
        samples,
        output,
        options,
        cache=settings.cache,
        progress=progress,
        external_data=external_data,
    )
    digests = {file: digest_of(file) for file in output.parent.iterdir()}
    beside = {file.name: digest for file, digest in digests.items() if file != output}
    result = QuantizationResult(model=digests[output], external_data=beside, report=report)
    if options.profile:
        result.timings = read_profile(Path(options.profile)).timings
    return result, {digest: file for file, digest in digests.items()}
