import subprocess

import httpx
import pytest

from tests.app.inputs import TABLE
from tests.app.servers import QUANTSAT


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://page.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
        {"Host": "rebound.example:8000"},
        {"Host": "localhost.rebound.example"},
        {"Host": "["},
    ],
    ids=str,
)
def test_without_tokens_another_sites_page_is_refused(server, headers):
    response = server.http.post("/v1/assignments", json=TABLE, headers=headers)
    assert response.status_code == 403
    assert "access-control-allow-origin" not in response.headers


def test_without_tokens_the_servers_own_pages_are_answered(server):
    headers = {"Origin": server.url, "Sec-Fetch-Site": "same-origin"}
    assert server.http.post("/v1/assignments", json=TABLE, headers=headers).is_success


@pytest.mark.parametrize("path", ["/", "/docs", "/static/jobs.js", "/static/swagger-ui-bundle.js"])
def test_a_page_needs_no_token_and_cannot_be_framed(strict, path):
    response = httpx.get(strict.url + path).raise_for_status()
    assert "frame-ancestors 'none'" in response.headers["content-security-policy"]


@pytest.mark.parametrize("name", ["form.py", "..%2Fsettings.py", "../v1/jobs", "jobs.html.jinja"])
def test_nothing_else_comes_by_way_of_the_pages_files(strict, name):
    assert httpx.get(f"{strict.url}/static/{name}").status_code in (401, 404)


@pytest.mark.parametrize("host", ["localhost:1", "127.0.0.1", "[::1]:8000"])
def test_without_tokens_the_names_of_this_machine_are_accepted(server, host):
    assert server.http.get("/v1/targets", headers={"Host": host}).is_success


def test_without_tokens_the_server_stays_on_loopback(monkeypatch):
    monkeypatch.setenv("QUANTSAT_TOKENS", " , ")
    command = [*QUANTSAT, "serve", "--host", "0.0.0.0", "--port", "0"]
    run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert run.returncode == 2
    assert "QUANTSAT_TOKENS" in run.stderr


def test_with_tokens_every_route_but_two_needs_one(strict):
    paths = strict.http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path, methods in paths.items() for method in methods]
    with httpx.Client(base_url=strict.url) as stranger:
        open_routes = [
            path
            for method, path in [*routes, ("get", "/openapi.json"), ("get", "/nowhere")]
            if stranger.request(method, path).status_code != 401
        ]
    assert open_routes == ["/healthz", "/readyz"]


@pytest.mark.parametrize(
    ("header", "status"),
    [
        (b"Bearer second-secret", 200),
        (b"bearer first-secret", 200),
        (b"Bearer first", 401),
        (b"Bearer", 401),
        (b"Basic first-secret", 401),
        (b"Bearer \xe9", 401),
    ],
)
def test_a_token_must_match_whole(strict, header, status):
    assert strict.http.get("/v1/targets", headers={"Authorization": header}).status_code == status
    assert "secret" not in strict.log
