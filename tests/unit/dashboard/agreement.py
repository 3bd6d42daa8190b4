"""Checks that the dashboard, the report and `status` say the same of a search that stands still."""

import re

from playwright.sync_api import expect

from evosearch.api.status import Counts
from evosearch.report.wording import counts_in_words, duration, number, percent
from tests.unit.cli.commands import evosearch

_FACTS = """root => {
    const text = (element) => element.textContent.replace(/\\s+/g, " ").trim();
    const figures = [...root.querySelectorAll("#figures div")].map((each) => [...each.children].map(text));
    return {
        label: text(root.querySelector("h1 .phase")),
        share: text(root.querySelector("#progress b")),
        counts: text(root.querySelector("#progress .faint")),
        ...Object.fromEntries(figures),
    };
}"""


def agreed(page, label, folder, *search):
    """The figures on the open page once it shows `label`, and what `status -o json` gives.

    `search` is how a command names the search, and the report is written into `folder`.
    """
    expect(page.locator("h1 .phase")).to_have_text(label)
    told = evosearch("status", *search, "-o", "json").json
    assert evosearch("report", *search, "-o", folder / "report.html").code == 0
    # Parsed by the browser, but not run, since plotly takes seconds to load.
    html = re.sub("<script.*", "", (folder / "report.html").read_text(), flags=re.DOTALL)
    reported = page.evaluate(f"html => ({_FACTS})(new DOMParser().parseFromString(html, 'text/html'))", html)
    best = told["best"]
    expected = {
        "label": told["label"],
        "share": percent(told["progress"]),
        "counts": " · ".join(counts_in_words(Counts.model_validate(told["counts"]))),
        "time": duration(told["elapsedSeconds"]),
        "best score" + " in the finals" * bool(best and best["finalOf"]): number(best["score"])
        if best
        else "none",
    }
    assert {name: reported[name] for name in expected} == expected
    assert ("GPU-hours" in reported) == bool(told["gpuHours"])
    page.wait_for_function(
        f"reported => Object.entries(({_FACTS})(document)).every(([name, fact]) => reported[name] === fact)",
        arg=reported,
    )
    return reported, told
