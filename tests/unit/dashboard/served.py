"""A dashboard in a thread of the tests' own process, and run folders for it to show."""

import asyncio
import contextlib
import socket
import threading

import urllib3
from aiohttp import web

from evosearch.dashboard.access import Door
from evosearch.dashboard.app import application
from evosearch.dashboard.cache import Cache
from evosearch.local.folder import RunFolder, StoredSearch
from tests.harness.cluster import wait_until


def stored(path, search):
    """A run folder that holds this snapshot."""
    folder = RunFolder(path)
    folder.logs.mkdir(parents=True, exist_ok=True)
    written = search.spec.model_dump(mode="json", by_alias=True, exclude_unset=True)
    folder.rewrite(search.individuals)
    folder.save(
        StoredSearch(version=1, name=search.name, spec=written, status=search.status, saved_at=search.time)
    )
    return folder


class Served:
    def __init__(self, catalog, port=0, test_scores=None):
        self._door, self._loop = Door(), asyncio.new_event_loop()
        self._listener = socket.create_server(("127.0.0.1", port))
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._runner = web.AppRunner(
            application(Cache(catalog, test_scores or {}), self._door), shutdown_timeout=0.1
        )

    def __enter__(self):
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._await(self._runner.setup())
        self._await(web.SockSite(self._runner, self._listener).start())
        self.key = self.request("POST", "/enter", self._door.ticket()).json()["key"]
        return self

    def __exit__(self, *_):
        self._await(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def link(self, path="/"):
        return f"{self.url}{path}#ticket={self._door.ticket()}"

    def request(self, method, path, secret=None, headers=None, **options):
        headers = ({"Authorization": f"Bearer {secret}"} if secret else {}) | (headers or {})
        with urllib3.HTTPConnectionPool("127.0.0.1", self.port, retries=False) as pool:
            return pool.request(method, path, headers=headers, **options)

    def view(self, path, holds=lambda answer: True, **headers):
        """The first whole answer for which `holds` is true."""

        def check():
            response = self.request("GET", f"/api{path}", self.key, headers)
            assert response.status == 200, response.data
            answer = response.json()
            return not answer["isPartial"] and holds(answer) and answer

        return wait_until(check, interval=0.1)

    def act(self, search, action, **fields):
        """The status, and what the user is told."""
        response = self.request("POST", f"/api/searches/{search}/actions/{action}", self.key, json=fields)
        told = response.json()["outcome"] if response.status == 200 else response.data.decode()
        return response.status, told

    def _await(self, coroutine):
        asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()


@contextlib.contextmanager
def tab(browser):
    """A page of a new profile. An error in its scripts, or a request to anywhere else, fails the test."""
    trouble = []
    with browser.new_context() as context:
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: trouble.append(error.error))
        context.on(
            "console", lambda message: "Content Security" in message.text and trouble.append(message.text)
        )
        context.on("request", lambda request: "://127.0.0.1:" in request.url or trouble.append(request.url))
        yield context.new_page()
    assert not trouble


def ready(page):
    page.wait_for_selector("body[data-ready]")
    return page
