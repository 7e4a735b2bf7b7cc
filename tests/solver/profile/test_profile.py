import errno
from collections import Counter

import numpy as np
import pytest

from quantsat.ir.errors import InputError
from quantsat.solver.profile import file, measure, measure_profile
from quantsat.solver.profile.file import SavedProfile
from quantsat.solver.profile.measure import Timing, fitted
from quantsat.solver.profile.workloads import _gated, _transformer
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
    monkeypatch.setattr(measure, "workloads", lambda: small)
    measure_profile(TARGET, path := tmp_path / "profile.json", lambda *_: None)
    table = SavedProfile(path, TARGET).latency
    assert table.keys() == TARGET.latency.keys()
    assert table != TARGET.latency
    with pytest.raises(InputError, match="is for the target 'onnxruntime', not 'litert-int8'"):
        SavedProfile(path, load_target("litert-int8"))


def test_a_target_that_does_not_run_here_cannot_be_profiled(tmp_path):
    with pytest.raises(InputError, match="does not run here"):
        measure_profile(load_target("litert-int8"), tmp_path / "profile.json", lambda *_: None)


@pytest.mark.parametrize("text", ["", "{", '{"target": "onnxruntime"}', '{"version": 2}'])
def test_a_broken_profile_is_named(tmp_path, text):
    (path := tmp_path / "mine.json").write_text(text)
    with pytest.raises(InputError, match=r"mine\.json: not a profile"):
        SavedProfile(path, TARGET)


def test_a_read_only_profile_serves_only_the_timings_that_it_has(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    path = tmp_path / "profile.json"
    file.save(file.Profile(target=TARGET.name, latency={}, timings={"known": 0.5}), path)
    monkeypatch.setattr(file, "save", refuse)
    profile = SavedProfile(path, TARGET)
    assert profile.timing("known", lambda: 0.7) == 0.5
    with pytest.raises(InputError, match="run the same command once where the profile is writable"):
        profile.timing("new", lambda: 0.7)
