"""A source that is kept must give what a new one would, and read only what is new."""

from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch.errors import UserError
from evosearch.local.folder import RunFolder
from evosearch.sources import open_source
from evosearch.sources.snapshot import as_the_runner_reads
from tests.unit.cli.commands import numbers
from tests.unit.dashboard.served import stored
from tests.unit.report.searches import snapshot

# All have finished, since one that runs in a folder without a runner is read as interrupted.
SEARCH = snapshot(lambda p: {"score": p["x"]}, 6, parameters=numbers(1, 1000), algorithm={"name": "Random"})
CHANGES = st.tuples(
    st.sampled_from(["append", "tear", "rewrite", "edit in place", "delete"]), st.integers(0, 5)
)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(CHANGES, max_size=3), max_size=5))
def test_it_agrees_with_a_whole_read_after_any_changes(tmp_path_factory, rounds):
    folder = stored(tmp_path_factory.mktemp("run"), SEARCH)
    source, serial, rest = open_source(folder=folder.path), 0, b""
    source.snapshot()
    for changes in rounds:
        for change, index in changes:
            with folder.journal.open("ab") as journal:
                journal.write(rest)
            serial, rest = serial + 1, b""
            if change == "rewrite":
                folder.rewrite(folder.individuals()[:index])
            elif change == "delete":
                folder.journal.unlink()
            elif change == "edit in place":
                folder.journal.write_bytes(b"".join(folder.journal.read_bytes().splitlines(True)[1:]))
            else:
                folder.append([SEARCH.individuals[index].with_status(message=str(serial))])
            if change == "tear":
                whole = folder.journal.read_bytes()
                folder.journal.write_bytes(whole[:-20])
                rest = whole[-20:]
        assert source.snapshot().individuals == as_the_runner_reads(SEARCH.spec, folder.individuals())


def test_an_update_parses_only_the_new_lines(tmp_path):
    folder, source = stored(tmp_path, SEARCH), open_source(folder=tmp_path)
    before = source.snapshot().individuals
    folder.append([SEARCH.individuals[-1].with_status(message=message) for message in ("old", "new")])
    source.edit(budget={"maxIndividuals": 99})
    with mock.patch.object(RunFolder, "record", autospec=True, side_effect=RunFolder.record) as record:
        after = source.snapshot().individuals
    assert [call.args[2] for call in record.mock_calls] == [8] and after[-1].status.message == "new"
    assert [old is new for old, new in zip(before, after, strict=True)] == [True] * 5 + [False]


def test_an_edit_of_the_space_reaches_those_that_were_read_before(tmp_path):
    folder, source = stored(tmp_path, SEARCH), open_source(folder=tmp_path)
    source.snapshot()
    search = folder.search()
    search.spec["parameters"].append({"name": "warmup", "type": "Integer", "min": 0, "max": 9, "was": 4})
    folder.save(search)
    assert {individual.spec.parameters["warmup"] for individual in source.snapshot().individuals} == {4}


def test_a_damaged_line_is_named_until_it_is_mended(tmp_path):
    folder, source = stored(tmp_path, SEARCH), open_source(folder=tmp_path)
    source.snapshot()
    whole = folder.journal.read_bytes()
    folder.journal.write_bytes(whole + b"oops\n")
    for _ in range(2):
        with pytest.raises(UserError, match="line 7 is damaged"):
            source.snapshot()
    folder.journal.write_bytes(whole)
    assert len(source.snapshot().individuals) == 6
