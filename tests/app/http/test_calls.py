import base64
import codecs
import json

import pytest

from quantsat.app.passes import PASSES
from tests.app.inputs import TABLE, additions, body_of, nested
from tests.app.servers import ROOT

MATMUL = (ROOT / "examples/matmul.mlir").read_text()


@pytest.fixture(scope="module")
def matmul(server):
    return server.http.post("/v1/parse", json={"text": MATMUL}).json()["module"]


def problem_of(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    assert response.json()["status"] == status
    return response.json()


@pytest.mark.parametrize("name", PASSES)
def test_a_route_and_a_pipeline_step_give_the_same(server, matmul, name):
    alone = server.http.post(f"/v1/passes/{name}", json={"module": matmul}).json()
    piped = server.http.post("/v1/pipeline", json={"module": matmul, "passes": [{"name": name}]})
    assert piped.json() == {"module": alone["module"], "reports": [alone["report"]]}


def test_a_matmul_comes_back_with_its_types(server, matmul):
    answer = server.http.post("/v1/passes/infer-quantized-types", json={"module": matmul}).json()
    types = {each["value"]: each["type"] for each in answer["report"]["types"]}
    assert types["input"].startswith("!quant.uniform<i8:f32, 0.03756441806723")
    assert types["input"].endswith(":35>")
    assert types["weights"].startswith("!quant.uniform<i8:f32, 0.0062823070315864")
    assert types["weights"].endswith(":-1>")


def test_options_reach_the_pass(server, matmul):
    body = {"module": matmul, "options": {"remove_statistics": False}}
    module = server.http.post("/v1/passes/infer-quantized-types", json=body).json()["module"]
    assert "quant.stats" in [op["name"] for op in body_of(module)]


def test_a_pipeline_runs_in_order(server):
    body = {"module": additions(3), "passes": ["hal-canonicalize", "hal-canonicalize"]}
    answer = server.http.post("/v1/pipeline", json=body).json()
    assert [report["changed"] for report in answer["reports"]] == [True, False]
    assert body_of(answer["module"]) == [{"name": "func.return", "operands": ["v0"]}]


def test_printing_and_parsing_undo_each_other(server, matmul):
    text = server.http.post("/v1/print", json={"module": matmul}).json()["text"]
    assert server.http.post("/v1/parse", json={"text": text}).json()["module"] == matmul


def test_a_resource_may_be_a_blob(server):
    module = {"ops": [], "resources": {"w": {"blob": server.upload(b"1234")}}}
    answer = server.http.post("/v1/pipeline", json={"module": module, "passes": []}).json()
    assert base64.b64decode(answer["module"]["resources"]["w"]["data"]) == b"1234"


def test_a_target_may_be_a_blob_but_not_a_path(server, matmul, tmp_path):
    target = tmp_path / "own.yaml"
    target.write_text("name: own\nextends: fxpmath\n")

    def infer(name):
        body = {"module": matmul, "options": {"target": name}}
        return server.http.post("/v1/passes/infer-quantized-types", json=body)

    assert infer(server.upload(target)).json()["report"]["target"] == "own"
    assert problem_of(infer(str(target)), 422)["location"] == "options.target"
    assert "no blob" in problem_of(infer("0" * 64), 422)["detail"]


def test_a_table_is_solved(server):
    answer = server.http.post("/v1/assignments", json=TABLE).json()
    assert answer["status"] == "optimal"
    assert answer["picks"] == {"conv1": "w8", "conv2": "w4"}


def test_a_conflict_is_named(server):
    table = TABLE | {"pins": {"conv1": "w8"}, "budgets": {"bytes": 120}}
    problem = problem_of(server.http.post("/v1/assignments", json=table), 422)
    assert sorted(problem["conflict"]) == ["budgets.bytes", "pins.conv1"]
    assert problem["nearest"] == {"bytes": 150}


def test_a_body_is_read_as_editors_save_it_and_curl_sends_it(server):
    body = codecs.BOM_UTF8 + json.dumps(TABLE, indent=1).replace("\n", "\r\n").encode()
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    assert server.http.post("/v1/assignments", content=body, headers=headers).is_success


UNDEFINED = {"ops": [{"name": "test.use", "operands": ["x"], "location": "model.py:12"}]}


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("print", b'{"module": }', "line 1, column 12"),
        ("print", b"", "invalid JSON"),
        ("print", b"\xff\xfe{\0", "not UTF-8"),
        ("print", {"module": {"ops": [{}]}}, "module.ops.0: Object missing required field `name`"),
        ("print", {"module": UNDEFINED}, "model.py:12"),
        ("print", {"module": nested(25)}, "24"),
        ("print", b'{"module": {}, "options":' + b"[" * 100_000, "nests too deeply"),
        ("parse", {"text": '\n"a.b"() : () -> ,'}, "line 2"),
        ("passes/hal-canonicalize", {"module": {}, "options": {"device": "x"}}, "options.device"),
        ("pipeline", {"module": {}, "passes": ["hal"]}, "passes.0: there is no pass 'hal'"),
        ("assignments", b'{"choices": [], "gap": NaN}', "line 1, column 24"),
        ("assignments", b'{"choices": [], "gap": 1e999}', "gap"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_its_cause(server, path, body, words):
    content = body if isinstance(body, bytes) else json.dumps(body)
    assert words in problem_of(server.http.post(f"/v1/{path}", content=content), 422)["detail"]


def test_the_stated_nesting_is_accepted(server):
    assert server.http.post("/v1/print", json={"module": nested(24)}).is_success


def test_a_wrong_route_is_a_problem_too(server):
    problem_of(server.http.post("/v1/passes/none"), 404)
    problem_of(server.http.get("/v1/parse"), 405)
