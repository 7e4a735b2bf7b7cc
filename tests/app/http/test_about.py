import json

import jsonschema_rs
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.app.servers import ROOT, wait_for


def test_the_server_is_healthy_and_ready(server):
    assert (
        server.http.get("/healthz").json() == server.http.get("/readyz").json() == {"status": "ok"}
    )


def test_the_built_in_targets_are_listed_and_fit_the_schema(server):
    names = [target["name"] for target in server.http.get("/v1/targets").json()["targets"]]
    assert {"fxpmath", "onnxruntime"} <= set(names)
    schema = jsonschema_rs.validator_for(server.http.get("/v1/targets/schema").json())
    for name in names:
        (file,) = (ROOT / "solver").rglob(f"{name}.yaml")
        schema.validate(yaml.safe_load(file.read_text()))


def test_metrics_count_requests_by_operation(server):
    def read():
        families = text_string_to_metric_families(server.http.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return {(each.name, *each.labels.values()): each.value for each in samples}

    key = ("quantsat_request_seconds_count", "get_health", "200")
    before = read()
    server.http.get("/healthz")
    assert read()[key] == before.get(key, 0) + 1
    assert ("quantsat_jobs", "queued") in before


def test_a_request_id_reaches_the_answer_and_the_log(server):
    response = server.http.get("/nowhere", headers={"X-Request-ID": "build-42"})
    assert response.headers["x-request-id"] == "build-42"
    (line,) = wait_for(
        lambda: [e for e in server.events("request") if e["request_id"] == "build-42"]
    )
    assert (line["path"], line["status"]) == ("/nowhere", 404)


def test_every_line_of_the_log_is_json(server):
    response = server.http.get("/a%0Ab", headers={"X-Request-ID": 'a" b'})
    assert response.headers["x-request-id"].isalnum()
    assert all("level" in json.loads(line) for line in server.log.split("\n")[:-1])
