"""The service while S3 refuses, hangs or lacks the bucket."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from quantsat.app import blobs
from quantsat.app.blobs import Blob, BlobStore
from quantsat.app.errors import ServiceError
from quantsat.app.settings import Settings
from tests.app.backends import Relay, backends
from tests.app.inputs import LONGER, write_model
from tests.app.jobs.test_durability import in_process
from tests.app.servers import Server, Worker, sha256, wait_for

OUTAGE_SECONDS = 120
BLOB = Blob("default", sha256(b""))


@contextmanager
def without_buckets():
    """The variables that select an S3 server which has no bucket."""

    class NoSuchBucket(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_error(404, "NoSuchBucket")

        do_HEAD = do_PUT = do_POST = do_GET  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), NoSuchBucket) as s3:
        threading.Thread(target=s3.serve_forever, args=(0.01,), daemon=True).start()
        yield {
            "AWS_ENDPOINT": f"http://127.0.0.1:{s3.server_port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "id",
            "AWS_SECRET_ACCESS_KEY": "key",
            "AWS_TIMEOUT": "1day",
            "AWS_READ_TIMEOUT": "60s",
        }
        s3.shutdown()


@pytest.mark.parametrize("fault", ["mend", "refuse", "hang"])
def test_neither_an_outage_nor_a_missing_bucket_passes_for_a_missing_blob(
    fault, monkeypatch, tmp_path
):
    (tmp_path / "empty").touch()
    with without_buckets() as variables, Relay(variables["AWS_ENDPOINT"]) as relay:
        for name, value in (variables | {"AWS_ENDPOINT": relay.endpoint}).items():
            monkeypatch.setenv(name, value)
        store = BlobStore(Settings(blob_url="s3://bucket"))
        calls = [store.check, lambda: store.size(BLOB)]
        if fault == "mend":
            calls += [lambda: store.read(BLOB), lambda: store.move_in(BLOB, tmp_path / "empty")]
        else:
            monkeypatch.setattr(blobs, "_PROMPT_SECONDS", 0.2)
        getattr(relay, fault)()
        for call in calls:
            words = "does not exist" if fault == "mend" else "is unavailable"
            with pytest.raises(ServiceError, match=words) as raised:
                call()
            assert raised.value.status == 503


@pytest.mark.slow
def test_a_server_without_its_bucket_is_not_ready_and_says_why(tmp_path):
    with (
        backends() as shared,
        without_buckets() as s3,
        Server(tmp_path, environment=shared | s3) as server,
    ):
        for answer in server.http.get("/readyz"), server.http.post("/v1/blobs", content=b"data"):
            assert answer.status_code == 503
            assert "QUANTSAT_BLOB_URL does not exist" in answer.json()["detail"]
        assert server.http.get("/v1/owner").json()["blob_bytes"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["refuse", "hang"])
def test_jobs_outlast_an_outage_of_s3_and_the_server_goes_on_answering(tmp_path, fault):
    inputs = [write_model(tmp_path / str(seed), seed, LONGER) for seed in range(6)]
    with backends() as shared, Relay(shared["AWS_ENDPOINT"]) as relay:
        environment = shared | {"AWS_ENDPOINT": relay.endpoint}
        with (
            Server(tmp_path / "front", jobs=0, environment=environment) as server,
            ThreadPoolExecutor(100) as threads,
        ):
            ids = [server.submit(*each) for each in inputs]
            with Worker(tmp_path / "worker", environment=environment, job_seconds=60):
                # One job is caught with its work all but done, and the others before they start.
                wait_for(lambda: any(server.job(id)["progress"] > 0.2 for id in ids))
                getattr(relay, fault)()
                blob = f"{server.url}/v1/blobs/{sha256(inputs[0][0].read_bytes())}"
                downloads = [threads.submit(httpx.get, blob, timeout=300) for _ in range(100)]
                end, slowest = time.monotonic() + OUTAGE_SECONDS, 0
                while time.monotonic() < end:
                    paths = ["/readyz", "/metrics", "/v1/jobs", f"/v1/quantizations/{ids[-1]}"]
                    answers = [server.http.get(path, timeout=5) for path in paths]
                    assert [each.status_code for each in answers] == [503, 200, 200, 200]
                    slowest = max(slowest, *(each.elapsed.total_seconds() for each in answers))
                    time.sleep(1)
                print(f"the slowest answer took {slowest:.1f} s")
                jobs = answers[2].json()["jobs"]
                assert {job["state"] for job in jobs} == {"queued", "running"}
                assert "storage" in [job["waiting_for"] for job in jobs]
                assert {each.result().status_code for each in downloads} == {503}
                relay.mend()
                assert [server.result(id) for id in ids] == [in_process(*each) for each in inputs]
                assert server.http.get("/readyz").is_success


@pytest.mark.slow
def test_a_worker_that_is_killed_soon_counts_as_gone_and_leaves_no_model(tmp_path):
    common = {"takeover_seconds": 3, "retention_days": 3 / 86400}
    with Server(tmp_path / "home", jobs=0, **common) as server:
        with Worker(server.home, **common) as worker:
            id = server.submit(*write_model(tmp_path, widths=LONGER))
            wait_for(lambda: list(server.home.glob("scratch/*/*/model.onnx")), pause=0.005)
            assert (server.metric("quantsat_workers"), server.job(id)["waiting_for"]) == (1, None)
            worker.kill(children_too=True)
        wait_for(lambda: server.job(id)["waiting_for"] == "worker")
        wait_for(lambda: not list(server.home.glob("scratch/*/*")))
