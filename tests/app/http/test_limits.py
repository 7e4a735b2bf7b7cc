import io
import json
import select
import socket
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from tests.app.inputs import TABLE, additions, nested
from tests.app.servers import Server, has_ended, sha256, wait_for


def begin_request(server, line, length, body=b""):
    """A connection on which a request has begun, and may never end."""
    connection = socket.create_connection(("127.0.0.1", server.settings["port"]), timeout=60)
    token = server.http.headers.get("authorization", "none")
    head = f"{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: {token}\r\n"
    connection.sendall(f"{head}Content-Length: {length}\r\n\r\n".encode() + body)
    return connection


def busy_child(server):
    """The child that is answering a large request."""
    children = psutil.Process(server.process.pid).children(recursive=True)
    leaves = [child for child in children if child.ppid() != server.process.pid]
    return next((each for each in leaves if sum(each.cpu_times()[:2]) > 0.3), None)


@pytest.mark.parametrize(
    "line", ["POST /v1/parse", "POST /v1/quantizations", f"PUT /v1/blobs/{'0' * 64}"]
)
def test_a_body_declared_too_large_is_refused_unread(strict, line):
    with begin_request(strict, line, 10**12) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


@pytest.mark.parametrize("line", ["POST /v1/parse", f"PUT /v1/blobs/{sha256(bytes(300_000))}"])
def test_a_body_that_turns_out_too_large_is_refused(strict, line):
    response = strict.http.request(*line.split(), content=iter([bytes(10_000)] * 30))
    assert response.status_code == 413
    assert "00,000 bytes" in response.json()["detail"]


@pytest.mark.parametrize(("extra", "status"), [(0, 200), (1, 422)])
def test_ops_are_counted_at_any_depth(strict, extra, status):
    as_json = strict.http.post("/v1/print", json={"module": additions(47 + extra)})
    texts = [end.join(['"a.b"() : () -> ()'] * (50 + extra)) for end in "\n "]
    as_text = [strict.http.post("/v1/parse", json={"text": text}) for text in texts]
    assert {each.status_code for each in [as_json, *as_text]} == {status}


def test_a_full_queue_refuses_new_jobs_but_not_known_ones(strict):
    first, second = strict.submit(b"first"), strict.submit(b"second")
    refused = strict.http.post("/v1/quantizations", json={"model": strict.upload(b"third")})
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "2")
    assert strict.submit(b"first").startswith(first)
    assert strict.seen_by("second-secret").submit(b"another owner's")
    strict.http.delete(f"/v1/quantizations/{second}")
    assert strict.job(strict.submit(b"third"))["state"] == "queued"


def test_too_many_requests_at_once_are_refused_until_some_end(strict):
    with ExitStack() as stack:
        stalled = [
            stack.enter_context(begin_request(strict, "POST /v1/parse", 9)) for _ in range(4)
        ]
        (refused,), _, _ = select.select(stalled, [], [], 60)
        assert refused.recv(12) == b"HTTP/1.1 429"
        assert strict.http.get("/healthz").is_success
        assert strict.seen_by("second-secret").http.post("/v1/parse", json={"text": ""}).is_success
    wait_for(lambda: strict.http.post("/v1/parse", json={"text": ""}).is_success)


def test_clients_that_trickle_large_bodies_hold_up_no_other(server):
    large = {"text": " " * 5_000_000}
    with ExitStack() as stack:
        for size in [2_000_000] * 5 + [5_000_000] * 5:
            stack.enter_context(begin_request(server, "POST /v1/parse", 10**7, bytes(size)))
        assert server.http.post("/v1/parse", json=large, timeout=30).is_success
    wait_for(lambda: not list(server.home.glob("scratch/*/*/body")))


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("impatient"), silence_seconds=0.5, jobs=0) as server:
        yield server


HEAD = b"Host: localhost\r\nContent-Length: 1000000\r\n\r\n"


