"""The routes as one application. Run as a script, it prints its OpenAPI document."""

from importlib.metadata import version
from typing import Any

import yaml
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from quantsat.app.errors import ServiceError
from quantsat.app.http.observer import problem_response
from quantsat.app.http.openapi import complete
from quantsat.app.http.routes import about, blobs, calls, jobs, pages
from quantsat.app.http.routing import problems
from quantsat.ir.errors import InputError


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
        self.include_router(pages.router)

    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema is None:
            complete(super().openapi())
        return super().openapi()


async def _no_route(request: Request, error: HTTPException) -> Response:
    detail = f"there is no route {request.method} {request.scope['path']}; see /docs"
    response = problem_response(ServiceError(detail, error.status_code))
    response.headers.update(error.headers or {})
    return response


async def _bad_parameter(request: Request, error: RequestValidationError) -> Response:
    first = error.errors()[0]
    return problem_response(InputError(first["msg"], str(first["loc"][-1])))


if __name__ == "__main__":
    print(yaml.safe_dump(Application().openapi(), sort_keys=False, width=100), end="")
