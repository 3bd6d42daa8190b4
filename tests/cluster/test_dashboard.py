"""The dashboard over a real API server, with the rights that the chart's roles give and no more."""

import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest import mock

import pytest
from playwright.sync_api import expect

from evosearch.sources import open_catalog
from evosearch.sources.cluster.connection import Cluster
from tests.cluster.searches import apply_search, played, shell
from tests.cluster.stand_in_kubelet import StandInKubelet
from tests.cluster.users import kubeconfig_with_role
from tests.harness.browser import chromium
from tests.unit.cli.commands import evosearch, numbers
from tests.unit.dashboard.agreement import agreed
from tests.unit.dashboard.served import Served, ready, tab


@pytest.fixture
def page():
    """For one test, since Playwright's event loop must not outlast it."""
    with chromium() as browser, tab(browser) as page:
        yield page


@pytest.fixture
def served_to(shared_operator, monkeypatch, tmp_path):
    """The dashboard of a user with this role. Commands then run as that user too."""

    def served_to(role):
        namespace = shared_operator.namespace
        monkeypatch.setenv("KUBECONFIG", str(kubeconfig_with_role(namespace, role, tmp_path)))
        return Served(open_catalog(namespace=namespace.name))

    return served_to


def test_a_reader_follows_a_search_and_is_told_why_only_an_editor_steers_it(apply, kubelet, served_to, page):
    search = apply(played("$(x)"), individuals=2)
    namespace, path = search.namespace, f"/searches/{search.name}"
    search.finished()
    with served_to("view") as reader, served_to("edit") as editor:
        page.goto(reader.link())
        page.get_by_role("link", name=search.name).click()
        page.get_by_role("link", name="Individuals").click()
        expect(page.locator("#extent")).to_have_text("1 to 2 of 2")
        expect(page.locator("#read-only")).to_contain_text("You may not patch evolutionsearches")
        expect(page.get_by_role("button", name="Try parameters")).to_be_disabled()
        for action, fields in [("try", {"x": "5"}), ("budget", {"maxIndividuals": "9"})]:
            status, told = reader.act(search.name, action, **fields)
            assert status == 422 and 'cannot patch resource "evolutionsearches"' in told

        assert "Read-only" not in editor.view(path)["html"]
        with mock.patch.object(Cluster, "pages", autospec=True, side_effect=Cluster.pages) as listing:
            assert editor.act(search.name, "try", x="2000")[0] == 200
            expect(page.locator("#individuals tr", has_text="2000")).to_contain_text("Succeeded")
            namespace.kubectl("delete", "individual", search.individuals()[0]["metadata"]["name"])
            expect(page.locator("#extent")).to_have_text("1 to 2 of 2")
        assert not listing.called
        page.locator("#individuals a").first.click()
        expect(page.locator("#log")).to_contain_text('cannot list resource "pods"')


def test_an_editor_steers_in_the_page_which_agrees_with_the_report_the_status_and_the_metrics(
    apply, kubelet, shared_operator, served_to, page, tmp_path
):
    kubelet.paused = True
    search = apply(played("$(x)"), individuals=3, initial=[{"x": 1}])
    namespace = search.namespace

    def press(name):
        page.get_by_role("button", name=name, exact=True).last.click()

    def measured(name, **labels):
        return shared_operator.total(f"evosearch_{name}", search=search.name, **labels)

    with served_to("edit") as served:
        page.goto(served.link(f"/searches/{search.name}"))
        press("Stop")
        expect(page.locator("dialog")).to_be_visible()
        press("Stop")
        expect(page.locator("#progress")).to_contain_text("1 stopped")
        press("Suspend")
        expect(page.locator("h1 .phase")).to_have_text("Suspended")
        press("Try parameters")
        page.fill("[data-field=x]", "1000000")
        press("Train")
        expect(page.locator("#active")).to_contain_text("x=1000000")
        press("Change budget")
        page.fill("[data-field=maxIndividuals]", "4")
        press("Save")
        expect(page.locator("#progress b")).to_have_text("25%")
        kubelet.paused = False
        page.reload()
        press("Resume")

        shown, told = agreed(page, "Succeeded", tmp_path, search.name, "-n", namespace.name)
        assert (shown["best score"], shown["counts"]) == ("1000000", "3 succeeded · 1 stopped")
        assert search.status()["limitReached"] == {"maxIndividuals": 4}
        assert measured("search_phase", phase=told["phase"]) == 1
        assert measured("best_score") == told["best"]["score"]
        trained = measured("training_seconds_sum")
        assert trained / 3600 == pytest.approx(told["gpuHours"], abs=1e-4)
        # A counter cannot take back what it counted between a trainer's end and the news of it.
        assert trained - 1e-3 < measured("gpu_seconds_total") < trained + 4 * 2
        for phase in ("Succeeded", "Failed", "Stopped"):
            assert measured("individuals_total", outcome=phase) == told["counts"][phase.lower()]


