"""The dashboard over a long search, as a browser sees it. `cluster` needs a throwaway one, with NODE=0."""

import argparse
import os
import statistics
import time
from collections.abc import Callable

import psutil
from playwright.sync_api import Page

from benchmarks.cluster.bench import show
from benchmarks.dashboard.places import Place, in_a_folder, long_search, on_a_cluster
from evosearch.api.curve import Curve
from evosearch.sources import Snapshot
from tests.harness.browser import chromium
from tests.unit.cli.commands import start

PLACES = {"folder": in_a_folder, "cluster": on_a_cluster}
UPDATES = 5
# Notes when the first frame that holds the search's figures has been painted.
NOTE_THE_PAINT = """new MutationObserver((_, observer) => {
    if (!document.getElementById("figures")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => (window.paintedAt = performance.now())));
}).observe(document, {childList: true, subtree: true})"""


def seconds_for(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return round(time.monotonic() - began, 2)


def cpu_seconds(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


def opening(page: Page, address: str, server: psutil.Process) -> dict[str, float]:
    page.goto("about:blank")
    began, used = time.monotonic(), cpu_seconds(server)
    page.goto(address, wait_until="commit")
    paint = page.wait_for_function("() => window.paintedAt").json_value() / 1000
    page.wait_for_selector("body[data-ready]")
    assert page.locator(".chart svg").count() and page.locator("#trouble").is_hidden()
    seconds = {
        "firstPaint": paint,
        "whole": time.monotonic() - began,
        "serverCpu": cpu_seconds(server) - used,
    }
    return {name: round(value, 2) for name, value in seconds.items()}


def updating(page: Page, place: Place, search: Snapshot) -> float:
    """The median time from storing a new point of a curve until the page shows it."""
    seconds = []
    for step in range(1, UPDATES + 1):
        place.store(search.individuals[-1].with_status(curve=Curve.of(range(1, step + 1), [-1] * step)))
        seconds.append(seconds_for(page.locator(f"#active td:nth-child(3):text-is('{step}')").wait_for))
    return statistics.median(seconds)


def measure(place: Place, search: Snapshot) -> None:
    with (
        chromium() as browser,
        start("dashboard", *place.flags, "--no-open", env=place.environment) as process,
    ):
        try:
            began = time.monotonic()
            root, _, ticket = process.stdout.readline().split()[-1].partition("/#")
            show(secondsToStart=round(time.monotonic() - began, 2))
            server, address = psutil.Process(process.pid), f"{root}/searches/{search.name}"
            page = browser.new_page(viewport={"width": 1360, "height": 900})
            page.set_default_timeout(600_000)
            page.add_init_script(NOTE_THE_PAINT)

            before = server.io_counters().read_chars
            show(firstVisit=opening(page, f"{address}#{ticket}", server))
            whole = server.io_counters().read_chars - before
            seconds = updating(page, place, search)
            each = (server.io_counters().read_chars - before - whole) / UPDATES
            show(update=seconds, readAtFirstMB=round(whole / 1e6, 1), readPerUpdateKB=round(each / 1e3, 1))
            show(laterVisit=opening(page, address, server))
            for tab in ("individuals", "analysis", "individuals/0"):
                show(**{tab: opening(page, f"{address}/{tab}", server)})
            show(serverMB=round(server.memory_info().rss / 1e6))
        finally:
            process.terminate()
    source = (
        [f"--dir={place.flags[1]}/{search.name}"] if "--dir" in place.flags else [search.name, *place.flags]
    )
    with start("report", *source, "-o", os.devnull, env=place.environment) as report:
        show(secondsForTheReport=seconds_for(report.wait))
    assert report.returncode == 0


def main(places: list[str], individuals: int) -> None:
    search = long_search(individuals)
    for name in places:
        with PLACES[name](search) as place:
            show(place=name, individuals=len(search.individuals), load=round(os.getloadavg()[0], 1))
            measure(place, search)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("places", nargs="+", choices=PLACES)
    parser.add_argument("--individuals", type=int, default=20_000)
    main(**vars(parser.parse_args()))
