"""The routes as one application. Run as a script, it prints its OpenAPI document."""

from importlib.metadata import version
from typing import Any

import yaml
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from quantsat.app.errors import ServiceError
from quantsat.app.http.guard import OPEN_PATHS
from quantsat.app.http.observer import problem_response
from quantsat.app.http.routes import about, blobs, calls, jobs
from quantsat.app.http.routing import problems
from quantsat.app.http.schemas import describe_inherited_fields, describe_structs
from quantsat.app.problems import MEDIA_TYPE
from quantsat.ir.errors import InputError

_PROBLEM_SCHEMA = "#/components/schemas/ProblemDetails"
_NUMBER_FORMATS = {"integer": "int64", "number": "double"}


class Application(FastAPI):
    def __init__(self) -> None:
        super().__init__(
            title="quantsat",
            summary="Quantization by constraint solving, and compiler passes over one IR.",
            version=version("quantsat"),
            docs_url=None,
            redoc_url=None,
            redirect_slashes=False,
            separate_input_output_schemas=False,
            generate_unique_id_function=lambda route: route.name,
            exception_handlers={HTTPException: _no_route, RequestValidationError: _bad_parameter},
        )
        for routes in (calls, blobs, jobs, about):
            self.include_router(routes.router, responses=problems(401, 403, 500))

    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema is None:
            document = super().openapi()
            describe_structs(document["components"]["schemas"])
            describe_inherited_fields(document["components"]["schemas"])
            _describe_tokens(document)
            _describe_problems(document)
            _fit_for_generators(document)
        return super().openapi()


async def _no_route(request: Request, error: HTTPException) -> Response:
    detail = f"there is no route {request.method} {request.scope['path']}; see /openapi.json"
    response = problem_response(ServiceError(detail, error.status_code))
    response.headers.update(error.headers or {})
    return response


async def _bad_parameter(request: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    return problem_response(InputError(first["msg"], str(first["loc"][-1])))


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


if __name__ == "__main__":
    print(yaml.safe_dump(Application().openapi(), sort_keys=False, width=100), end="")
