import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.app.servers import ROOT, Server


def nodes(node):
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from nodes(child)


def test_openapi_yaml_is_up_to_date(server):
    saved = yaml.safe_load((ROOT / "openapi.yaml").read_text())
    assert saved == server.http.get("/openapi.json").json(), "run `make openapi`"


def test_the_schema_suits_generated_clients(server):
    document = server.http.get("/openapi.json").json()
    for node in nodes(document):
        assert "oneOf" not in node
        assert node.get("anyOf", [None, {"type": "null"}])[1:] == [{"type": "null"}]
        if node.get("type") in ("integer", "number"):
            assert node["format"] in ("int64", "double")
    # Two models of one name would be told apart by their module paths.
    assert not [name for name in document["components"]["schemas"] if "__" in name]


def test_each_example_is_a_body_that_works(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    examples = {
        path: node["example"] for path in paths for node in nodes(paths[path]) if "example" in node
    }
    assert len(examples) > 10
    for path, example in examples.items():
        answer = server.http.post(path, json=example)
        assert answer.is_success or "there is no blob 000" in answer.text


@pytest.mark.slow
def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(tmp_path):
    checks = (
        "not_a_server_error,status_code_conformance,content_type_conformance,"
        "response_headers_conformance,response_schema_conformance"
    )
    with Server(tmp_path / "home") as server:
        command = [Path(sys.executable).with_name("schemathesis"), "run", ROOT / "openapi.yaml"]
        command += ["--url", server.url, "--checks", checks, "--seed", "1", "--max-examples", "100"]
        command += ["--suppress-health-check", "all", "--request-timeout", "60"]
        run = subprocess.run(
            command,
            cwd=tmp_path,
            capture_output=True,
            text=True,
            env=os.environ | {"NO_COLOR": "1"},
        )
        print(run.stdout[-6000:])
        assert run.returncode == 0
        assert len(server.events("request")) > 1000
