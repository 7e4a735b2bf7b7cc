"""What the OpenAPI document needs beyond that which FastAPI works out."""

from typing import Any

import msgspec

from quantsat.app.http.guard import OPEN_PATHS
from quantsat.app.inputs import descriptions
from quantsat.app.passes import PASSES, find_pass
from quantsat.app.problems import MEDIA_TYPE
from quantsat.ir.formats import json, mlir
from quantsat.ir.formats.json import ModuleJson
from quantsat.solver.assignment import Problem
from quantsat.solver.options import CompareOptions, QuantizeOptions, TradeoffOptions

_PROBLEM_SCHEMA = "#/components/schemas/ProblemDetails"
_NUMBER_FORMATS = {"integer": "int64", "number": "double"}

_PROGRAM = '%0 = "arith.constant"() {value = 1 : index} : () -> index'
_OPTIONS = [
    {"name": "w8", "costs": {"noise": 0.1, "bytes": 100}},
    {"name": "w4", "costs": {"noise": 2.5, "bytes": 50}},
]
_EXAMPLES = {
    "/v1/parse": {"text": _PROGRAM},
    "/v1/assignments": {
        "choices": [{"name": "conv1", "options": _OPTIONS}],
        "budgets": {"bytes": 80},
        "minimize": "noise",
    },
    "/v1/quantizations": {"model": "0" * 64, "samples": "0" * 64, "options": {"max_size": "0.3"}},
    "/v1/tradeoffs": {"model": "0" * 64, "samples": "0" * 64},
    "/v1/comparisons": {"model": "0" * 64, "quantized": "0" * 64, "samples": "0" * 64},
}


def complete(document: dict[str, Any]) -> None:
    _describe_structs(document["components"]["schemas"])
    _describe_inherited_fields(document["components"]["schemas"])
    _describe_tokens(document)
    _describe_problems(document)
    _fit_for_generators(document)
    _add_examples(document)


def _describe_structs(schemas: dict[str, Any]) -> None:
    """Add the schemas of what msgspec reads to an OpenAPI document's, and point bodies to them."""
    (reference, _), parts = msgspec.json.schema_components(
        [ModuleJson, Problem], ref_template="#/components/schemas/{name}"
    )
    for schema in schemas.values():
        if "module" in schema.get("properties", ()):
            schema["properties"]["module"] = dict(reference)
    schemas.update(parts)


def _describe_inherited_fields(schemas: dict[str, Any]) -> None:
    passes = [find_pass(name) for name in PASSES]
    kinds: list[type] = [kind for each in passes for kind in (each.options, each.report)]
    for kind in [QuantizeOptions, TradeoffOptions, CompareOptions, *kinds]:
        for name, description in descriptions(kind).items():
            schemas[kind.__name__]["properties"][name]["description"] = description


def _describe_tokens(document: dict[str, Any]) -> None:
    document["components"]["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
    document["security"] = [{"bearer": []}, {}]
    for path in OPEN_PATHS:
        document["paths"][path]["get"]["security"] = []


def _describe_problems(document: dict[str, Any]) -> None:
    """Give errors their media type, and write each status once."""
    shared = document["components"]["responses"] = {}
    for operations in document["paths"].values():
        for operation in operations.values():
            responses = operation["responses"] = dict(sorted(operation["responses"].items()))
            for status in (status for status in responses if int(status) >= 400):
                shared[f"Status{status}"] = {
                    "description": responses[status]["description"],
                    "content": {MEDIA_TYPE: {"schema": {"$ref": _PROBLEM_SCHEMA}}},
                }
                responses[status] = {"$ref": f"#/components/responses/Status{status}"}


def _add_examples(document: dict[str, Any]) -> None:
    """Bodies to try a call with. A viewer would make up nonsense from the schemas."""
    for path, operations in document["paths"].items():
        content = operations.get("post", {}).get("requestBody", {}).get("content", {})
        if body := content.get("application/json"):
            body["example"] = _EXAMPLES.get(path) or {"module": _example_module()}
    pipeline = document["paths"]["/v1/pipeline"]["post"]["requestBody"]["content"]
    pipeline["application/json"]["example"]["passes"] = [{"name": "hal-canonicalize"}]


def _example_module() -> object:
    return msgspec.json.decode(json.write(mlir.read(_PROGRAM)))


def _fit_for_generators(node: object) -> None:
    """Declare each number's width, or clients get 32 bits, and drop titles that repeat a name."""
    if isinstance(node, dict):
        if isinstance(kind := node.get("type"), str) and kind in _NUMBER_FORMATS:
            node.setdefault("format", _NUMBER_FORMATS[kind])
        if isinstance(node.get("title"), str) and ("type" in node or "anyOf" in node):
            del node["title"]
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            _fit_for_generators(child)
