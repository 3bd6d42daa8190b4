"""The dashboard in headless Chromium."""

import contextlib
import http.server
import re
import signal
import threading
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from evosearch.sources import open_catalog
from tests.harness.browser import MARKUP, column, drag, drag_along, drawn, point_at, saved_svg
from tests.harness.cluster import wait_until
from tests.unit.cli.commands import choice, evosearch, numbers, run, shell, spec_file, start
from tests.unit.dashboard.served import Served, ready, stored
from tests.unit.report.searches import snapshot, under_way

RANGES = """key => ["xaxis", "yaxis"].map(name => document.getElementById(key).layout[name])
    .flatMap(axis => axis.range.map(end => axis.type == "log" ? 10 ** end : end))"""


def add(folder, search, score, x):
    """One more individual, of a generation of its own."""
    index = len(folder.individuals())
    model = search.ranked[0]
    spec = model.spec.but(index=index, generation=index, parameters={"x": x})
    new = model.but(metadata=model.metadata.but(name=f"i{index}"), spec=spec)
    folder.append([new.with_status(score=score, metrics={"score": score})])
    return new.name


def double_click(page, chart):
    """The address that it leads to. On a busy machine, two clicks may arrive too far apart or too close."""
    before = page.url

    def has_effect():
        page.locator(f"#{chart} .nsewdrag").dblclick(force=True, position={"x": 3, "y": 30})
        page.wait_for_timeout(400)
        return (now := page.evaluate("location.href")) != before and now

    return wait_until(has_effect)


def test_a_click_answers_the_question_of_a_search(page, served, tmp_path):
    trainer = shell("echo '<i>teacher</i> score=1'; echo student score=$1", "$(x)")
    file = spec_file(tmp_path, individuals=2, parallelism=1, trainer=trainer)
    assert evosearch("run", file, "--dir", tmp_path / "tune").code == 1
    page.goto(served.link("/searches/tune"))
    question = page.locator("#which-score")
    expect(question.locator("td code")).to_have_text([re.compile("<i>teacher</i>"), re.compile("student")])
    expect(page.locator("#timeline .legendtext")).to_have_text(["score unclear", "idle"])
    question.locator("tr", has_text="student").get_by_role("button", name="Choose").click()
    expect(page.locator("#why")).to_contain_text("Its question is answered, and the search waits for a run")
    expect(question).to_have_count(0)
    assert evosearch("status", "--dir", tmp_path / "tune", "-o", "json").json["question"] is None
    assert evosearch("run", file, "--dir", tmp_path / "tune").code == 0
    found = evosearch("export", "--dir", tmp_path / "tune").json
    assert [individual["score"] for individual in found] == [each["parameters"]["x"] for each in found]


