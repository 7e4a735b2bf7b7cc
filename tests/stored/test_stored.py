"""What users stored with a release opens in every later one.

Each folder here holds one version of the formats. Never edit one: add the next.
"""

import json
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import onnx
import psycopg
import pytest
from obstore.store import S3Store

import quantsat
from tests.app.backends import backends
from tests.app.inputs import write_model
from tests.app.servers import Server, wait_for

SETTINGS = {"retention_days": 100_000, "tokens": "default:secret,team:other,new"}


def versions_of(name):
    """A version holds only the formats that changed in it."""
    folders = sorted(file.parent for file in Path(__file__).parent.glob(f"v*/{name}"))
    return pytest.mark.parametrize("stored", folders, ids=lambda folder: folder.name)


@versions_of("module.json")
def test_a_module_opens_whole(stored, tmp_path):
    quantsat.save(quantsat.load(stored / "module.json"), tmp_path / "module.json")
    saved, original = (
        json.loads((each / "module.json").read_bytes()) for each in (tmp_path, stored)
    )
    assert saved | {"version": 0} == original | {"version": 0}


@versions_of("target.yaml")
def test_a_target_and_its_profile_still_apply(stored, tmp_path):
    model, samples = write_model(tmp_path)
    files = {
        "target": stored / "target.yaml",
        "profile": shutil.copy(stored / "profile.json", tmp_path),
    }
    report = quantsat.quantize(model, tmp_path / "small.onnx", samples=samples, **files)
    assert [layer.kernel for layer in report.layers if layer.op == "MatMul"] == ["int8", "int8"]
    assert report.predicted_speedup == pytest.approx(0.08 / 0.02, rel=0.1)


def blobs_in(stored):
    files = (file for file in stored.glob("blobs/**/*") if file.is_file())
    return {file.relative_to(stored / "blobs").as_posix(): file for file in files}


def check_service(server, stored):
    """It keeps finished jobs and runs queued ones, each for its own owner alone."""
    queued, failed, succeeded = server.http.get("/v1/quantizations").json()["jobs"]
    assert (failed["demands"], failed["error"]["conflict"]) == (["--max-size 0.01"], ["max_size"])
    report = server.job(succeeded["id"])["result"]["report"]
    assert len(server.result(succeeded["id"])) == report["bytes"]
    assert "fc1" in server.http.get(f"/v1/quantizations/{succeeded['id']}/report.html").text
    onnx.checker.check_model(server.result(queued["id"]))

    own = {file.name for file in stored.glob("blobs/v1/*") if file.is_file()}
    wait_for(lambda: own <= {b["digest"] for b in server.http.get("/v1/blobs").json()["blobs"]})
    newcomer, team = server.seen_by("new"), server.seen_by("other")
    assert newcomer.http.get("/v1/jobs").json()["jobs"] == []
    assert {newcomer.http.get(f"/v1/blobs/{digest}").status_code for digest in own} == {404}
    states = [team.finish(job["id"])["state"] for job in team.http.get("/v1/jobs").json()["jobs"]]
    assert states == ([] if stored.name == "v1" else ["succeeded", "cancelled"])


@versions_of("jobs.sql")
def test_a_home_folder_opens_whole_and_is_made_private(stored, tmp_path):
    shutil.copytree(stored / "blobs", tmp_path / "blobs")
    with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as database:
        database.executescript((stored / "jobs.sql").read_text())
    with Server(tmp_path, **SETTINGS) as server:
        check_service(server, stored)
        server.process.terminate()
        server.process.wait()
    assert {stat.S_IMODE(path.stat().st_mode) & 0o77 for path in tmp_path.rglob("*")} == {0}


@pytest.mark.slow
@versions_of("jobs.postgresql.sql")
def test_a_postgresql_database_and_its_bucket_open_whole(stored, tmp_path):
    with backends() as shared:
        with psycopg.connect(shared["QUANTSAT_DATABASE_URL"]) as database:
            database.execute((stored / "jobs.postgresql.sql").read_text())
        access = {name: value for name, value in shared.items() if name.startswith("AWS_")}
        for name, file in blobs_in(stored).items():
            S3Store("quantsat", config=access).put(name, file)
        with Server(tmp_path, environment=shared, **SETTINGS) as server:
            check_service(server, stored)
