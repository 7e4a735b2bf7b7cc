import os
import sqlite3
from contextlib import closing

import pytest

import quantsat
from quantsat.solver.digests import code_digest
from tests.app.inputs import LONGER, write_model
from tests.app.servers import has_ended, wait_for


def test_a_job_gives_the_same_bytes_and_report_as_a_run_in_process(server, reference):
    id = server.submit(reference.model, reference.samples)
    assert server.result(id) == reference.quantized
    assert server.job(id)["result"]["report"] == reference.report.model_dump()
    assert server.job(id)["progress"] == 1


def test_identical_requests_share_one_run(server, tmp_path):
    inputs = write_model(tmp_path, seed=1)
    id = server.submit(*inputs)
    assert server.submit(*inputs, pin=[]) == id
    server.result(id)
    assert server.submit(*inputs) == id
    assert [event["job"] for event in server.events("job started")].count(id) == 1
    assert server.submit(*inputs, min_sqnr=10) != id


def test_a_result_that_has_vanished_is_made_again(server, tmp_path):
    inputs = write_model(tmp_path, seed=2)
    id = server.submit(*inputs)
    model = server.result(id)
    (server.home / "blobs/v1" / server.job(id)["result"]["model"]).unlink()
    assert server.result(server.submit(*inputs)) == model


def test_a_result_that_another_release_made_is_made_again(server, tmp_path):
    inputs = write_model(tmp_path, seed=7)
    server.result(id := server.submit(*inputs))
    with closing(sqlite3.connect(server.home / "jobs.sqlite", timeout=30)) as database, database:
        query = (
            "UPDATE workflow_output SET output = replace(output, ?, 'old') WHERE workflow_uuid = ?"
        )
        database.execute(query, (code_digest(), id))
    assert server.result(again := server.submit(*inputs)) == server.result(id)
    assert again != id


def test_a_curve_refuses_the_budgets_that_it_varies(server, reference):
    body = {"model": server.upload(reference.model), "options": {"max_size": 0.3}}
    assert server.http.post("/v1/tradeoffs", json=body).json()["location"] == "options.max_size"
    with pytest.raises(quantsat.InputError, match="max_size"):
        quantsat.tradeoff(reference.model, max_size=0.3)


def test_cancelling_stops_the_work_and_allows_a_new_run(server, tmp_path):
    wait_for(lambda: 'quantsat_jobs{state="running"} 0' in server.http.get("/metrics").text)
    inputs = write_model(tmp_path, seed=3, widths=LONGER)
    running = server.submit(*inputs)
    child = server.hold_job()
    queued = server.submit(*inputs, min_sqnr=10)
    assert wait_for(lambda: server.job(running)["step"])
    assert [server.job(id)["state"] for id in (running, queued)] == ["running", "queued"]
    for id in queued, running:
        assert server.http.delete(f"/v1/quantizations/{id}").json()["state"] == "cancelled"
    wait_for(lambda: has_ended(child))
    assert server.result(server.submit(*inputs))
    assert server.job(running)["state"] == "cancelled"
    assert queued not in [event["job"] for event in server.events("job started")]


def test_cancelling_leaves_a_finished_job_alone(server, reference):
    id = server.submit(reference.model, reference.samples)
    assert server.finish(id) == server.http.delete(f"/v1/quantizations/{id}").json()


def test_a_job_whose_process_keeps_dying_fails_with_the_reason(server, tmp_path):
    id = server.submit(*write_model(tmp_path, seed=4, widths=LONGER))
    for _ in range(3):
        child = server.hold_job()
        child.kill()
        wait_for(lambda child=child: has_ended(child), pause=0.005)
    assert "3 times" in server.finish(id)["error"]["detail"]
    assert "SIGKILL" in server.job(id)["error"]["detail"]


def test_jobs_are_listed_newest_first(server):
    ids = [server.finish(server.submit(os.urandom(8)))["id"] for _ in range(2)]
    listed = server.http.get("/v1/quantizations", params={"limit": 2}).json()["jobs"]
    assert [(job["id"], job["state"]) for job in listed] == [(id, "failed") for id in ids[::-1]]
    later = server.http.get("/v1/quantizations", params={"limit": 1, "offset": 1}).json()["jobs"]
    assert later == listed[1:]


def test_a_truncated_model_fails_without_naming_the_servers_folders(server, reference):
    error = server.finish(server.submit(reference.model.read_bytes()[:5000]))["error"]
    assert error["status"] == 422
    assert error["detail"].startswith("model.onnx: the file is truncated")


def test_unmeetable_demands_fail_with_their_conflict(server, reference):
    job = server.finish(server.submit(reference.model, reference.samples, max_size=0.001))
    assert (job["state"], job["result"]) == ("failed", None)
    assert job["error"]["conflict"] == list(job["error"]["nearest"]) == ["max_size"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"samples": "0" * 64}, "no blob 000"),
        ({"options": {"target": "../target.yaml"}}, "options.target"),
        ({"options": {"profile": "profile.json"}}, "options.profile"),
        ({"options": {"max_size": "small"}}, "options.max_size"),
        ({"output_name": "../model.onnx"}, "output_name"),
    ],
)
def test_a_wrong_request_is_refused_at_once(server, change, words):
    response = server.http.post("/v1/quantizations", json={"model": server.upload(b"")} | change)
    assert response.status_code == 422
    assert words in response.json()["detail"]


def test_an_unknown_job_is_not_found(server):
    assert server.http.get("/v1/quantizations/quantization-0-1").status_code == 404
    assert server.http.delete("/v1/tradeoffs/%00").status_code == 404


@pytest.mark.parametrize("name", ["samples", "model.onnx"])
def test_an_upload_reads_only_the_data_files_given_with_it(server, tmp_path, name):
    """The model names a file that exists beside the server's copy of it."""
    _, samples = write_model(tmp_path / "inputs", seed=5)
    model, _ = write_model(tmp_path, seed=5, save_as_external_data=True, location="x" * len(name))
    disguised = model.read_bytes().replace(b"x" * len(name), name.encode())
    assert "was not given" in server.finish(server.submit(disguised, samples))["error"]["detail"]


def test_the_curve_over_http_is_the_one_in_process(server, reference):
    arguments = {"model": reference.model, "samples": reference.samples}
    assert quantsat.tradeoff(**arguments, server=server.url) == quantsat.tradeoff(**arguments)
