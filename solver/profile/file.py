"""A profile as it is saved. Every timing that can change a result enters through it."""

import errno
import platform
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt, ValidationError

from quantsat.ir.drafts import FULL_DISK, drafted
from quantsat.ir.errors import InputError
from quantsat.solver.locks import locked
from quantsat.solver.price.latency import with_threads
from quantsat.solver.records import StrictRecord, explain
from quantsat.solver.targets import LatencyTable, Target
from quantsat.solver.targets.load import merged_latency

_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}


class Profile(StrictRecord):
    version: Literal[1] = 1
    target: str
    threads: PositiveInt = Field(default=1, exclude_if=lambda threads: threads == 1)
    latency: LatencyTable
    timings: dict[str, PositiveFloat] = Field(default_factory=dict)
    """The time of each model that was verified, over its float model's, by the content of both."""


def is_timed_here(target: Target) -> bool:
    machine = platform.machine().lower()
    return _ARCHITECTURES.get(machine, machine) in target.timed_on


def save(profile: Profile, path: Path) -> None:
    with drafted(path) as draft:
        draft.write_text(profile.model_dump_json(indent=1) + "\n", encoding="utf-8")


def read(path: Path) -> Profile:
    try:
        return Profile.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except ValidationError as error:
        raise InputError(f"not a profile: {explain(error)}", path.name) from None
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
        raise InputError(f"cannot read the profile: {reason}", path.name) from None


def add_timings(path: Path, timings: Mapping[str, float]) -> dict[str, float]:
    """Save new timings, and return all. Any that another run has saved in the meantime stay."""
    if (known := read(path).timings).keys() >= timings.keys():
        return known
    try:
        # Replacing a file takes no right to write it, and root has every right.
        if not path.stat().st_mode & 0o222:
            raise PermissionError(errno.EACCES, "it is read-only")
        with locked(path):
            profile = read(path)
            merged = {**timings, **profile.timings}
            save(profile.model_copy(update={"timings": merged}), path)
    except OSError as error:
        if error.errno in FULL_DISK:
            raise
        # Going on would let the next run, with other timings, write other bytes.
        raise InputError(
            f"the profile lacks this model's timings, and cannot take them ({error.strerror}); "
            "run the same command once where the profile is writable",
            path.name,
        ) from None
    return merged


class SavedProfile:
    def __init__(self, path: Path, target: Target, threads: int = 1) -> None:
        self._path = path
        profile = read(path)
        if profile.target != target.name:
            raise InputError(
                f"this profile is for the target '{profile.target}', not '{target.name}'", path.name
            )
        if profile.threads != threads:
            raise InputError(
                f"this profile is for threads {profile.threads}, not {threads}", path.name
            )
        # A profile from an earlier release lacks the kernels that came since.
        self.latency = merged_latency(with_threads(target.latency, threads), profile.latency)

    def timing(self, key: str, measure: Callable[[], float]) -> float:
        timings = read(self._path).timings
        if key not in timings:
            timings = add_timings(self._path, {key: round(measure(), 5)})
        return timings[key]
