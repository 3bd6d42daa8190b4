"""Listening on loopback, and handing out the links that let a browser in."""

import contextlib
import gc
import os
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from pathlib import Path

from aiohttp import web

from evosearch.dashboard.access import HOST, Door
from evosearch.dashboard.app import application
from evosearch.dashboard.cache import Cache
from evosearch.errors import UserError


def serve(cache: Cache, port: int, opens_browser: bool, say: Callable[[str], None]) -> None:
    """Until SIGINT or SIGTERM."""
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
    """Through a file that only this user can read, since anybody can read a browser's command line."""
    file = private / "dashboard.html"
    file.write_text(f'<!DOCTYPE html><meta http-equiv="refresh" content="0; url={link}">')
    # Some browsers return only when they are closed.
    threading.Thread(target=webbrowser.open, args=(file.as_uri(),), daemon=True).start()
