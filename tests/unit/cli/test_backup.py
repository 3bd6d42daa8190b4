"""Reading a backup. tests/e2e/test_backup.py puts one on a cluster."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch.errors import UserError
from evosearch.sources import backup
from tests.harness.programs import ROOT
from tests.unit.cli.commands import evosearch

SAMPLE = ROOT / "tests/e2e/version-1/backup.json"


def searches_in(file):
    with file.open("rb") as stream:
        return backup.searches_in(stream, str(file))


def sample():
    return json.loads(SAMPLE.read_text())["items"]


def saved(folder, items, encoding="utf-8"):
    (folder / "backup.json").write_text(json.dumps({"items": items}), encoding)
    return folder / "backup.json"


def test_version_1_opens():
    (search,) = searches_in(SAMPLE)
    assert (search.metadata.name, search.metadata.labels, search.status.seed) == (
        "tune",
        {"team": "speech"},
        3,
    )
    assert [each.status.score for each in search.individuals] == [-1, None, -0.5, 1, 1 / 6, 0.5]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_what_powershell_redirected_reads_the_same(tmp_path, encoding):
    assert searches_in(saved(tmp_path, sample(), encoding)) == searches_in(SAMPLE)


def test_the_clock_stops_at_the_last_sign_of_life(tmp_path):
    search, first, *_ = sample()
    search["status"] = {"activeSeconds": 5, "activeSince": "2100-01-01T00:00:00Z"}
    first["status"] = {"phase": "Running", "attempts": 1, "attemptStartTime": "2100-01-01T00:01:00Z"}
    (found,) = searches_in(saved(tmp_path, [search, first]))
    (status,) = (each.status for each in found.individuals)
    assert (found.status.active_seconds, found.status.active_since) == (65, None)
    assert (status.phase, status.retries, status.training_seconds) == ("Pending", 1, 0)


def test_what_was_training_is_trained_again_whatever_max_retries_says(tmp_path):
    search, first, *_ = sample()
    search["spec"]["trainer"]["maxRetries"] = 0
    first["status"] = {"phase": "Running", "attempts": 1, "attemptStartTime": "2100-01-01T00:01:00Z"}
    (found,) = searches_in(saved(tmp_path, [search, first]))
    assert [(each.status.phase, each.attempt) for each in found.individuals] == [("Pending", 2)]


def test_the_recorded_defaults_are_kept(tmp_path):
    search, *individuals = sample()
    search["spec"]["earlyStopping"], search["status"]["stoppingPolicy"] = {}, "Adaptive"
    search["status"]["mutation"] = "Structural"
    (found,) = searches_in(saved(tmp_path, [search, *individuals]))
    assert (found.status.stopping_policy, found.status.mutation) == ("Adaptive", "Structural")


def test_a_search_that_the_operator_refused_does_not_spoil_the_backup(tmp_path):
    refused = sample()[0] | {"status": {}}
    refused["metadata"] |= {"name": "refused", "uid": "0"}
    refused["spec"]["parameters"] *= 2
    first, second = searches_in(saved(tmp_path, [refused, *sample()]))
    assert (first.spec, first.individuals) == (refused["spec"], [])
    assert [second] == searches_in(SAMPLE)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is not JSON"),
        ("apiVersion: v1\nitems: []\n", "is not JSON"),
        (SAMPLE.read_text()[:5000], "is cut short"),
        (json.dumps({"items": sample()[1:]}), "holds no search"),
        (json.dumps(sample()[0]), "holds tune without its individuals"),
        (SAMPLE.read_text().replace("v1alpha1", "v2"), r"items\[0\]: is evosearch.dev/v2"),
        (SAMPLE.read_text().replace('"index": 2', '"index": "two"'), r"items\[3\]\.spec\.index"),
        (SAMPLE.read_text().replace('"uid"', '"id"'), r"items\[0\]\.metadata\.uid"),
    ],
    ids=lambda value: value[:24],
)
def test_what_is_no_backup_is_refused_before_a_cluster_is_asked(tmp_path, monkeypatch, text, cause):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    (tmp_path / "backup.json").write_text(text)
    outcome = evosearch("restore", tmp_path / "backup.json")
    assert outcome.code == 2
    assert re.fullmatch(f"error: .*backup.json: .*{cause}.*\n", outcome.err)


def test_a_misspelt_name_gets_a_suggestion(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    assert "no search named tuen; did you mean tune?" in evosearch("restore", SAMPLE, "--name=tuen").err


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.data(), st.sampled_from([None, True, -1, 1e300, "", "text", [], [1], {}]))
def test_any_damaged_field_is_passed_over_or_named(tmp_path_factory, data, rubbish):
    items = sample()
    position = data.draw(st.sampled_from([0, 1]))
    part = items[position][data.draw(st.sampled_from(["metadata", "spec", "status"]))]
    part[data.draw(st.sampled_from(sorted(part)))] = rubbish
    try:
        (search,) = searches_in(saved(tmp_path_factory.getbasetemp(), items))
    except UserError as error:
        assert f"items[{position}]." in str(error) or "without its individuals" in str(error)
    else:
        assert len(search.individuals) >= len(items) - 2
