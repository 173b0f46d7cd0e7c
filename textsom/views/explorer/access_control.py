"""Access control: Host and Origin checks, token authentication and security headers.

These apply on loopback too, because any web page can make a browser send requests there, and
any local user can connect. The token is never put in a cookie: cookies are not scoped by port, so
a browser would send it to every other server on the host.
"""

import ipaddress
import secrets
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_REQUEST_BYTES = 4 << 20
BODY_TOO_LARGE_MESSAGE = (
    f"The request body exceeds {MAX_REQUEST_BYTES >> 20} MiB. Split the request."
)

_SECURITY_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; frame-ancestors 'none'; base-uri 'none'"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
]


def is_loopback(host: str) -> bool:
    address = _parse_ip_address(host)
    return host.lower() == "localhost" or (address is not None and address.is_loopback)


class AccessControlMiddleware:
    """ASGI middleware against DNS rebinding, cross-site requests and missing tokens.

    Every path but `public_paths` requires `token`, unless that is None.
    """

    def __init__(
        self, app: ASGIApp, hosts: Iterable[str], token: str | None, public_paths: Iterable[str]
    ) -> None:
        self.app = app
        self.hosts = {host.lower() for host in hosts}
        self.token = token
        self.public_paths = frozenset(public_paths)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                cache_control = b"no-store" if scope["path"].startswith("/api/") else b"no-cache"
                message["headers"] = [
                    *message["headers"],
                    *_SECURITY_HEADERS,
                    (b"cache-control", cache_control),
                ]
            await send(message)

        handler = self._intercept_request(HTTPConnection(scope)) or self.app
        return await handler(scope, receive, send_with_headers)

    def _intercept_request(self, request: HTTPConnection) -> Response | None:
        """Return a rejection, or None to pass `request` to the application."""
        host = request.headers.get("host", "")
        if not self._is_allowed_host(host):
            return _make_error_response(
                400, "The Host header is not an allowed host. Add it with --allow-host."
            )
        if _is_cross_site(request, host):
            return _make_error_response(403, "Cross-site requests are not allowed.")
        length = request.headers.get("content-length", "")
        if length.isdecimal() and float(length) > MAX_REQUEST_BYTES:
            return _make_error_response(413, BODY_TOO_LARGE_MESSAGE)
        if self.token is None or request.scope["path"] in self.public_paths:
            return None
        return _check_token(request, self.token)

    def _is_allowed_host(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
        except ValueError:
            return False
        # DNS rebinding requires a host name, so with a token any IP address is allowed.
        is_allowed_address = self.token is not None and _parse_ip_address(name) is not None
        return "@" not in host and (is_loopback(name) or name in self.hosts or is_allowed_address)


def _check_token(request: HTTPConnection, token: str) -> Response | None:
    """Return a 401 response, or None if `request` has `token` as its bearer token."""
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and secrets.compare_digest(bearer.encode(), token.encode()):
        return None
    message = (
        "This server needs its token. Open the address that `textsom serve` printed, or send "
        "the header `Authorization: Bearer TOKEN`."
    )
    return _make_error_response(401, message, {"www-authenticate": "Bearer"})


def _is_cross_site(request: HTTPConnection, host: str) -> bool:
    """Detect cross-site API calls. Page navigation and non-browser clients are allowed."""
    if request.scope["method"] in ("GET", "HEAD") and not request.scope["path"].startswith("/api/"):
        return False
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        return True
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2].lower() != host.lower()


def _parse_ip_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _make_error_response(
    status: int, detail: str, headers: dict[str, str] | None = None
) -> Response:
    return JSONResponse({"detail": detail}, status, headers)
