"""The dashboard over a real API server, with the rights that the chart's roles give and no more."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from playwright.sync_api import expect

from evosearch.sources import open_catalog
from evosearch.sources.cluster.connection import Cluster
from tests.cluster.searches import played, shell
from tests.cluster.users import kubeconfig_with_role
from tests.harness.browser import chromium
from tests.unit.dashboard.served import Served, tab


def test_a_reader_follows_a_search_and_is_told_why_only_an_editor_steers_it(
    apply, kubelet, monkeypatch, tmp_path
):
    search = apply(played("$(x)"), individuals=2)
    namespace, path = search.namespace, f"/searches/{search.name}"
    search.finished()

    def served_to(role):
        monkeypatch.setenv("KUBECONFIG", str(kubeconfig_with_role(namespace, role, tmp_path)))
        return Served(open_catalog(namespace=namespace.name))

    with (
        served_to("view") as reader,
        served_to("edit") as editor,
        chromium() as browser,
        tab(browser) as page,
    ):
        page.goto(reader.link())
        page.get_by_role("link", name=search.name).click()
        page.get_by_role("link", name="Individuals").click()
        expect(page.locator("#extent")).to_have_text("1 to 2 of 2", timeout=60_000)
        expect(page.locator("#read-only")).to_contain_text(
            "You may not patch evolutionsearches", timeout=60_000
        )
        expect(page.get_by_role("button", name="Try parameters")).to_be_disabled()
        for action, fields in [("try", {"x": "5"}), ("budget", {"maxIndividuals": "9"})]:
            status, told = reader.act(search.name, action, **fields)
            assert status == 422 and 'cannot patch resource "evolutionsearches"' in told

        assert "Read-only" not in editor.view(path)["html"]
        with mock.patch.object(Cluster, "pages", autospec=True, side_effect=Cluster.pages) as listing:
            assert editor.act(search.name, "try", x="2000")[0] == 200
            expect(page.locator("#individuals tr", has_text="2000")).to_contain_text(
                "Succeeded", timeout=60_000
            )
            namespace.kubectl("delete", "individual", search.individuals()[0]["metadata"]["name"])
            expect(page.locator("#extent")).to_have_text("1 to 2 of 2", timeout=60_000)
        assert not listing.called
        page.locator("#individuals a").first.click()
        expect(page.locator("#log")).to_contain_text('cannot list resource "pods"', timeout=60_000)


def test_it_recovers_from_an_outage_and_from_a_search_made_anew(apply, kubelet, cluster, monkeypatch):
    search = apply(played("$(x)"), individuals=2)
    namespace, path = search.namespace, f"/searches/{search.name}/individuals"
    monkeypatch.setenv("KUBECONFIG", str(namespace.kubeconfig))

    def shows(extent):
        return lambda answer: extent in answer["html"] and not answer["troubles"]

    with Served(open_catalog(namespace=namespace.name)) as served:
        served.view(path, shows("1 to 2 of 2"))
        with ThreadPoolExecutor() as pool:
            restart = pool.submit(cluster.restart_api_server, 2)
            answer = served.view(path, lambda answer: answer["troubles"])
            assert "cannot be reached" in answer["troubles"][0] and "1 to 2 of 2" in answer["html"]
            restart.result()
        search.edit(budget={"maxIndividuals": 3})
        served.view(path, shows("1 to 3 of 3"))
        namespace.kubectl("delete", "evs", search.name)
        served.view(path, lambda answer: "has no search named" in " ".join(answer["troubles"]))
        apply(played("$(x)"), search.name)
        served.view(path, shows("1 to 1 of 1"))


def test_it_tells_why_a_search_waits_and_shows_the_end_of_a_pods_log(apply, image, monkeypatch):
    waiting, logging = apply(shell(image, "true", gpus=99)), apply(shell(image, "seq 1500; sleep 600"))
    monkeypatch.setenv("KUBECONFIG", str(waiting.namespace.kubeconfig))
    with Served(open_catalog(namespace=waiting.namespace.name)) as served:
        served.view(f"/searches/{waiting.name}", lambda answer: "<b>Unschedulable.</b>" in answer["html"])
        path = f"/searches/{logging.name}/individuals/0"
        assert (
            "came before.\n501\n" in served.view(path, lambda answer: "1500</pre>" in answer["html"])["html"]
        )
