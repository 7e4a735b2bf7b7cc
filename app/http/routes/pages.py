"""The pages and what they load. Anyone may fetch them, since they hold nobody's data."""

import re

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse
from starlette.datastructures import Headers
from starlette.types import Scope

from quantsat.app import pages
from quantsat.app.errors import ServiceError
from quantsat.app.html_report.page import script_source

REPORT_PATH = "/v1/{kind}s/{id}/report.html"

_POLICY = (
    f"default-src 'none'; script-src 'self' {script_source()}; style-src 'self' 'unsafe-inline';"
    " img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none';"
    " frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-cache",
}
_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript"}

router = APIRouter(include_in_schema=False)


def is_page(path: str) -> bool:
    return path in ("/", "/docs") or path.startswith("/static/")


def is_report_visit(scope: Scope) -> bool:
    """Whether a browser followed a link to a report, which it does without any token."""
    is_report = re.fullmatch(REPORT_PATH.format(kind="[a-z]+", id="[^/]+"), scope["path"])
    wants_page = "text/html" in Headers(scope=scope).get("accept", "")
    return bool(is_report) and wants_page and scope["method"] == "GET"


def report_opener(status: int) -> HTMLResponse:
    """A refusal that is also a page, which asks for the report again in the proper way."""
    response = page_response(pages.render("opener", root="../../../"), status)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def page_response(html: str, status: int = 200) -> HTMLResponse:
    return HTMLResponse(html, status, _HEADERS)


@router.get("/")
def get_jobs_page() -> HTMLResponse:
    return page_response(pages.render("jobs"))


@router.get("/docs")
def get_docs_page() -> HTMLResponse:
    return page_response(pages.render("docs"))


@router.get("/static/{name}")
def get_asset(name: str) -> Response:
    if (asset := pages.assets().get(name)) is None:
        raise ServiceError(f"there is no file {name!r}", 404)
    media_type = _MEDIA_TYPES[name.rpartition(".")[2]]
    return Response(asset.read_bytes(), headers=_HEADERS, media_type=media_type)
