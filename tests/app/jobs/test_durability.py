"""Jobs and blobs against crashes, restarts, full disks and time."""

import os
import random
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import httpx
import pytest

import quantsat
from tests.app.backends import backends
from tests.app.inputs import LONGER, additions, write_model
from tests.app.servers import Server, Worker, fill, has_ended, sha256, wait_for


def in_process(model, samples):
    quantsat.quantize(model, model.with_name("quantized.onnx"), samples=samples)
    return model.with_name("quantized.onnx").read_bytes()


def test_running_and_queued_jobs_survive_a_kill(tmp_path, reference):
    inputs = write_model(tmp_path, widths=LONGER)
    with Server(tmp_path / "home", takeover_seconds=3600) as server:
        running = server.submit(*inputs)
        child = server.hold_job()
        queued = server.submit(reference.model, reference.samples)
        server.kill()
        child.resume()
        wait_for(lambda: has_ended(child))
        server.start()
        assert server.result(running) == in_process(*inputs)
        assert server.result(queued) == reference.quantized
        server.process.terminate()
        assert server.process.wait(60) == 0
        assert list((server.home / "scratch/0").iterdir()) == []


@pytest.mark.slow
def test_shutdown_hands_a_running_job_back(tmp_path):
    with Server(tmp_path / "home") as server:
        id = server.submit(*write_model(tmp_path, widths=LONGER))
        child = server.hold_job()
        server.process.terminate()
        assert server.process.wait(60) == 0
        assert has_ended(child)
        assert "Traceback" not in server.log
        assert server.start().result(id)


@pytest.mark.slow
def test_a_job_that_keeps_killing_its_worker_fails_with_the_reason(tmp_path):
    with Server(tmp_path / "home", job_attempts=2) as server:
        id = server.submit(*write_model(tmp_path, widths=LONGER * 4))
        for _ in range(2):
            server.hold_job()
            server.kill(children_too=True)
            server.start()
        assert "its worker died 2 times" in server.finish(id)["error"]["detail"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "words"), [({"job_seconds": 0.01}, "0.01 s"), ({"job_memory": "20MiB"}, "20 MiB")]
)
def test_a_job_is_stopped_at_its_limits(tmp_path, reference, limit, words):
    with Server(tmp_path, **limit) as server:
        error = server.finish(server.submit(reference.model, reference.samples))["error"]
        assert error["type"] == "urn:quantsat:limit"
        assert words in error["detail"]
        assert server.job_process() is None


@pytest.mark.slow
def test_retention_spares_what_a_waiting_job_needs(tmp_path, reference):
    def stored():
        return {file.name for file in (tmp_path / "blobs/v1").iterdir()}

    with Server(tmp_path, jobs=0, retention_days=3 / 86400) as server:
        id = server.submit(reference.model, reference.samples)
        needed, unused = stored(), server.upload(b"never used")
        wait_for(lambda: unused not in stored())
        assert stored() == needed
        with Worker(tmp_path):
            assert server.result(id) == reference.quantized
        wait_for(lambda: not stored())
        assert server.http.get(f"/v1/quantizations/{id}").status_code == 404