def test_updates_keep_the_zoom_and_all_else_that_the_reader_chose(page, served, tmp_path):
    search = under_way(individuals=12)
    folder = stored(tmp_path / "tune", search)
    page.goto(served.link("/searches/tune"))
    assert drawn(ready(page)) == ["score", "curves", "timeline"] and "ticket" not in page.url
    drag(page, "score", (0.2, 0.2), (0.8, 0.7))
    expect(page.locator("[data-resets=score]")).to_be_visible()
    zoom = page.evaluate(RANGES, "score")
    page.locator("#curves .legend .traces", has_text="stopped").click()
    hidden = "document.getElementById('curves').data.filter(trace => trace.visible == 'legendonly').length"
    page.wait_for_function(f"() => {hidden} == 2")
    page.get_by_role("button", name="Try parameters").click()
    page.locator("[data-field=x]").clear()
    page.locator("[data-field=x]").press_sequentially("12")

    # It lies so far ahead that the axis turns logarithmic.
    best = add(folder, search, score=5, x=1000)
    page.wait_for_function(
        "name => [score, curves].every(chart => chart.data.at(-1).customdata[0] == name)",
        arg=best,
    )
    page.keyboard.type("3")
    assert page.input_value("[data-field=x]") == "123"
    page.keyboard.press("Escape")
    assert page.evaluate(RANGES, "score") == pytest.approx(zoom) and page.evaluate(hidden) == 2
    assert "score.xaxis=" in page.url
    page.locator("[data-resets=score]").press("Enter")
    page.wait_for_function("() => 10 ** score.layout.yaxis.range[1] > 5")
    assert saved_svg(page, "score")[0] == "tune-score.svg"
    add(folder, search, score=-1000, x=1)
    page.wait_for_function("() => score.layout.yaxis.type != 'log'")
    assert double_click(page, "score").endswith("/tune?score.yaxis=all")
    page.wait_for_function("() => score.layout.yaxis.range[0] < -1000")
    assert double_click(page, "score").endswith("/tune")

    page.get_by_role("link", name="Individuals").press("Enter")
    expect(page.locator("#extent")).to_have_text("1 to 14 of 14")
    for order in ("ascending", "descending"):
        page.get_by_role("button", name=re.compile("^x")).press("Enter")
        expect(page.locator(f"th[aria-sort={order}]")).to_have_text("x")
    drag_along(ready(page), 0, 1.04, 0.5)
    expect(page.locator("#extent")).to_contain_text("in the box")
    page.locator("#filter").press_sequentially("i1")
    expect(page.locator("#row-i0, #row-i2, #row-i3, #row-i4, #row-i5")).to_have_count(0)
    inside, outside = add(folder, search, score=1, x=999), add(folder, search, score=1, x=1)
    expect(page.locator(f"#row-{inside}")).to_be_visible()
    names = column(page, "individual")
    assert names[:2] == [best, inside] and outside not in names
    assert (
        page.locator("#parallel .shapelayer path").count()
        and page.evaluate("document.activeElement.id") == "filter"
    )

    assert served.key not in page.url
    page.goto(page.url)
    assert column(ready(page), "individual") == names and page.input_value("#filter") == "i1"
    page.locator("[data-resets=parallel]").click()
    expect(page.locator(f"#row-{outside}")).to_be_visible()
    expect(page.locator("#parallel .shapelayer path")).to_have_count(0)


def test_boxes_keep_their_values_when_an_axis_grows(page, served, tmp_path):
    fields = {"algorithm": {"name": "Random"}, "parameters": numbers(1, 1000), "parallelism": 1}
    search = snapshot(lambda p: {"score": p["x"]}, 5, initial=[{"x": x} for x in range(10, 60, 10)], **fields)
    folder = stored(tmp_path / "tune", search)
    page.goto(served.link("/searches/tune/individuals"))
    drag_along(ready(page), 0, 0.1, 0.9)
    expect(page.locator("#extent")).to_have_text("1 to 3 of 3 in the box")
    drag_along(page, 1, 0.4, 1.04)
    expect(page.locator("#extent")).to_have_text("1 to 2 of 2 in the box")
    add(folder, search, score=40, x=1000)
    add(folder, search, score=35, x=25)
    expect(page.locator("#extent")).to_have_text("1 to 3 of 3 in the box")
    assert column(page, "x") == ["40", "25", "30"]
    page.wait_for_function("() => parallel.layout.shapes.length == 2 && parallel.layout.shapes[0].y1 < 0.04")


def test_a_comparison_keeps_its_colours_leaves_out_a_wild_score_and_opens_a_point(page, served, tmp_path):
    fields = {"algorithm": {"name": "Random"}, "parameters": numbers(1, 1000), "parallelism": 1}
    for name, first in [("a", 0.5), ("b", -1000)]:
        scores = iter([first, *(0.6 + step / 100 for step in range(9))])
        stored(tmp_path / name, snapshot(lambda p, left=scores: {"score": next(left)}, 10, **fields))
    page.goto(served.link("/?compare=a&compare=b"))
    chart = ready(page).locator(".chart")
    low, high = chart.evaluate("chart => chart.layout.yaxis.range")
    assert 0.4 < low < 0.5 and 0.68 < high < 0.8
    colours = "chart => chart.data.map(trace => trace.line.color)"
    before = chart.evaluate(colours)
    page.get_by_label("Compare a").uncheck()
    expect(chart.locator(".legendtext")).to_have_text(["b"])
    assert chart.evaluate(colours) == before[1:] != before[:1]
    point_at(page, chart.locator(".scatterlayer .point").nth(3))
    when = r"20(29|30)-\d\d-\d\d \d\d:\d\d:00after 4 individuals and 5m00s of training"
    expect(chart.locator(".hoverlayer")).to_contain_text(re.compile(when))
    page.mouse.down()
    page.mouse.up()
    expect(page).to_have_url(re.compile("/searches/b/individuals/i3$"))


