"""What the route modules share."""

from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from quantsat.app.problems import ProblemDetails
from quantsat.app.service import Service

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


async def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(service_of)]


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The errors that a route documents."""
    return {
        status: {"model": ProblemDetails, "description": HTTPStatus(status).phrase}
        for status in statuses
    }


def add_post(
    router: APIRouter, path: str, handler: Handler, body: type[BaseModel], **documentation: Any
) -> None:
    """Add a route that reads its own body. FastAPI would parse it unbounded, on the event loop."""

    class Route(APIRoute):
        def get_route_handler(self) -> Handler:
            return handler

    def signature(body: Any) -> None: ...

    signature.__annotations__["body"] = body
    router.add_api_route(
        path, signature, methods=["POST"], route_class_override=Route, **documentation
    )
