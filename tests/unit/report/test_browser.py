"""The page in headless Chromium, without a network."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from evosearch.api.status import SearchStatus
from evosearch.report.page import page as report
from evosearch.sources.score_file import ScoreFile
from tests.harness.browser import MARKUP, chromium, column, drag_along, drawn, point_at, saved_svg
from tests.unit.cli.commands import choice, numbers
from tests.unit.report.known import Function, searched
from tests.unit.report.searches import repeated, snapshot, under_way

CHARTS = ["score", "importance", "values-lr", "network", "size", "front", "ancestry", "parallel", "timeline"]
# The pairs of texts in one chart that run into each other. Slanted labels have larger bounds than they fill.
OVERLAPS = """() => [...document.querySelectorAll(".chart")].flatMap(chart => {
    const isUpright = text => Math.abs(text.getCTM().a * text.getCTM().b) < 0.01;
    const texts = [...chart.querySelectorAll("text, .annotation .bg")].filter(isUpright)
        .filter(each => each.matches(".bg") || (each.textContent && !each.closest(".annotation")))
        .map(each => [each.parentNode.textContent, each.getBoundingClientRect()]);
    const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 3;
    return texts.flatMap(([one, a], place) => texts.slice(0, place)
        .filter(([, b]) => meet(a, b)).map(([other]) => [chart.id, one, other]));
})"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a search's report. Any error in the page, or any request from it, fails the test."""
    file, trouble = tmp_path / "report.html", []

    def opened(search, *tested):
        file.write_text(report(search, tested))
        page.goto(file.as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    with browser.new_context(offline=True, viewport={"width": 1360, "height": 900}) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on("request", lambda request: request.url == file.as_uri() or trouble.append(request.url))
        yield opened
    assert not trouble


def test_every_part_is_drawn_and_the_table_answers(opened):
    # The first individual diverges, whatever the algorithm proposes after it.
    search = snapshot(initial=[{"lr": 1}])
    page, best = opened(search), search.ranked[0]
    assert set(drawn(page)) >= set(CHARTS) and best.name in page.inner_text("#winner")
    assert page.locator("#score .point").count() == len(search.ranked) + 1
    assert page.locator("#timeline .bars .point").count() == 60
    assert "ScoreNotFinite" in page.inner_text("#failures")
    for nucleus in best.spec.parameters["network"]["nuclei"]:
        assert nucleus["name"] in page.text_content("#network")

    assert column(page, "individual")[:3] == [individual.name for individual in search.ranked[:3]]
    for descending in (False, True):
        page.click("th button:text-is('lr')")
        rates = list(map(float, column(page, "lr")))
        assert rates == sorted(rates, reverse=descending) and len(set(rates)) > 5
    page.fill("#filter", "notfinite")
    assert sorted(column(page, "individual")) == sorted(i.name for i in search.failures[0])

    page.set_viewport_size({"width": 400, "height": 800})
    page.wait_for_function("() => document.documentElement.scrollWidth <= 400")


def test_each_axis_has_a_box_and_the_stopped_are_among_the_lines(opened):
    models = [f"microsoft/deberta-v3-{size}" for size in ("base", "large", "small")]
    function = Function([*numbers(1, 100), *choice(*models, name="model")], lambda p: p["x"] / 100, {})
    search = searched(function, "Random", stops=True, individuals=30)
    page, points = opened(search), {i.name: i.spec.parameters for i in search.individuals}
    assert page.locator("#parallel .legendtext").first.text_content() == "stopped"
    assert page.locator("#parallel .js-line:not(.legend *)").count() == 30
    labels = [text for text in page.locator("#parallel .annotation-text").all_text_contents() if "…" in text]
    assert [label.rpartition("-")[2] for label in labels] == ["base", "large", "small"]

    def listed():
        return set(column(page, "individual"))

    xs = [point["x"] for point in points.values()]
    low = {name for name, point in points.items() if point["x"] < min(xs) + 0.503 * (max(xs) - min(xs))}
    large = {name for name, point in points.items() if point["model"] == models[1]}
    drag_along(page, 0, 0.503, -0.04)
    assert listed() == low and "Stopped" in column(page, "phase")
    drag_along(page, 1, 0.4, 0.6)
    assert listed() == low & large and set() < listed() < large
    drag_along(page, 0, 0.5, 0.5)
    assert listed() == large


def test_on_a_phone_a_swipe_over_a_chart_scrolls_and_no_label_covers_another(browser, tmp_path):
    search = snapshot(initial=[{"lr": 1}], individuals=36)
    classes = [f"a-rather-long-class-{number}" for number in range(10)]
    results = {"name": "test", "scores": {"map": 0.8}, "byClass": {"map": dict.fromkeys(classes, 0.9)}}
    results["confusion"] = {truth: dict.fromkeys(classes, 1234) for truth in classes}
    file = tmp_path / "report.html"
    file.write_text(report(search, [ScoreFile(version=1, individual=search.winner.name, sets=[results])]))
    with browser.new_context(viewport={"width": 360, "height": 700}, has_touch=True, is_mobile=True) as phone:
        phone.set_default_timeout(120_000)
        page = phone.new_page()
        page.goto(file.as_uri())
        page.wait_for_selector("body[data-ready]")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert {*CHARTS, "test-confusion"} <= set(drawn(page)) and page.evaluate(OVERLAPS) == []
        for chart in ("score", "parallel"):
            page.evaluate("key => document.getElementById(key).scrollIntoView()", chart)
            before, touches = page.evaluate("scrollY"), phone.new_cdp_session(page)
            for kind, heights in [("Start", [120]), ("Move", [160]), ("Move", [220]), ("End", [])]:
                points = [{"x": 200, "y": y} for y in heights]
                touches.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
            page.wait_for_function("before => scrollY < before - 40", arg=before)


def test_twenty_thousand_individuals(opened):
    search = repeated(snapshot(individuals=200, algorithm={"name": "Random", "populationSize": 50}), 100)
    page = opened(search)
    assert set(CHARTS) - set(drawn(page)) == {"ancestry"}
    assert page.evaluate("document.querySelectorAll('*').length") < 10_000
    assert page.inner_text("#extent") == "1 to 50 of 20000"
    page.click("#next")
    assert column(page, "individual")[0] == search.ranked[50].name
    page.click("th button:text-is('individual')")
    assert column(page, "individual")[:3] == ["i0", "i1", "i2"]
    page.fill("#filter", "i19999")
    assert column(page, "individual") == ["i19999"]


def test_curves_are_drawn_and_a_stopped_individual_shows_its_last_score(opened):
    search = under_way()
    page = opened(search)
    kinds = ["succeeded", "stopped", "running", "winner"]
    assert page.locator("#curves .legendtext").all_text_contents() == kinds
    assert page.locator("#curves .scatterlayer .js-line").count() == 30
    assert page.locator("#curves .scatterlayer .point").count() == 30
    assert page.locator("#warnings").count() == 0

    stopped = [i for i in search.individuals if i.status.phase == "Stopped"]
    worst = min(stopped, key=lambda individual: individual.status.stop.score)
    score = f"{worst.status.stop.score:.5g}"
    crosses = page.locator("#curves .scatterlayer .trace:has(.point)").nth(kinds.index("stopped"))
    point_at(page, crosses.locator(".point").last)
    expected = f"{worst.name} Stoppedlast score: {score} at step 3"
    expect(page.locator("#curves .hoverlayer")).to_contain_text(expected)

    page.fill("#filter", "earlystopped")
    rows = zip(column(page, "individual"), column(page, "score"), column(page, "note"), strict=True)
    assert (worst.name, score, "EarlyStopped at step 3") in rows


def test_the_curves_of_twenty_thousand_individuals_are_a_sample(opened):
    page = opened(repeated(under_way(individuals=100), 200))
    assert "241 of 20,000 individuals are drawn" in page.inner_text("section:has(#curves)")
    assert page.locator("#curves .scatterlayer .js-line").count() == 241
    assert page.evaluate("document.querySelectorAll('*').length") < 10_000


def test_warnings_are_counted_and_stay_text(opened):
    search = under_way(individuals=25)
    warned = [i.with_status(warnings=(MARKUP[1], f"About {i.name}.")) for i in search.individuals]
    page = opened(replace(search, individuals=warned))
    items = page.locator("#warnings li").all_text_contents()
    assert items[:2] == [f"25 individuals, last i24: {MARKUP[1]}", "1 individual, last i0: About i0."]
    assert len(items) == 20 and "And 6 more" in page.inner_text("#warnings")
    assert page.evaluate("window.hit") is None and column(page, "note")[0] == "leader; has warnings"


def test_users_text_stays_text(opened):
    metric = MARKUP[2]

    def train(parameters):
        crash = parameters["y"] == 3 and "\n".join(MARKUP)
        return crash or {metric: parameters["y"], "size": 1} | dict.fromkeys(MARKUP[:2], 2)

    space = choice(*MARKUP) + numbers(1, 3, "y")
    search = snapshot(train, parameters=space, objective={"metric": metric, "direction": "Maximize"})
    page = opened(replace(search, name=MARKUP[1]))
    page.locator("#score .nsewdrag").scroll_into_view_if_needed()
    page.evaluate("Plotly.Fx.hover('score', [{curveNumber: 1, pointNumber: 0}])")
    assert f"{metric}: 2" in page.text_content("#score .hoverlayer")
    assert set(column(page, "x")) == set(MARKUP)
    assert page.text_content("#failures pre") == "\n".join(MARKUP)
    assert page.text_content("#score .ytitle") == metric and MARKUP[4] in page.text_content("#parallel")
    assert page.evaluate("window.hit") is None and page.locator("img, a[*|href]").count() == 0


def test_a_search_that_has_not_begun(opened):
    page = opened(replace(snapshot(individuals=1), individuals=[], status=SearchStatus()))
    assert drawn(page) == [] and "Nothing has started" in page.inner_text("#why")
    assert "None" not in page.inner_text("header")


def test_test_scores_are_drawn_and_a_figure_is_saved_on_white_from_a_dark_page(opened):
    search = under_way(individuals=3)
    results = {"name": MARKUP[1], "scores": {"map": 0.81}, "baselines": {MARKUP[2]: {"map": 0.35}}}
    results |= {"confusion": {MARKUP[2]: {MARKUP[2]: 7, "no": 3}}, "byClass": {"map": {MARKUP[2]: 0.9}}}
    page = opened(search, ScoreFile(version=1, individual=search.ranked[0].name, sets=[results]))
    assert page.locator("#test td").all_text_contents()[1:] == ["0.81", f"baseline: {MARKUP[2]}", "0.35"]
    assert page.locator("#test-confusion .bartext").all_text_contents() == ["7", "3"]
    assert MARKUP[2] in page.text_content("#test-classes .legend")
    assert page.evaluate("window.hit") is None and page.locator("img, a[*|href]").count() == 0

    page.emulate_media(color_scheme="dark")
    expect(page.locator("#test-confusion .main-svg").first).to_have_css("background-color", "rgb(27, 33, 43)")
    name, svg = saved_svg(page, "test-confusion")
    texts = list(ElementTree.fromstring(svg).itertext())
    assert name == "tune-test-confusion.svg" and {"7", "3", "truth"} <= set(texts)
    assert "rgb(27, 33, 43)" not in svg and "rgb(255, 255, 255)" in svg and "<image" not in svg