def test_a_click_widens_the_range_at_whose_edge_the_best_lies(page, served, tmp_path):
    run(tmp_path, individuals=10, parameters=numbers(1, 101), initial=[{"x": 101}])
    page.goto(served.link("/searches/run/analysis"))
    expect(page.locator("#edges")).to_contain_text("The best x, 101, is at the top of its range")
    page.get_by_role("button", name="Widen").click()
    expect(page.locator("#outcome")).to_contain_text("in the wider range")
    expect(page.locator("#edges")).to_have_count(0)
    spec = open_catalog(tmp_path).source("run").overview().spec
    assert (spec.parameters[0].max, spec.budget.max_individuals) == (151, 15)


@contextlib.contextmanager
def running(tmp_path, **fields):
    with start("run", spec_file(tmp_path, **fields), "--dir", tmp_path / "live") as process:
        try:
            yield
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()


def test_a_running_search_is_watched_and_steered_by_keyboard_on_a_phone(page, served, tmp_path):
    waiting = f"until [ -e {tmp_path}/go ]; do sleep 0.2; done"
    script = f"echo epoch=1 score=$1; {waiting}; echo epoch=2 score=${{1}}0; sleep 600"
    fields = {"parameters": numbers(1, 9), "initial": [{"x": 3}], "trainer": shell(script, "$(x)")}
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")

    def press(name):
        page.get_by_role("button", name=name, exact=True).last.press("Enter")

    with running(tmp_path, individuals=5, **fields):
        page.goto(served.link())
        page.get_by_role("link", name="live").press("Enter")
        page.locator("#active").get_by_role("link", name="t-0000").press("Enter")
        expect(page.locator("#log-text")).to_have_text("epoch=1 score=3")
        page.locator("#log-text").select_text()
        (tmp_path / "go").touch()
        page.wait_for_function("() => document.getElementById('curve')?.data?.[0].y.join() == '3,30'")
        assert page.evaluate("getSelection().toString()") == "epoch=1 score=3"
        page.locator("h1").click()
        expect(page.locator("#log-text")).to_contain_text("epoch=2 score=30")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        page.go_back()
        press("Suspend")
        expect(page.get_by_role("button", name="Resume")).to_be_focused()
        press("Stop")
        expect(page.locator("#question")).to_have_text("Stop t-0000?")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#progress")).to_contain_text("1 stopped")
        expect(page.locator("#why")).to_contain_text("Suspended.")

        press("Try parameters")
        expect(page.locator("[data-field=x]")).to_be_focused()
        page.keyboard.press("Control+A")
        page.keyboard.type("77\n")
        expect(page.locator("#refusal")).to_contain_text("nearest inside is 9")
        page.keyboard.press("Backspace")
        page.keyboard.press("Enter")
        expect(page.locator("#outcome")).to_have_text("This will be trained next: x=7.")
        press("Change budget")
        page.fill("[data-field=maxIndividuals]", "50")
        page.keyboard.press("Enter")
        expect(page.locator("#outcome")).to_have_text("The budget is changed.")
        press("Resume")
        expect(page.locator("#active tr", has_text="x=7")).to_contain_text("Running")
        assert ready(page).evaluate("document.documentElement.scrollWidth") <= 360
    budget = open_catalog(tmp_path).source("live").overview().spec.budget
    assert budget.model_dump(exclude_unset=True) == {"max_individuals": 50}


