"""The stored log of a local trainer."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch.local import output
from tests.unit.cli.commands import evosearch, results, shell
from tests.unit.local.test_resume import interrupt, signalling


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.sampled_from([0, 5, 2**16, 2**17, 2**17 + 1, 300_000]), max_size=4), st.integers(999, 2**16)
)
def test_only_the_middle_of_a_very_long_line_is_left_out(lengths, size):
    lines = [(b"0123456789" * 30_000)[:length] for length in lengths]
    whole, shortening = b"\n".join(lines), output.ShortLines()
    pieces = [shortening.shortened(whole[start : start + size]) for start in range(0, len(whole), size)]
    kept = re.sub(rb" \[.*?\] ", b"...", b"".join(pieces) + shortening.held_back())
    assert kept == b"\n".join(x if len(x) <= 2**17 else x[: 2**16] + b"..." + x[-(2**16) :] for x in lines)


def test_an_endless_line_costs_neither_space_nor_the_score(tmp_path):
    trainer = shell("echo size=3; head -c 100000000 /dev/zero; printf ' score=7'")
    [entry] = results(tmp_path, individuals=1, trainer=trainer)
    assert entry["metrics"] == {"size": 3, "score": 7}
    assert (tmp_path / "run/logs/t-0000.log").stat().st_size < 200_000


@pytest.mark.parametrize("line_break", [r"\r", r"\n"])
def test_a_full_log_keeps_its_ends_and_a_score_in_its_middle_counts(tmp_path, monkeypatch, line_break):
    monkeypatch.setattr(output, "MOST_LOG_BYTES", 40_000)
    flood = f"yes working-hard | head -n 20000 | tr '\\n' '{line_break}'"
    [entry] = results(
        tmp_path, individuals=1, trainer=shell(f"echo first; {flood}; echo score=7; {flood}; echo last")
    )
    log = evosearch("logs", "--dir", tmp_path / "run").out
    assert entry["score"] == 7 and len(log) <= 40_000
    assert log.startswith("first\n") and "left out" in log and log.endswith("last\n")


@pytest.mark.parametrize("name", ["KILL", "INT"])
def test_the_logs_of_both_attempts_are_kept(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    search = {"individuals": 1, "trainer": shell(signalling("t-0000", name) + "echo score=2")}
    interrupt(tmp_path, **search)
    results(tmp_path, **search)
    assert evosearch("logs", "--dir", "run").out == "score=999999999\n\n--- attempt 2 ---\nscore=2\n"
