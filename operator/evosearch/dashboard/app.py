"""The routes, and the server that listens for them on loopback.

Every page is the same empty shell, and all that it shows comes from /api.
"""

import asyncio
import contextlib
import gc
import os
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from importlib import resources
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import TypeAdapter, ValidationError

from evosearch.api.base import Json
from evosearch.dashboard import access, actions
from evosearch.dashboard.access import HOST, Door
from evosearch.dashboard.cache import EXPECTED, Cache, explained
from evosearch.dashboard.rendering import render
from evosearch.dashboard.request_context import RequestContext, SearchReader
from evosearch.dashboard.views import individual, search, searches
from evosearch.errors import UserError

_CACHE = web.AppKey("cache", Cache)
_FIELDS = TypeAdapter(actions.Fields)
_SEARCH = "/searches/{name:[^/]+}"
_SEARCH_VIEWS: dict[str, Callable[..., str]] = {
    _SEARCH: search.progress,
    f"{_SEARCH}/analysis": search.analysis,
    f"{_SEARCH}/individuals": search.individuals,
    f"{_SEARCH}/individuals/{{wanted:[^/]+}}": individual.individual,
}
_BORROWED = {
    "page.css": resources.files("evosearch.report") / "page.css",
    "charts.js": resources.files("evosearch.report") / "charts.js",
    "plotly.js": resources.files("plotly") / "package_data/plotly.min.js",
}


def application(cache: Cache, door: access.Door) -> web.Application:
    api = web.Application(middlewares=[door.require_key, _explaining])
    api[_CACHE] = cache
    api.router.add_get("/", _viewing(searches.searches))
    for path, view in _SEARCH_VIEWS.items():
        api.router.add_get(path, _viewing(_of_a_search(view)))
    api.router.add_get(f"{_SEARCH}/actions/{{action:{'|'.join(actions.FORMS)}}}", _form)
    api.router.add_post(f"{_SEARCH}/actions/{{action:{'|'.join(actions.ACTIONS)}}}", _act)

    app = web.Application(middlewares=[access.refuse_other_sites])
    app.on_response_prepare.append(access.add_headers)
    app.router.add_post("/enter", door.enter)
    for path in ("/", *_SEARCH_VIEWS):
        app.router.add_get(path, _shell)
    app.router.add_get(f"/static/{{name:{'|'.join(_BORROWED)}}}", _borrowed)
    app.router.add_static("/static", Path(__file__).with_name("static"))
    app.add_subapp("/api", api)
    return app


async def _shell(request: web.Request) -> web.Response:
    return web.Response(text=render("shell.html"), content_type="text/html")


async def _borrowed(request: web.Request) -> web.FileResponse:
    return web.FileResponse(str(_BORROWED[request.match_info["name"]]))


@web.middleware
async def _explaining(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPException:
        raise
    except Exception as error:
        text = explained(error).encode(errors="backslashreplace").decode()
        return web.Response(status=422 if isinstance(error, EXPECTED) else 500, text=text)


def _viewing(view: Callable[..., str]) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        query = {name: request.query.getall(name) for name in request.query}
        context = RequestContext(request.app[_CACHE], query)
        html = await asyncio.to_thread(view, context, **request.match_info)
        figures = await asyncio.to_thread(_figures, context, request.headers.get("Known-Figures", "").split())
        state = {"isPartial": context.is_partial, "troubles": list(dict.fromkeys(context.troubles))}
        return web.json_response({"html": html, "figures": figures, "age": context.age} | state)

    return handle


def _of_a_search(view: Callable[..., str]) -> Callable[..., str]:
    def read_search(context: RequestContext, name: str, **further: str) -> str:
        reader = SearchReader(context, name)
        if not reader.overview:
            return render("waiting.html", context=context, name=name)
        # Asked before the individuals are, so that the first paint already tells the user's rights.
        _ = reader.why_read_only
        return view(reader, **further)

    return read_search


def _figures(context: RequestContext, known: list[str]) -> Json:
    """Return the page's figures by key. One that the browser has already is sent as its digest alone."""
    return {
        chart.key: {"digest": chart.digest} | ({} if chart.digest in known else chart.figure)
        for chart in context.charts
    }


async def _form(request: web.Request) -> web.Response:
    cache, name, action = request.app[_CACHE], request.match_info["name"], request.match_info["action"]
    wanted = request.query.get("individual", "")
    html = await asyncio.to_thread(lambda: actions.form(cache.source(name), action, wanted))
    return web.json_response({"html": html})


async def _act(request: web.Request) -> web.Response:
    cache, name, action = request.app[_CACHE], request.match_info["name"], request.match_info["action"]
    try:
        fields = _FIELDS.validate_json(await request.read())
    except ValidationError:
        raise web.HTTPBadRequest(text="The body must be a JSON object of texts.") from None
    outcome = await asyncio.to_thread(lambda: actions.perform(cache.source(name), action, fields))
    return web.json_response({"outcome": outcome})


def serve(cache: Cache, port: int, opens_browser: bool, say: Callable[[str], None]) -> None:
    """Serve until SIGINT or SIGTERM, and hand out the links that let a browser in."""
    # A long search is a million lasting objects. By default, the collector takes half the time of reading it.
    gc.set_threshold(50_000)
    door = Door()
    with _listening(port) as listener, tempfile.TemporaryDirectory(prefix="evosearch-") as private:
        start = f"http://{HOST}:{listener.getsockname()[1]}/#ticket="

        def offer_another_link() -> None:
            # A script that started us may have stopped reading.
            with contextlib.suppress(BrokenPipeError):
                say(f"That link has been used. For another browser: {start}{door.ticket(offer_another_link)}")

        say(f"Open {start}{door.ticket(offer_another_link)}")
        say(f"It shows {cache.catalog.place} until you press Ctrl-C. The link lets one browser in.")
        if opens_browser:
            _open(start + door.ticket(), Path(private))
        web.run_app(application(cache, door), sock=listener, print=None, access_log=None, shutdown_timeout=1)


def _listening(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise UserError(f"--port {port}: {os.strerror(error.errno or 0)}; name another, or none") from None


def _open(link: str, private: Path) -> None:
    """Open the link through a private file, since anybody can read a browser's command line."""
    file = private / "dashboard.html"
    file.write_text(f'<!DOCTYPE html><meta http-equiv="refresh" content="0; url={link}">')
    # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=(file.as_uri(),), daemon=True).start()
