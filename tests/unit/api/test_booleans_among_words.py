"""YAML reads `no` as false, so `values: [no, fp16]` would give a trainer `--precision=false`."""

import pytest

from evosearch import Study
from evosearch.api.status import SearchStatus
from evosearch.search import checked_spec
from evosearch.search.validation import mistakes_in
from tests.builders import document
from tests.fakes.cluster import FakeCluster
from tests.unit.cli.commands import choice, evosearch, shell, spec_file


def validated(folder, values):
    file = spec_file(folder, parameters=choice("VALUES"))
    file.write_text(file.read_text().replace('["VALUES"]', values))
    return evosearch("validate", file)


@pytest.mark.parametrize(
    ("values", "read"),
    [
        ("[no, fp16, bf16]", "false"),
        ("[n, s, m]", "false"),
        ("[auto, On, Off]", "true"),
        ("[[x, y], [x, z]]", "true"),
    ],
)
def test_a_file_is_refused_with_the_cause_and_the_fix(tmp_path, values, read):
    outcome = validated(tmp_path, values)
    assert outcome.code and f"spec.parameters[0].values: has the boolean {read} among words" in outcome.err
    assert "put the word in quotes" in outcome.err


@pytest.mark.parametrize("values", ['["no", fp16]', "[true, false, null]", "[false, 0.5]"])
def test_quoted_words_and_booleans_without_words_pass(tmp_path, values):
    assert validated(tmp_path, values).code == 0


def test_the_operator_refuses_it_and_starts_once_the_word_is_quoted():
    with FakeCluster(parameters=choice(False, "fp16")) as cluster:
        assert cluster.progressing.reason == "InvalidSpec" and not cluster.jobs
        assert "put the word in quotes" in cluster.progressing.message
        cluster.edit(parallelism=2)
        assert not cluster.jobs
        cluster.edit(parameters=choice("no", "fp16"))
        assert cluster.jobs


def test_a_search_that_has_begun_goes_on():
    written = document(parameters=choice(False, "fp16"), trainer=shell("echo score=1", "$(x)"))
    (mistake,) = mistakes_in(checked_spec(written, SearchStatus(seed=1)))
    assert "among words" in mistake


def test_python_has_no_bare_words():
    spec = document(parameters=choice(False, "auto"), initial=[{"x": False}], trainer=None)
    with Study(spec, progress=False) as study:
        assert study.ask().parameters["x"] is False
