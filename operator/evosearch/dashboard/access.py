"""Who may read and steer: a browser that was handed a ticket, and nobody else on this machine or the web.

The key travels in a header, and the browser keeps it in the storage of this one origin. A cookie would
also be sent to every other port of localhost. A link holds only a ticket, which is good once: a terminal that
opens a link puts it on the browser's command line, where every user of the machine can read it for hours.
"""

import secrets
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler

HOST = "127.0.0.1"
# Any other name could be one that a web page has pointed at this machine. A tunnel may change the port.
_HOST_NAMES = (HOST, "localhost", "[::1]")
_HEADERS = {
    # plotly sets styles, and saves a figure through a blob.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline';"
    " img-src 'self' data: blob:; connect-src 'self'; base-uri 'none'; form-action 'none';"
    " frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Door:
    def __init__(self) -> None:
        self._key = secrets.token_urlsafe(32)
        self._tickets: dict[str, Callable[[], object]] = {}

    def ticket(self, when_used: Callable[[], object] = lambda: None) -> str:
        ticket = secrets.token_urlsafe(16)
        self._tickets[ticket] = when_used
        return ticket

    async def enter(self, request: web.Request) -> web.Response:
        """Trades a ticket for the key."""
        ticket = next((ticket for ticket in self._tickets if _bears(request, ticket)), None)
        if not ticket:
            raise web.HTTPUnauthorized(text="This link has been used. The terminal shows a new one.")
        self._tickets.pop(ticket)()
        return web.json_response({"key": self._key})

    @web.middleware
    async def require_key(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not _bears(request, self._key):
            raise web.HTTPUnauthorized(
                text="This browser has not been let in. Open the last link that `evosearch dashboard`"
                " printed, and this page will go on by itself."
            )
        return await handler(request)


@web.middleware
async def refuse_other_sites(request: web.Request, handler: Handler) -> web.StreamResponse:
    host = request.headers.get("Host", "")
    name, _, port = host.rpartition(":")
    if (name if port.isdecimal() else host) not in _HOST_NAMES:
        raise web.HTTPForbidden(text=f"The dashboard answers only as {HOST} or localhost.")
    if request.headers.get("Origin") not in (None, f"http://{host}"):
        raise web.HTTPForbidden(text="The dashboard answers only its own pages.")
    return await handler(request)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    response.headers["Cache-Control"] = "no-cache" if isinstance(response, web.FileResponse) else "no-store"


def _bears(request: web.Request, secret: str) -> bool:
    given = request.headers.get("Authorization", "").encode(errors="replace")
    return secrets.compare_digest(given, f"Bearer {secret}".encode())