@pytest.mark.parametrize(
    ("start", "answer"),
    [
        (None, b""),
        (b"GET /healthz HTTP/1.1\r\nX-Slow: ", b""),
        (b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\nGET /", b"HTTP/1.1 200"),
        (b"POST /v1/parse HTTP/1.1\r\n" + HEAD, b"HTTP/1.1 408"),
        (b"POST /nowhere HTTP/1.1\r\n" + HEAD, b"HTTP/1.1 404"),
    ],
    ids=["nothing", "a head", "a second head", "a body", "a refused body"],
)
def test_a_client_that_trickles_is_cut_off(impatient, start, answer):
    received = b""
    with socket.create_connection(("127.0.0.1", impatient.settings["port"])) as connection:

        def is_closed():
            nonlocal received
            try:
                if not select.select([connection], [], [], 0)[0]:
                    return start and connection.sendall(b"x")
                received += (more := connection.recv(4096))
            except ConnectionError:
                return True
            return not more

        connection.sendall(start or b"")
        wait_for(is_closed, seconds=30, pause=0.1)
    assert received[:12] == answer


def test_a_client_that_is_slow_but_steady_is_not_cut_off(impatient):
    def pieces():
        for _ in range(10):
            time.sleep(0.1)
            yield bytes(1000)

    assert impatient.http.post("/v1/blobs", content=pieces()).json()["size"] == 10_000


@pytest.mark.slow
def test_a_heavy_request_holds_up_no_other_and_ends_with_its_client(tmp_path):
    body = json.dumps({"module": additions(300_000)}).encode()
    with Server(tmp_path) as server:
        with begin_request(server, "POST /v1/passes/hal-canonicalize", len(body), body):
            child = wait_for(lambda: busy_child(server))
            child.suspend()
            assert server.http.get("/healthz").is_success
            assert server.http.post("/v1/assignments", json=TABLE).is_success
        wait_for(lambda: has_ended(child))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "words"),
    [({"request_seconds": 1}, "limit of 1 s"), ({"request_memory": "400MiB"}, "400 MiB")],
)
def test_a_request_is_stopped_at_its_limits(tmp_path, limit, words):
    with Server(tmp_path, **limit) as server:
        heavy = server.http.post("/v1/passes/hal-canonicalize", json={"module": additions(400_000)})
        assert heavy.status_code == 422
        assert words in heavy.json()["detail"]
        assert server.http.post("/v1/print", json={"module": additions(1)}).is_success


@pytest.mark.slow
def test_a_request_that_is_under_way_is_answered_before_shutdown(tmp_path):
    with Server(tmp_path, shutdown_seconds=100) as server, ThreadPoolExecutor() as threads:
        answer = threads.submit(server.http.post, "/v1/print", json={"module": additions(200_000)})
        wait_for(lambda: busy_child(server))
        server.process.terminate()
        assert answer.result().is_success
        assert server.process.wait(60) == 0


def zip_bomb():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zip, zip.open("x.npy", "w") as file:
        for _ in range(1024):
            file.write(bytes(2**20))
    return archive.getvalue()


@pytest.mark.slow
def test_each_default_limit_holds_under_caps_on_time_and_memory(tmp_path, reference):
    """Past a cap the answer would name the cap, and not the limit."""
    caps = {
        "request_seconds": 20,
        "request_memory": "1GiB",
        "job_seconds": 20,
        "job_memory": "1GiB",
    }
    many_ops = {"module": {"ops": [{"name": "a.b"}] * 500_001}}
    cases = [
        ("/v1/print", (bytes(2**20) for _ in range(300)), "268,435,456 bytes"),
        ("/v1/print", json.dumps(many_ops), "500,000 ops"),
        ("/v1/parse", json.dumps({"text": '"a.b"() : () -> ()\n' * 500_001}), "500,000 ops"),
        ("/v1/print", json.dumps({"module": nested(100)}), "24"),
        ("/v1/parse", json.dumps({"text": '"a.b"() ({' * 100_000}), "24"),
    ]
    with Server(tmp_path, **caps) as server:
        for path, content, words in cases:
            started = time.monotonic()
            response = server.http.post(path, content=content)
            print(f"{path}, {words}: {response.status_code} in {time.monotonic() - started:.2f} s")
            assert response.status_code in (413, 422)
            assert words in response.json()["detail"]
        error = server.finish(server.submit(reference.model, zip_bomb()))["error"]
        assert (error["type"], "unpack" in error["detail"]) == ("urn:quantsat:limit", True)
        assert psutil.Process(server.process.pid).memory_info().rss < 2**30
