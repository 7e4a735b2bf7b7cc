"""Who may call, and as which owner: a token's holder, or else this machine and our own pages."""

import hmac
import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from quantsat.app.errors import ServiceError
from quantsat.app.http.routes.pages import is_page, is_report_visit, report_opener
from quantsat.app.owners import DEFAULT_OWNER

OPEN_PATHS = ("/healthz", "/readyz")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, owners_by_token: Mapping[str, str]) -> None:
        self._app = app
        self._owners = {token.encode(): owner for token, owner in owners_by_token.items()}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, answer = Headers(scope=scope), self._app
        if not self._owners:
            _require_local_name(headers)
        try:
            scope["state"]["owner"] = self._owner(scope["path"], headers)
        except ServiceError as refusal:
            if not is_report_visit(scope):
                raise
            answer = report_opener(refusal.status)
        await answer(scope, receive, send)

    def _owner(self, path: str, headers: Headers) -> str | None:
        """None for what holds nobody's data."""
        if is_page(path) or (self._owners and path in OPEN_PATHS):
            return None
        if self._owners:
            # Another site's page can add no Authorization header, since we grant no CORS.
            return self._holder(headers)
        _refuse_other_sites(headers)
        return DEFAULT_OWNER

    def _holder(self, headers: Headers) -> str:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        offered = token.strip().encode("latin-1")
        found = [name for each, name in self._owners.items() if hmac.compare_digest(offered, each)]
        if scheme.lower() != "bearer" or not found:
            raise ServiceError("a valid bearer token is needed; the CLI sends QUANTSAT_TOKEN", 401)
        return found[0]


def _require_local_name(headers: Headers) -> None:
    """A page whose name was rebound to this machine gives itself away by that name."""
    try:
        host = urlsplit("//" + headers.get("host", "localhost")).hostname or ""
    except ValueError:
        host = ""
    if not is_loopback(host):
        raise ServiceError("a server without tokens answers only to localhost", 403)


def _refuse_other_sites(headers: Headers) -> None:
    own = f"http://{headers.get('host')}"
    site = headers.get("sec-fetch-site", "none")
    if headers.get("origin", own) != own or site not in ("none", "same-origin"):
        raise ServiceError("a server without tokens does not answer other sites' pages", 403)
