"""The forms and buttons that steer, in headless Chromium."""

import pytest
from playwright.sync_api import expect

from evosearch.local.folder import RunFolder
from tests.unit.cli.commands import choice, evosearch, exported, numbers, run, shell

SPACE = [
    {"name": "width", "type": "Integer", "min": 64, "max": 512, "step": 8},
    *choice("adam", "sgd", name="optimizer"),
    {"name": "momentum", "type": "Real", "min": 0, "max": 1, "when": {"optimizer": ["sgd"]}},
    choice(True, False, name="nesterov")[0] | {"when": {"optimizer": ["sgd"]}},
    {"name": "decay", "type": "Real", "min": 1e-6, "max": 1e-4, "when": {"nesterov": [True], "width": [64]}},
    *(numbers(1, 9, f"extra{place}")[0] for place in range(8)),
]


@pytest.fixture
def opened(page, served, tmp_path):
    """A finished search, whose best individual has adam, and whose other has sgd."""
    initial = [{"width": 128, "optimizer": "adam"}, {"width": 64, "optimizer": "sgd", "nesterov": True}]
    fields = {"parameters": SPACE, "initial": initial, "where": ["extra0 + extra1 < 18"]}
    assert run(tmp_path, individuals=2, trainer=shell("echo score=$1", "$(width)"), **fields).code == 0
    page.goto(served.link("/searches/run/individuals/0"))
    return page


def shown(page):
    return page.eval_on_selector_all(
        "dialog [data-field]",
        """inputs => Object.fromEntries(inputs.filter(input => input.checkVisibility())
            .map(input => [input.dataset.field, JSON.parse(input.value)]))""",
    )


def test_what_the_form_shows_is_what_is_trained(opened, served, tmp_path):
    page, submitted = opened, []

    def train():
        submitted.append(shown(page))
        page.get_by_role("button", name="Train", exact=True).click()
        expect(page.locator("dialog")).to_be_hidden()

    page.get_by_role("button", name="Try a variation").click()
    expect(page.locator("[data-field=optimizer]")).to_have_value('"adam"')
    assert shown(page) == exported(tmp_path)[0]["parameters"]
    page.select_option("[data-field=optimizer]", label="sgd")
    page.fill("[data-field=momentum]", "0.5")
    assert "decay" not in shown(page)
    page.fill("[data-field=width]", "64")
    train()

    page.goto(served.link("/searches/run/individuals/1"))
    page.get_by_role("button", name="Try a variation").click()
    expect(page.locator("[data-field=decay]")).to_be_visible()
    page.select_option("[data-field=optimizer]", label="adam")
    train()
    assert "decay" in submitted[0] and submitted[1].keys().isdisjoint({"momentum", "nesterov", "decay"})
    assert evosearch("run", "--dir", tmp_path / "run").code == 0
    assert [entry["parameters"] for entry in exported(tmp_path)[2:]] == submitted


def test_a_refusal_is_in_view_beside_its_field(opened):
    page, refusal = opened, opened.locator("#refusal")
    page.set_viewport_size({"width": 360, "height": 400})
    page.get_by_role("button", name="Try a variation").click()
    expect(page.locator("label", has_text="64 to 512")).to_contain_text("64 to 512 in steps of 8")
    for values, message, marked in [
        ({"width": "100"}, "a multiple of the step 8; the nearest such value is 96", ["width"]),
        ({"width": "96", "extra7": ""}, "extra7: needs a value", ["extra7"]),
        ({"extra7": "1", "extra0": "9", "extra1": "9"}, "breaks", ["extra0", "extra1"]),
    ]:
        for name, value in values.items():
            page.fill(f"[data-field={name}]", value)
        page.locator("[data-field=extra4]").press("Enter")
        expect(refusal).to_contain_text(message)
        expect(refusal).to_be_in_viewport(ratio=1)
        invalid = page.locator("[aria-invalid=true]")
        assert invalid.evaluate_all("inputs => inputs.map(input => input.dataset.field)") == marked
        expect(invalid.first).to_be_in_viewport()
        expect(invalid.first).to_be_focused()


def test_a_double_click_suspends_once_and_back_closes_a_form(opened, served, tmp_path):
    page = opened
    served.act("run", "budget", maxIndividuals="9")
    page.locator("#crumbs a", has_text="run").click()
    page.get_by_role("button", name="Suspend").hover()
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request.url))
    page.mouse.down()
    page.mouse.up()
    page.get_by_role("button", name="Resume").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)

    page.get_by_role("button", name="Change budget").click()
    expect(page.locator("dialog")).to_be_visible()
    assert len(posts) == 1 and RunFolder(tmp_path / "run").search().spec["suspend"]
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()
