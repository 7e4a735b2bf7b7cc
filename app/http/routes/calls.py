"""Passes, parsing, printing and assignments."""

from functools import partial

from fastapi import APIRouter, Request, Response

from quantsat.app.http.calls import CALLS
from quantsat.app.http.pool import Pool
from quantsat.app.http.routing import add_post, problems

router = APIRouter(tags=["compiler"], responses=problems(408, 413, 422, 429, 503))


async def _answer(name: str, request: Request) -> Response:
    pool: Pool = request.app.state.pool
    return Response(await pool.answer(name, request), media_type="application/json")


for name, call in CALLS.items():
    add_post(
        router,
        call.path,
        partial(_answer, name),
        call.request,
        name=name,
        summary=call.summary,
        response_model=call.response,
    )
