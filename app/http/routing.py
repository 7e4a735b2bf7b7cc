"""What the route modules share."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from quantsat.app.problems import ProblemDetails
from quantsat.app.service import Service

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_MEANINGS = {
    401: "A valid bearer token is needed.",
    403: "A server without tokens answers only to localhost, and not to other sites' pages.",
    404: "You have no such blob or job.",
    408: "The body stopped arriving, or came too slowly.",
    409: "An unfinished job needs the blob, or the job has no report.",
    413: "The body is too large, or your blobs are at their quota.",
    422: "The input is wrong or past a limit, or the demands cannot be met.",
    429: "Too much work is waiting. Try again after Retry-After.",
    500: "A fault in the service.",
    503: "The database, the blob store or the disk cannot take the work. Try again.",
    507: "The server's disk is full.",
}


async def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def owner_of(request: Request) -> str:
    owner: str = request.state.owner
    return owner


TheService = Annotated[Service, Depends(service_of)]
TheOwner = Annotated[str, Depends(owner_of)]
Limit = Annotated[int, Query(ge=1, le=100)]
Offset = Annotated[int, Query(ge=0, le=10**9)]


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """The errors that a route documents."""
    return {
        status: {"model": ProblemDetails, "description": _MEANINGS[status]} for status in statuses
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
