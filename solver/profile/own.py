"""Measuring this machine's profile."""

from pathlib import Path

from quantsat.ir.errors import InputError
from quantsat.solver.backend import Backend
from quantsat.solver.cache import digest_of
from quantsat.solver.locks import locked
from quantsat.solver.profile.file import Profile, SavedProfile, is_timed_here, save
from quantsat.solver.progress import Progress
from quantsat.solver.targets import Target


def measure_profile(
    backend: Backend, target: Target, threads: int, output: Path, progress: Progress
) -> None:
    if not is_timed_here(target) or not target.latency:
        raise InputError(
            f"the target '{target.name}' does not run here, or has no latency table to fit"
        )
    table = backend.fit_latency(target, threads, progress)
    save(Profile(target=target.name, threads=threads, latency=table), output)


def own_profile(
    backend: Backend, target: Target, threads: int, folder: Path, progress: Progress
) -> SavedProfile:
    """This machine's profile, which is measured the first time that it is needed."""
    name = digest_of(target.model_dump_json(), backend.runtime, threads)[:16]
    # Of builds that start together one measures, or they would each price by another table.
    with locked(folder / f"profile-{name}.lock"):
        if not (path := folder / f"profile-{name}.json").exists():
            measure_profile(backend, target, threads, path, lambda step, _: progress(step, 0.85))
            path.chmod(0o600)
    return SavedProfile(path, target, threads)