def test_an_editor_takes_the_offer_of_a_wider_range_and_a_reader_cannot(apply, kubelet, served_to, page):
    fields = {"parameters": numbers(1, 101), "initial": [{"x": 101}], "parallelism": 5}
    search = apply(played("$(x)"), individuals=10, algorithm={"name": "GP-UCB"}, **fields)
    path, widen = f"/searches/{search.name}", page.get_by_role("button", name="Widen")
    search.finished()
    with served_to("view") as reader:
        page.goto(reader.link(path))
        expect(page.locator("#edges")).to_contain_text("The best x, 101, is at the top of its range")
        expect(page.locator("#read-only")).to_be_visible()
        widen.click(force=True)
        expect(page.locator("#outcome")).to_contain_text("You may not patch")
        command = evosearch("status", search.name, "-n", search.namespace.name, "-o", "json").json["widen"]
        refused = evosearch(*shlex.split(command)[1:])
        assert refused.code == 2 and 'cannot patch resource "evolutionsearches"' in refused.err
    with served_to("edit") as editor:
        page.goto(editor.link(path))
        widen.click()
        expect(page.locator("#title")).to_contain_text("budget.maxIndividuals (15) is reached.")
    assert search.namespace.search(search.name)["spec"]["parameters"][0]["max"] == 151
    assert search.status()["best"]["score"] > 101


def test_a_change_waits_for_an_operator_that_is_down(operator, namespace, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(namespace.kubeconfig))
    with StandInKubelet(namespace) as kubelet, Served(open_catalog(namespace=namespace.name)) as served:
        ended = apply_search(namespace, played("$(x)"))
        ended.finished()
        kubelet.paused = True
        training = apply_search(namespace, played("$(x)"))
        training.until(lambda status: status["counts"]["running"])
        operator.kill()
        assert served.act(ended.name, "budget", maxIndividuals="2")[0] == 200
        html = served.view(f"/searches/{ended.name}")["html"]
        assert "is now 2, and the search waits for the operator" in html and "<b>50%</b>" in html
        assert served.act(training.name, "suspend")[0] == 200
        assert "has yet to see the latest change" in served.view(f"/searches/{training.name}")["html"]
        monkeypatch.setattr("evosearch.sources.cluster.search._SILENCE", timedelta(0))
        served.view(f"/searches/{training.name}", lambda answer: "operator has been silent" in answer["html"])


def test_it_recovers_from_an_outage_and_from_a_search_made_anew(apply, kubelet, cluster, served_to, page):
    search = apply(played("$(x)"), individuals=2)
    extent, trouble = page.locator("#extent"), page.locator("#trouble")
    with served_to("edit") as served:
        page.goto(served.link(f"/searches/{search.name}/individuals"))
        expect(ready(page).locator("#extent")).to_have_text("1 to 2 of 2")
        with ThreadPoolExecutor() as pool:
            restart = pool.submit(cluster.restart_api_server, 5)
            expect(trouble).to_contain_text(re.compile("cannot be reached.*What you see is from", re.DOTALL))
            expect(extent).to_have_text("1 to 2 of 2")
            restart.result()
        expect(trouble).to_be_hidden()
        assert served.act(search.name, "budget", maxIndividuals="3")[0] == 200
        expect(extent).to_have_text("1 to 3 of 3")
        search.namespace.kubectl("delete", "evs", search.name)
        expect(trouble).to_contain_text("has no search named")
        apply(played("$(x)"), search.name)
        expect(extent).to_have_text("1 to 1 of 1")
        expect(trouble).to_be_hidden()


def test_it_tells_why_a_search_waits_and_shows_the_end_of_a_pods_log(apply, image, monkeypatch):
    waiting, logging = apply(shell(image, "true", gpus=99)), apply(shell(image, "seq 1500; sleep 600"))
    monkeypatch.setenv("KUBECONFIG", str(waiting.namespace.kubeconfig))
    with Served(open_catalog(namespace=waiting.namespace.name)) as served:
        served.view(f"/searches/{waiting.name}", lambda answer: "<b>Unschedulable.</b>" in answer["html"])
        path = f"/searches/{logging.name}/individuals/0"
        assert (
            "came before.\n501\n" in served.view(path, lambda answer: "1500</pre>" in answer["html"])["html"]
        )
