"""promtool runs the chart's rules on made-up series, with one sample a minute."""

import json

import pytest

from tests.harness.chart import monitoring, only, render
from tests.harness.programs import program, run

JOB = 'job="evosearch-system/evosearch"'
SEARCH = f'{JOB}, namespace="ml", search="tune"'


def leader(instance):
    return f'evosearch_leader{{{JOB}, instance="{instance}"}}'


def phase(name):
    return f'evosearch_search_phase{{{SEARCH}, phase="{name}"}}'


def progressing(reason):
    return f'evosearch_search_progressing{{{SEARCH}, reason="{reason}"}}'


def ended(outcome, reason="", instance="a"):
    labels = f'outcome="{outcome}", reason="{reason}", instance="{instance}"'
    return f"evosearch_individuals_total{{{SEARCH}, {labels}}}"


LAST_PROGRESS = f"evosearch_last_progress_timestamp_seconds{{{SEARCH}}}"
HELD, TRAINING = f"evosearch_gpus_held{{{SEARCH}}}", f"evosearch_gpus_training{{{SEARCH}}}"

# For each alert, cases of: the series, and whether it fires at certain minutes.
CASES = {
    "EvosearchOperatorDown": {
        "one replica leads": ({leader("a"): "0x30", leader("b"): "1x30"}, {20: False}),
        "all stand by": ({leader("a"): "1x9 0x20", leader("b"): "0x30"}, {14: False, 16: True}),
        "none is scraped": ({leader("a"): "1x9 stale"}, {14: False, 16: True}),
        "a takeover": ({leader("a"): "1x9 stale", leader("b"): "0x11 1x20"}, {11: False, 16: False}),
    },
    "EvosearchSearchStalled": {
        "waits for one reason and then another": (
            {
                phase("Running"): "1x60",
                progressing("Queued"): "0x19 stale",
                progressing("Unschedulable"): "_x20 0x40",
            },
            {29: False, 31: True},
        ),
        "trains": ({phase("Running"): "1x60", progressing("Training"): "1x60"}, {50: False}),
        "is suspended": (
            {phase("Running"): "0x60", phase("Suspended"): "1x60", progressing("Suspended"): "0x60"},
            {50: False},
        ),
    },
    "EvosearchSearchSilent": {
        "hangs": ({progressing("Training"): "1x200", LAST_PROGRESS: "0x200"}, {119: False, 130: True}),
        "moves on": ({progressing("Training"): "1x200", LAST_PROGRESS: "0+60x200"}, {130: False}),
        "has ended": ({progressing("BudgetSpent"): "0x200", LAST_PROGRESS: "0x200"}, {130: False}),
    },
    "EvosearchGpusIdle": {
        "its pod never starts": ({HELD: "1x60", TRAINING: "0x60"}, {29: False, 31: True}),
        "one of two pods hangs": ({HELD: "8x60", TRAINING: "4x60"}, {31: True}),
        "some pod is always starting": ({HELD: "20x60", TRAINING: "18x60"}, {50: False}),
        "pulls a large image": ({HELD: "4x60", TRAINING: "0x19 4x40"}, {19: False, 50: False}),
        "holds none": ({HELD: "0x60", TRAINING: "0x60"}, {50: False}),
    },
    "EvosearchHighFailureRate": {
        "fails at once": ({ended("Failed", "TrainerFailed"): "21x90"}, {10: True, 70: False}),
        "fails for several reasons after a long good run": (
            {
                ended("Succeeded"): "1000x200",
                ended("Failed", "OutOfMemory"): "_x130 2x70",
                ended("Failed", "TimedOut"): "_x140 1x60",
            },
            {139: False, 150: True},
        ),
        "fails now and then": (
            {ended("Succeeded"): "0+9x90", ended("Failed", "NoScore"): "0+1x90"},
            {80: False},
        ),
        "a new leader counts old failures again": (
            {ended("Failed", "NoScore"): "9x99 stale", ended("Failed", "NoScore", "b"): "_x103 9x100"},
            {110: False, 167: False},
        ),
    },
}


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    path = tmp_path_factory.mktemp("alerts") / "rules.json"
    path.write_text(json.dumps(only("PrometheusRule", render(monitoring(silentHours=2)))["spec"]))
    return path


def test_the_rules_are_valid_and_each_alert_has_cases(rules):
    run(program("promtool"), "check", "rules", "--lint-fatal", rules)
    (group,) = json.loads(rules.read_text())["groups"]
    assert {rule["alert"] for rule in group["rules"] if "alert" in rule} == CASES.keys()


@pytest.mark.parametrize(("alert", "case"), [(alert, case) for alert in CASES for case in CASES[alert]])
def test_an_alert_fires_when_it_should(rules, tmp_path, alert, case):
    series, fires_at = CASES[alert][case]
    about = JOB if alert == "EvosearchOperatorDown" else SEARCH
    checks = [
        {
            "expr": f'sum by (job, namespace, search) (ALERTS{{alertname="{alert}", alertstate="firing"}})',
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": f"{{{about}}}", "value": 1}] * fires,
        }
        for minute, fires in fires_at.items()
    ]
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": [str(rules)], "tests": [test]}))
    assert "SUCCESS" in run(program("promtool"), "test", "rules", tmp_path / "test.json")
