"""Headless Chromium, and what tests of the report and of the dashboard both do in it."""

import contextlib
import shutil

from playwright.sync_api import expect, sync_playwright

from tests.harness.programs import unavailable

MARKUP = [
    "</script><script>window.hit=1</script>",
    "<img src=x onerror='window.hit=1'>",
    '<a href="#x">a</a>',
    "<!--<script>",
    "{{7*7}} &lt;",
]


@contextlib.contextmanager
def chromium():
    """Playwright keeps an event loop in this thread meanwhile, so a fixture must not outlive its module."""
    expect.set_options(timeout=60_000)
    path = shutil.which("chromium") or shutil.which("google-chrome") or unavailable("install chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path) as browser,
    ):
        yield browser


def drawn(page):
    return page.eval_on_selector_all(".chart:has(svg)", "charts => charts.map(chart => chart.id)")


def column(page, name):
    place = [text.strip() for text in page.locator("#individuals th").all_text_contents()].index(name)
    return page.locator(f"#individuals td:nth-child({place + 1})").all_text_contents()


def point_at(page, mark):
    """Moves the mouse as a user does. A layer above the marks takes its events."""
    mark.scroll_into_view_if_needed()
    box = mark.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def drag(page, chart, start, end):
    """From one point to another, given as shares of the chart's width and height from its top left."""
    page.locator(f"#{chart}").scroll_into_view_if_needed()
    area = page.locator(f"#{chart} .nsewdrag").bounding_box()
    first, last = ((area["x"] + x * area["width"], area["y"] + y * area["height"]) for x, y in (start, end))
    page.mouse.move(*first)
    page.mouse.down()
    page.mouse.move(*last, steps=3)
    page.mouse.up()


def drag_along(page, axis, start, end):
    """Straight along this axis of the parallel coordinates, whose lowest value is at 0 and highest at 1."""
    layout = page.evaluate("document.getElementById('parallel').layout")
    x, (bottom, top) = (axis + 0.5) / len(layout["xaxis"]["tickvals"]), layout["yaxis"]["range"]
    drag(page, "parallel", *((x, (top - position) / (top - bottom)) for position in (start, end)))


def saved_svg(page, chart):
    with page.expect_download() as download:
        page.locator(f"[data-saves={chart}]").press("Enter")
    return download.value.suggested_filename, download.value.path().read_text()