@pytest.mark.slow
def test_fifty_kills_under_load_lose_no_job_and_damage_no_blob(tmp_path):
    moments, done = random.Random(0), threading.Event()
    accepted, uploaded, faults = {}, [], []

    def keep_calling(call):
        for number in count():
            if done.wait(0.1):
                return
            try:
                call(number)
            except httpx.TransportError:
                pass
            except Exception as error:
                faults.append(error)

    def submit(number):
        if server.metric('quantsat_jobs{state="queued"}') < 10:
            inputs = write_model(tmp_path / str(number), seed=number)
            accepted[server.submit(*inputs)] = inputs

    def upload(number):
        uploaded.append(server.upload(os.urandom(1_000_000)))

    def run_pass(number):
        body = {"module": additions(100)}
        server.http.post("/v1/passes/hal-canonicalize", json=body).raise_for_status()

    with Server(tmp_path / "home") as server, ThreadPoolExecutor() as threads:
        try:
            for call in submit, upload, run_pass:
                threads.submit(keep_calling, call)
            for _ in range(50):
                time.sleep(moments.uniform(0, 2.5))
                server.kill(children_too=moments.random() < 0.5)
                server.start()
        finally:
            done.set()
        threads.shutdown()
        print(f"{len(accepted)} jobs and {len(uploaded)} uploads were accepted")
        assert not faults
        assert len(accepted) > 20
        for id, inputs in accepted.items():
            assert server.result(id) == in_process(*inputs)
    blobs = {file.name: sha256(file.read_bytes()) for file in (server.home / "blobs/v1").iterdir()}
    assert set(uploaded) <= set(blobs)
    assert list(blobs) == list(blobs.values())


@pytest.mark.slow
def test_a_full_disk_is_reported_and_recovered_from(small_disk, tmp_path, reference):
    inputs = write_model(tmp_path, widths=LONGER)
    with Server(small_disk / "home", takeover_seconds=3) as server:
        model = server.upload(reference.model)
        running = server.submit(*inputs)
        child = server.hold_job()
        fill(small_disk)

        refusals = [
            server.http.put(f"/v1/blobs/{sha256(bytes(10**6))}", content=bytes(10**6)),
            server.http.post("/v1/quantizations", json={"model": model}),
            server.http.get("/readyz"),
        ]
        assert [response.status_code for response in refusals] == [507, 507, 503]
        assert all("disk is full" in response.json()["detail"] for response in refusals)
        assert server.http.post("/v1/print", json={"module": additions(1)}).is_success
        child.resume()
        wait_for(lambda: has_ended(child))

        (small_disk / "filler").unlink()
        job = server.finish(running)
        assert job["state"] == "succeeded" or "disk is full" in job["error"]["detail"]
        assert server.http.get("/readyz").is_success
        assert server.result(server.submit(*inputs)) == in_process(*inputs)


@pytest.mark.slow
def test_a_dead_machines_jobs_are_finished_by_another(tmp_path):
    inputs = [write_model(tmp_path / str(seed), seed, LONGER) for seed in range(6)]
    with backends() as shared:
        common = {"environment": shared, "takeover_seconds": 5}
        with (
            Server(tmp_path / "front", jobs=0, **common) as server,
            Worker(tmp_path / "doomed", **common) as doomed,
            Worker(tmp_path / "survivor", **common) as survivor,
        ):
            ids = [server.submit(*each) for each in inputs]
            doomed.hold_job()
            orphan = doomed.events("job started")[-1]["job"]
            doomed.kill(children_too=True)
            shutil.rmtree(doomed.home)
            assert [server.result(id) for id in ids] == [in_process(*each) for each in inputs]
            assert orphan in [event["job"] for event in survivor.events("job succeeded")]
            assert not (server.home / "blobs").exists()


@pytest.mark.slow
def test_retention_works_on_postgresql_and_s3(tmp_path):
    with (
        backends() as shared,
        Server(tmp_path, environment=shared, retention_days=3 / 86400) as server,
    ):
        data = os.urandom(20_000_000)
        path = f"/v1/blobs/{server.upload(data)}"
        assert server.http.get(path).content == data
        wait_for(lambda: server.http.get(path).status_code == 404, pause=1)


@pytest.mark.slow
def test_without_postgresql_and_s3_passes_go_on(tmp_path):
    with (
        ExitStack() as running,
        Server(tmp_path, environment=running.enter_context(backends())) as server,
    ):
        blob = f"/v1/blobs/{server.upload(b'stored')}"
        running.close()
        statuses = [
            server.http.get(path).status_code for path in ("/readyz", "/v1/tradeoffs", blob)
        ]
        assert statuses == [503] * 3
        assert server.http.get("/metrics").is_success
        assert server.http.post("/v1/print", json={"module": additions(1)}).is_success
