"""What users stored with a release opens in every later one.

Each folder here holds one version of the formats. Never edit one: add the next.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import onnx
import pytest

import quantsat
from tests.app.inputs import write_model
from tests.app.servers import Server

pytestmark = pytest.mark.parametrize(
    "stored", sorted(Path(__file__).parent.glob("v*")), ids=lambda folder: folder.name
)


def test_a_module_opens_whole(stored, tmp_path):
    quantsat.save(quantsat.load(stored / "module.json"), tmp_path / "module.json")
    saved, original = (
        json.loads((each / "module.json").read_bytes()) for each in (tmp_path, stored)
    )
    assert saved | {"version": 0} == original | {"version": 0}


def test_a_target_and_its_profile_still_apply(stored, tmp_path):
    model, samples = write_model(tmp_path)
    files = {
        "target": stored / "target.yaml",
        "profile": shutil.copy(stored / "profile.json", tmp_path),
    }
    report = quantsat.quantize(model, tmp_path / "small.onnx", samples=samples, **files)
    assert [layer.kernel for layer in report.layers if layer.op == "MatMul"] == ["int8", "int8"]
    assert report.predicted_speedup == pytest.approx(0.08 / 0.02, rel=0.1)


def test_a_service_keeps_finished_jobs_and_runs_queued_ones(stored, tmp_path):
    shutil.copytree(stored / "blobs", tmp_path / "blobs")
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as database:
        database.executescript((stored / "jobs.sql").read_text())
    with Server(tmp_path, retention_days=100_000) as server:
        queued, failed, succeeded = server.http.get("/v1/quantizations").json()["jobs"]
        assert failed["error"]["conflict"] == ["max_size"]
        report = server.job(succeeded["id"])["result"]["report"]
        assert len(server.result(succeeded["id"])) == report["bytes"]
        onnx.checker.check_model(server.result(queued["id"]))
