import os

import httpx
import pytest

from tests.app.servers import sha256


@pytest.mark.parametrize("size", [0, 10, 9_000_000])
def test_a_blob_comes_back_as_it_was_sent(server, size):
    data = os.urandom(size)
    path = f"/v1/blobs/{sha256(data)}"
    assert server.http.head(path).status_code == 404
    sent = server.http.put(path, content=iter([data[:5], data[5:]]))
    assert sent.json() == {"digest": sha256(data), "size": size}
    assert server.http.head(path).headers["content-length"] == str(size)
    assert server.http.get(path).content == data


def test_a_body_with_another_digest_is_not_stored(server):
    path = f"/v1/blobs/{sha256(b'promised')}"
    response = server.http.put(path, content=b"delivered")
    assert response.status_code == 422
    assert sha256(b"delivered") in response.json()["detail"]
    assert server.http.get(path).status_code == 404


def test_a_name_that_is_no_digest_is_refused(server):
    assert server.http.get("/v1/blobs/jobs.sqlite").status_code == 422
    assert server.http.get("/v1/blobs/..%2F..%2Fjobs.sqlite").status_code == 404


@pytest.mark.parametrize("size", [10, 9_000_000])
def test_a_blob_damaged_on_disk_is_never_served_whole(server, size):
    digest = server.upload(os.urandom(size))
    (server.home / "blobs/v1" / digest).write_bytes(bytes(size))
    with pytest.raises((httpx.HTTPStatusError, httpx.RemoteProtocolError)):
        server.http.get(f"/v1/blobs/{digest}").raise_for_status()
    assert server.http.head(f"/v1/blobs/{digest}").status_code == 404


def test_a_blob_can_be_sent_without_its_digest_and_be_deleted(server):
    data = os.urandom(100)
    assert server.http.post("/v1/blobs", content=data).json()["digest"] == sha256(data)
    path = f"/v1/blobs/{sha256(data)}"
    assert server.http.get(path).content == data
    statuses = [server.http.request(verb, path).status_code for verb in ("DELETE", "GET", "DELETE")]
    assert statuses == [204, 404, 404]
    assert not (server.home / "blobs/v1" / sha256(data)).exists()
