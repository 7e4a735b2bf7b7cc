import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from quantsat.ir.errors import InputError
from quantsat.solver.backends.onnxruntime import profile as timing
from quantsat.solver.backends.onnxruntime.backend import BACKEND
from quantsat.solver.backends.onnxruntime.workloads import _gated, _transformer
from quantsat.solver.profile import file, own
from quantsat.solver.profile.file import SavedProfile
from quantsat.solver.profile.fit import Timing, fitted
from quantsat.solver.targets import load_target

TARGET = load_target("onnxruntime")


def test_the_fit_finds_a_machine_s_own_coefficients():
    table = {"op": {"float": {"call": 100, "macs": 1.0}, "static8": {"call": 100, "macs": 0.25}}}
    truth = {"float": (300, 2.0), "static8": (300, 1.5)}
    timings = [
        Timing(
            Counter({("op", kernel, "call"): 1, ("op", kernel, "macs"): macs}),
            call + per_mac * macs,
        )
        for kernel, (call, per_mac) in truth.items()
        for macs in np.geomspace(10, 1e5, 12)
    ]
    for kernel, found in fitted(table, timings)["op"].items():
        assert tuple(found.values()) == pytest.approx(truth[kernel], rel=0.05)


def test_a_measured_profile_opens_for_its_own_target_only(tmp_path, monkeypatch):
    small = [_gated(8, 6), _transformer(128, 4, 1, spelled_out=True)]
    monkeypatch.setattr(timing, "workloads", lambda: small)
    own.measure_profile(BACKEND, TARGET, 1, path := tmp_path / "profile.json", lambda *_: None)
    table = SavedProfile(path, TARGET).latency
    assert table.keys() == TARGET.latency.keys()
    assert table != TARGET.latency
    with pytest.raises(InputError, match="is for the target 'onnxruntime', not 'litert-int8'"):
        SavedProfile(path, load_target("litert-int8"))


def test_a_target_that_does_not_run_here_cannot_be_profiled(tmp_path):
    with pytest.raises(InputError, match="does not run here"):
        own.measure_profile(
            BACKEND, load_target("litert-int8"), 1, tmp_path / "profile.json", lambda *_: None
        )


@pytest.mark.parametrize("text", ["", "{", '{"target": "onnxruntime"}', '{"version": 2}'])
def test_a_broken_profile_is_named(tmp_path, text):
    (path := tmp_path / "mine.json").write_text(text)
    with pytest.raises(InputError, match=r"mine\.json: not a profile"):
        SavedProfile(path, TARGET)


def new_profile(path):
    file.save(file.Profile(target=TARGET.name, latency={}, timings={"known": 0.5}), path)
    return path


def test_a_read_only_profile_serves_only_the_timings_that_it_has(tmp_path):
    new_profile(tmp_path / "real.json").chmod(0o444)
    (link := tmp_path / "profile.json").symlink_to("real.json")
    profile = SavedProfile(link, TARGET)
    assert profile.timing("known", lambda: 0.7) == 0.5
    with pytest.raises(InputError, match="run the same command once where the profile is writable"):
        profile.timing("new", lambda: 0.7)
    assert link.is_symlink()
    assert file.read(link).timings == {"known": 0.5}


def test_a_linked_profile_is_written_through(tmp_path):
    (link := tmp_path / "profile.json").symlink_to(real := new_profile(tmp_path / "real.json"))
    SavedProfile(link, TARGET).timing("new", lambda: 0.7)
    assert file.read(real).timings == {"known": 0.5, "new": 0.7}


def test_builds_at_the_same_moment_lose_no_timing_and_agree_on_each(tmp_path):
    path = new_profile(tmp_path / "profile.json")

    def build(number):
        keys = (f"own {number}", "shared")
        return {key: SavedProfile(path, TARGET).timing(key, lambda: number) for key in keys}

    with ThreadPoolExecutor(16) as threads:
        used = list(threads.map(build, range(1, 17)))
    assert all(each.items() <= file.read(path).timings.items() for each in used)


def test_first_builds_at_the_same_moment_measure_the_machine_once(tmp_path, monkeypatch):
    def measure_slowly(backend, target, threads, path, progress):
        measured.append(path)
        time.sleep(0.1)
        new_profile(path)

    measured = []
    monkeypatch.setattr(own, "measure_profile", measure_slowly)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: own.own_profile(BACKEND, TARGET, 1, tmp_path, print), range(4)))
    assert len(measured) == 1