def test_users_text_stays_text(page, served, tmp_path):
    metric, name = MARKUP[2], "<img src=x onerror='window.hit=1'> <a href=\"#\">a"

    def train(parameters):
        return "\n".join(MARKUP) if parameters["y"] == 3 else {metric: parameters["y"], MARKUP[1]: 2}

    objective = {"metric": metric, "direction": "Maximize"}
    search = snapshot(train, parameters=choice(*MARKUP) + numbers(1, 3, "y"), objective=objective)
    stored(tmp_path / "plain", search)
    folder = stored(tmp_path / name, replace(search, name=name))
    failed = search.failures[0][-1]
    folder.log(failed.name).write_text("\n".join(MARKUP[::-1]))

    def is_all_text():
        markup = "#view img:not(.brand img), #view script, a[*|href^='#'], dialog img"
        return ready(page).evaluate("window.hit") is None and page.locator(markup).count() == 0

    page.goto(served.link())
    page.get_by_label(f"Compare {name}").check()
    page.get_by_label("Compare plain").check()
    expect(page.locator(".chart .legendtext")).to_have_text(
        [re.compile('^<img src=x.*<a href="#">a$'), "plain"]
    )
    assert page.text_content(".chart .ytitle") == metric and is_all_text()

    page.get_by_role("link", name=name).click()
    expect(page).to_have_title(f"{name} · evosearch")
    point_at(ready(page), page.locator("#score .point").last)
    expect(page.locator("#score .hoverlayer")).to_contain_text(f"{metric}: 2")
    assert page.text_content("#failures pre") == "\n".join(MARKUP) and is_all_text()
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("h1")).to_contain_text("Succeeded")
    expect(page.locator("#parameters")).to_contain_text(MARKUP[1])

    page.go_back()
    page.locator("#failures").get_by_role("link").click()
    expect(page.locator("#log-text")).to_have_text("\n".join(MARKUP[::-1]))
    page.get_by_role("button", name="Try a variation").click()
    expect(page.locator("[data-field=x] option:checked")).to_have_text(failed.spec.parameters["x"])
    assert "TrainerFailed" in page.inner_text("#why") and is_all_text()
    page.get_by_role("button", name="Train").click()
    expect(page.locator("#outcome")).to_contain_text(f"x={failed.spec.parameters['x']} y=3")
    page.get_by_role("link", name="individuals").click()
    assert is_all_text() and set(column(page, "x")) == set(MARKUP)


def test_it_says_when_its_source_or_its_server_is_gone_and_recovers(page, tmp_path):
    folder = stored(tmp_path / "runs/new", replace(under_way(individuals=1), individuals=[]))
    trouble = page.locator("#trouble")
    with Served(open_catalog(tmp_path / "runs")) as served:
        page.goto(served.link("/searches/new"))
        ready(page)
        folder.path.rename(tmp_path / "away")
        expect(trouble).to_contain_text(re.compile("has no search.json.*What you see is from", re.DOTALL))
        expect(page.locator("#progress")).to_contain_text("1 pending")
        (tmp_path / "away").rename(folder.path)
        expect(trouble).to_be_hidden()
    expect(trouble).to_contain_text("server cannot be reached")
    with Served(open_catalog(tmp_path / "runs"), served.port) as again:
        expect(trouble).to_contain_text("has not been let in")
        with page.context.new_page() as other:
            other.goto(again.link())
            expect(trouble).to_be_hidden()


def test_a_page_on_another_port_gets_nothing(browser, served, tmp_path):
    folder, heard = stored(tmp_path / "tune", under_way(individuals=1)), []

    class Neighbour(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(str(self.headers))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f'<!DOCTYPE html><iframe src="{served.url}/"></iframe>'.encode())

    attempts = """url => Promise.all([
        fetch(`${url}/api/`, {credentials: "include"}),
        fetch(`${url}/api/searches/tune/actions/suspend`, {method: "POST", mode: "no-cors", body: "{}"}),
    ].map(attempt => attempt.then(() => "answered", () => "blocked")))"""
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), Neighbour) as neighbour,
        browser.new_context() as context,
    ):
        threading.Thread(target=neighbour.serve_forever, args=(0.05,), daemon=True).start()
        page = context.new_page()
        page.goto(served.link())
        expect(page.locator("#list")).to_contain_text("tune")
        page.goto(f"http://127.0.0.1:{neighbour.server_port}/")
        assert page.evaluate(attempts, served.url) == ["blocked", "blocked"]
        assert page.evaluate("localStorage.length") == 0 and context.cookies() == []
        assert page.frames[1].locator("#view").count() == 0
        neighbour.shutdown()
    assert heard and served.key not in "".join(heard) and "suspend" not in folder.search().spec
