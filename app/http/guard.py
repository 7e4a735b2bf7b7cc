"""Who may call: the holders of a token, or else programs on this machine that are no browser."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from quantsat.app.errors import ServiceError

OPEN_PATHS = ("/healthz", "/readyz")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, tokens: list[str]) -> None:
        self._app = app
        self._tokens = [token.encode() for token in tokens]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        if not self._tokens:
            _refuse_web_pages(headers)
        elif scope["path"] not in OPEN_PATHS:
            self._require_token(headers)
        await self._app(scope, receive, send)

    def _require_token(self, headers: Headers) -> None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        offered = token.strip().encode("latin-1")
        known = any(hmac.compare_digest(offered, each) for each in self._tokens)
        if scheme.lower() != "bearer" or not known:
            raise ServiceError("a valid bearer token is needed; the CLI sends QUANTSAT_TOKEN", 401)


def _refuse_web_pages(headers: Headers) -> None:
    """A page gives itself away by its origin or, if its name was rebound to us, by that name."""
    if "origin" in headers or headers.get("sec-fetch-site", "none") != "none":
        raise ServiceError("a server without tokens does not answer web pages", 403)
    try:
        host = urlsplit("//" + headers.get("host", "localhost")).hostname or ""
    except ValueError:
        host = ""
    if not is_loopback(host):
        raise ServiceError("a server without tokens answers only to localhost", 403)
