"""How the chosen model does on this machine. None of it has a say in the model's bytes."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import psutil

from quantsat.solver.analysis import Analysis
from quantsat.solver.backend import Artifact
from quantsat.solver.profile.file import is_timed_here
from quantsat.solver.verify.candidates import Candidate, Verifier

_TIMING_SECONDS = 0.3
_POLLING_SECONDS = 0.001

# It waits before and after, so that its memory can be read at both points.
_LOADER = """
import sys, time
{setup}
print(flush=True), input()
start = time.perf_counter()
model = {load}
print(time.perf_counter() - start, flush=True), input()
"""


@dataclass(frozen=True)
class Loading:
    peak_bytes: int
    seconds: float


@dataclass(frozen=True)
class Trial:
    latency: float | None
    loading: Loading | None
    float_loading: Loading | None


def try_out(
    chosen: Candidate, analysis: Analysis, verifier: Verifier, threads: int, *, is_timed: bool
) -> Trial:
    """`is_timed` says that the candidate's latency is a timing already."""
    artifacts = chosen.result, analysis.model.original
    loading, float_loading = (_measure_loading(each, threads) for each in artifacts)
    latency = chosen.costs.latency if is_timed else None
    can_be_timed = analysis.samples and float_loading and is_timed_here(analysis.graph.target)
    if latency is None and can_be_timed:
        latency = verifier.timed(chosen.result, _TIMING_SECONDS)
    return Trial(latency, loading, float_loading)


def _measure_loading(artifact: Artifact, threads: int) -> Loading | None:
    """In a process that does nothing else. None if the runtime cannot load the model."""
    setup, load, arguments = artifact.loading_code(threads)
    # With -P, no file in the user's folder can stand in for a module.
    command = [sys.executable, "-P", "-c", _LOADER.format(setup=setup, load=load), *arguments]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with (
        ThreadPoolExecutor(1) as reader,
        psutil.Popen(command, stdin=pipe, stdout=pipe, stderr=nowhere, bufsize=0) as child,
    ):
        if not child.stdout.readline():
            return None
        before = peak = child.memory_info().rss
        child.stdin.write(b"\n")
        answer = reader.submit(child.stdout.readline)
        while not answer.done():
            time.sleep(_POLLING_SECONDS)
            peak = max(peak, child.memory_info().rss)
        return Loading(peak - before, float(answer.result())) if answer.result() else None
