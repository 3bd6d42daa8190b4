"""A real Prometheus scrapes the installed operator during a search."""

import json
import math
import re
from string import Template

import pytest

from tests.e2e.searches import Gate, individuals, script, search, wait_for_counts
from tests.harness.chart import monitoring, only, render
from tests.harness.cluster import wait_until
from tests.harness.programs import ROOT, program, run
from tests.harness.prometheus import fetch, forwarded, scraping
from tests.harness.release import installed

THE_SECOND_FAILS = """
if os.environ["EVOSEARCH_INDIVIDUAL"].endswith("-0001"):
    sys.exit(3)
"""


@pytest.fixture(scope="module")
def release(cluster):
    with installed(cluster, {"monitoring": {"dashboard": {"enabled": True}}}) as release:
        yield release


@pytest.fixture(scope="module")
def objects(release):
    """Rendered and not installed, since the cluster has no Prometheus Operator."""
    return render(monitoring(stalledFor="2s"), namespace=release.home.name)


@pytest.fixture(scope="module")
def address(release, objects):
    with forwarded(release.home, only("ServiceMonitor", objects)) as address:
        yield address


@pytest.fixture(scope="module")
def query(address, objects, tmp_path_factory):
    monitor, rule = only("ServiceMonitor", objects), only("PrometheusRule", objects)
    with scraping(address, monitor, rule, tmp_path_factory.mktemp("prometheus")) as query:
        yield query


@pytest.fixture(scope="module")
def team(cluster, query):
    """Has a search with two results and a failure, which now trains on both GPUs."""
    with cluster.namespace() as team:
        gate = Gate(cluster, team, ending=THE_SECOND_FAILS)
        team.apply(search("tune", gate.trainer, algorithm={"name": "Random"}, budget={"maxIndividuals": 9}))
        # A rate needs a sample from before the next proposals.
        wait_until(lambda: query("evosearch_proposal_seconds_count"), "the first proposals")
        gate.let_end(3)
        wait_for_counts(team, "tune", succeeded=2, failed=1, running=2)
        yield team


def test_each_panels_query_returns_data(release, query, team):
    dashboard = json.loads(release.home.get("configmap", "evosearch-dashboard")["data"]["evosearch.json"])
    chosen = {"__rate_interval": "5m"}
    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
        found = wait_until(lambda series=series: query(Template(series).substitute(chosen)), series)
        chosen[variable["name"]] = found[0][0][label]
    assert (chosen["namespace"], chosen["search"]) == (team.name, "tune")

    def has_data(expression):
        return any(math.isfinite(value) for _, value in query(Template(expression).substitute(chosen)))

    expressions = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    assert len(expressions) >= len(dashboard["panels"]) > 0
    for expression in expressions:
        wait_until(lambda expression=expression: has_data(expression), expression, timeout=30)


def test_the_series_agree_with_the_status(query, team):
    best = team.get("evs", "tune")["status"]["best"]["score"]
    tune = f'namespace="{team.name}", search="tune"'
    wait_until(lambda: query(f'search:evosearch_individuals:last_hour{{{tune}, outcome="Succeeded"}} == 2'))
    assert [value for _, value in query(f"evosearch_best_score{{{tune}}}")] == [best]


def test_gpus_are_counted_by_namespace_and_failures_by_node(cluster, query, team):
    (failed,) = (each["status"] for each in individuals(team, "tune") if each["status"]["phase"] == "Failed")
    assert failed["node"] in {node["metadata"]["name"] for node in cluster.items("nodes")}
    tune = f'namespace="{team.name}", search="tune"'
    for expression in (
        f"evosearch_gpus_held{{{tune}}} == 2",
        f"evosearch_gpus_training{{{tune}}} == 2",
        # Each pod held its GPU for a moment before its trainer ran.
        f"evosearch_gpu_idle_seconds_total{{{tune}}} > 0",
        f'evosearch_node_failures_total{{{tune}, node="{failed["node"]}", reason="TrainerFailed"}} == 1',
    ):
        wait_until(lambda expression=expression: query(expression), expression, timeout=30)


def test_each_query_in_the_manual_returns_data(query, team):
    expressions = re.findall(r"```promql\n(.*?)```", (ROOT / "docs/monitoring.md").read_text(), re.DOTALL)
    assert expressions
    for expression in expressions:
        wait_until(lambda expression=expression: query(expression), expression, timeout=30)


def test_the_metrics_pass_promtool_and_are_those_that_the_alerts_and_the_manual_name(address, objects, team):
    text = fetch(f"http://{address}/metrics")
    run(program("promtool"), "check", "metrics", stdin=text)
    served = set(re.findall(r"^# TYPE (evosearch_\w+)", text, re.MULTILINE))
    assert set(re.findall(r"\b(evosearch_\w+)\{", json.dumps(only("PrometheusRule", objects)))) <= served
    assert set(re.findall(r"`(evosearch_\w+)`", (ROOT / "docs/monitoring.md").read_text())) == served


def test_a_stalled_search_raises_its_alert_until_it_is_deleted(cluster, query, team):
    team.apply(search("greedy", script(cluster, gpus=99)))
    wait_until(lambda: query('ALERTS{alertstate="firing", search="greedy"}'), "the alert")
    firing = [(alert["alertname"], alert["namespace"], alert["search"]) for alert, _ in query("ALERTS")]
    assert firing == [("EvosearchSearchStalled", team.name, "greedy")]

    team.kubectl("delete", "evs", "greedy")
    wait_until(lambda: not query('{search="greedy"}'), "its series to go")
