"""Who is let in, and the command as a user starts it."""

import os
import re
import signal
import socket
import stat
from pathlib import Path

import psutil
import pytest
import urllib3

from evosearch.sources import open_catalog
from tests.harness.cluster import wait_until
from tests.unit.cli.commands import evosearch, start
from tests.unit.dashboard.served import Served, stored
from tests.unit.report.searches import under_way

READING = ["/", "/searches/private", "/searches/private/analysis", "/searches/private/individuals/i0"]
SUSPEND = "/api/searches/private/actions/suspend"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("root")
    stored(root / "outside", under_way(individuals=2))
    return stored(root / "runs/private", under_way(individuals=2))


@pytest.fixture(scope="module")
def served(runs):
    with Served(open_catalog(runs.path.parent)) as served:
        yield served
    assert "suspend" not in runs.search().spec


@pytest.mark.parametrize("secret", [None, "wrong", "é"])
def test_without_the_key_there_is_only_the_empty_shell(served, secret):
    for path in READING:
        assert served.request("GET", f"/api{path}", secret).status == 401
        shell = served.request("GET", path, secret)
        assert shell.status == 200 and b"private" not in shell.data and served.key.encode() not in shell.data
    assert served.request("GET", "/api/searches/private/actions/try", secret).status == 401
    assert served.request("POST", SUSPEND, secret, json={}).status == 401
    assert served.request("POST", "/enter", secret).status == 401


def test_a_ticket_is_good_once_and_is_not_the_key(served):
    ticket = served.link().partition("#ticket=")[2]
    assert served.request("GET", "/api/", ticket).status == 401
    first, second = (served.request("POST", "/enter", ticket) for _ in range(2))
    assert (first.status, second.status) == (200, 401) and "Set-Cookie" not in first.headers


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:8642"},
        {"Host": "localhost.example"},
        {"Host": "127.0.0.1:80.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
    ids=str,
)
def test_another_site_is_refused_even_with_the_key(served, headers):
    for method, path in [("GET", "/"), ("GET", "/api/"), ("POST", SUSPEND), ("OPTIONS", SUSPEND)]:
        response = served.request(method, path, served.key, headers, json={})
        assert response.status == 403 and "Access-Control-Allow-Origin" not in response.headers


@pytest.mark.parametrize("host", ["localhost:9000", "[::1]:9000", "localhost"])
def test_a_tunnel_may_end_at_another_port(served, host):
    assert (
        served.request("GET", "/api/", served.key, {"Host": host, "Origin": f"http://{host}"}).status == 200
    )


def test_a_name_cannot_lead_out_of_the_folder(served, runs):
    for name in ("..%2Foutside", str(runs.path.parents[1] / "outside").replace("/", "%2F")):
        response = served.request("GET", f"/api/searches/{name}", served.key)
        assert response.status == 422 and b"has no run folder" in response.data
    assert served.request("GET", "/static/..%2Faccess.py").status in (403, 404)


def test_the_command_listens_on_loopback_and_keeps_its_links_off_command_lines(runs, tmp_path):
    browser, told = tmp_path / "browser", tmp_path / "told"
    browser.write_text(f'#!/bin/sh\necho "$@" > {told}.new && mv {told}.new {told}\n')
    browser.chmod(0o755)
    with start("dashboard", "--dir", runs.path, env=os.environ | {"BROWSER": str(browser)}) as process:
        try:
            url, _, ticket = process.stdout.readline().split()[-1].partition("/#ticket=")
            assert str(runs.path) in process.stdout.readline()
            listening = [
                c.laddr.ip for c in psutil.Process(process.pid).net_connections() if c.status == "LISTEN"
            ]
            assert listening == ["127.0.0.1"]
            file = Path(wait_until(told.read_text).strip().removeprefix("file://"))
            assert stat.S_IMODE(file.parent.stat().st_mode) == 0o700
            for secret in (re.search('ticket=(.*)"', file.read_text())[1], ticket):
                entry = urllib3.request("POST", f"{url}/enter", headers={"Authorization": f"Bearer {secret}"})
                assert entry.status == 200
            assert process.stdout.readline().strip().partition("#ticket=")[2] not in ("", ticket)
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read()) == (0, "") and not file.exists()


def test_mistakes_are_named(runs, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for flags, message in [
            (["--dir", tmp_path / "absent"], "absent: is not a folder"),
            (["--dir", runs.path, "-n", "research"], "has no namespace"),
            (["--dir", runs.path, "--port", taken.getsockname()[1]], "Address already in use; name another"),
            (["--dir", runs.path, "--test-scores", "winner"], "must be SEARCH=PATH"),
            (["--dir", runs.path, "--test-scores", f"private={tmp_path}"], "test-scores.json: No such file"),
        ]:
            outcome = evosearch("dashboard", *flags)
            assert outcome.code == 2 and message in outcome.err
