import os
import sqlite3
from contextlib import closing

import pytest

import quantsat
from quantsat.solver.digests import code_digest
from tests.app.inputs import LONGER, write_model
from tests.app.results import settled_report
from tests.app.servers import has_ended, wait_for


def test_a_job_gives_the_same_bytes_and_report_as_a_run_in_process(server, reference):
    id = server.submit(reference.model, reference.samples)
    assert server.result(id) == reference.quantized
    report = server.job(id)["result"]["report"]
    assert settled_report(report) == settled_report(reference.report.model_dump())
    assert server.job(id)["progress"] == 1


def test_identical_requests_share_one_run(server, tmp_path):
    inputs = write_model(tmp_path, seed=1)
    id = server.submit(*inputs)
    assert server.result(server.submit(*inputs, pin=[])) == server.result(id)
    assert server.submit(*inputs) == id
    run = id.rpartition("-")[0]
    assert [each["job"] for each in server.events("job started") if run in each["job"]] == [id]
    assert run not in server.submit(*inputs, min_sqnr=10)


def test_cancelling_a_shared_run_ends_only_the_callers_job(server, tmp_path):
    server.await_quiet()
    inputs = write_model(tmp_path, seed=8, widths=LONGER)
    first = server.submit(*inputs)
    child = server.hold_job()
    second, third = server.submit(*inputs), server.submit(*inputs)
    for id in first, third, first:
        assert server.http.delete(f"/v1/quantizations/{id}").json()["state"] == "cancelled"
    assert server.job(second)["state"] == "running"
    child.resume()
    assert server.result(second)
    assert (server.job(first)["state"], server.job(first)["result"]) == ("cancelled", None)
    assert server.events("job started")[-1]["job"] == first
    assert server.submit(*inputs) == second


def test_a_job_says_what_it_is_for_and_has_its_report_as_a_page(server, reference):
    body = {"model": server.upload(reference.model), "samples": server.upload(reference.samples)}
    body |= {"options": {"min_sqnr": 21, "pin": ["fc0=float"]}}
    ids = [
        server.http.post("/v1/quantizations", json=body | {"model_name": name}).json()["id"]
        for name in ("one.onnx", "<b>two.onnx")
    ]
    assert server.finish(ids[1])["request"]["samples"] == body["samples"]
    listed = server.http.get("/v1/jobs", params={"limit": 2}).json()["jobs"]
    assert [job["model_name"] for job in listed] == ["<b>two.onnx", "one.onnx"]
    assert sorted(listed[0]["demands"]) == ["--min-sqnr 21", "--pin fc0=float"]
    page = server.http.get(f"/v1/quantizations/{ids[1]}/report.html")
    assert "report for &lt;b&gt;two.onnx" in page.text
    failed = server.finish(server.submit(b"no model"))["id"]
    assert server.http.get(f"/v1/quantizations/{failed}/report.html").status_code == 409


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
    server.await_quiet()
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
        ({"output_name": "é" * 126 + ".onnx"}, "at most 255 bytes"),
        ({"model_name": "a\0b"}, "model_name"),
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
