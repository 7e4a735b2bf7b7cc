import os
import stat
import time

import pytest

import quantsat
from quantsat.app.cache import prune_cache
from quantsat.app.settings import CacheSettings
from quantsat.solver.cache import Cache


def analysis(root, seconds_ago):
    cache = Cache.for_content(root, seconds_ago)
    cache.put("data", bytes(94))
    newest = max(root.glob("analysis/*"), key=lambda folder: folder.stat().st_mtime)
    os.utime(newest, (time.time() - seconds_ago,) * 2)
    return cache, newest


@pytest.mark.parametrize(("max_cache", "kept"), [(1000, 3), (250, 2), (1, 0)])
def test_old_analyses_go_first_whoever_owns_them(max_cache, kept):
    settings = CacheSettings(max_cache=max_cache)
    ages = {10: "default", 20: "another", 30: "default", 8 * 86400: "another"}
    folders = [analysis(settings.cache_of(owner), age)[1] for age, owner in ages.items()]
    prune_cache(settings)
    assert [folder for folder in folders if folder.exists()] == folders[:kept]


def test_an_analysis_stays_for_as_long_as_it_is_in_use():
    settings = CacheSettings(max_cache=1)
    cache, folder = analysis(settings.cache, 8 * 86400)
    prune_cache(settings)
    assert cache.find("data", bytes) == bytes(94)
    del cache
    prune_cache(settings)
    assert not folder.exists()


def test_a_run_in_process_keeps_its_cache_from_other_users(reference, tmp_path, monkeypatch):
    monkeypatch.setenv("QUANTSAT_HOME", str(home := tmp_path / "home"))
    quantsat.quantize(reference.model, tmp_path / "out.onnx", samples=reference.samples)
    assert {stat.S_IMODE(path.stat().st_mode) for path in [home, *home.rglob("*")]} == {
        0o600,
        0o700,
    }


@pytest.mark.parametrize(
    "variables",
    [
        {"QUANTSAT_HOME": "/dev/null/read-only even to root"},
        {"QUANTSAT_PORT": "tcp://127.0.0.1:8000", "QUANTSAT_JOBS": "many", "QUANTSAT_TOKENS": ":"},
    ],
    ids=["home", "the service's settings"],
)
def test_a_run_in_process_needs_neither(reference, tmp_path, monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    quantsat.quantize(reference.model, tmp_path / "out.onnx", samples=reference.samples)
    assert (tmp_path / "out.onnx").read_bytes() == reference.quantized
