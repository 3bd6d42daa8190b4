"""What the pages say of a search's state, in headless Chromium, beside the report and `status`."""

import contextlib
import os
import re
import shutil
import signal
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from playwright.sync_api import expect

from evosearch.local.folder import RunFolder
from evosearch.report.page import page as report
from evosearch.search.status import with_state
from evosearch.sources import open_source
from tests.harness.browser import column
from tests.harness.cluster import wait_until
from tests.unit.cli.commands import evosearch, numbers, run, shell, spec_file, start
from tests.unit.dashboard.agreement import agreed
from tests.unit.dashboard.served import ready, stored
from tests.unit.report.searches import snapshot, under_way

LEFT_BY_0_2_0 = Path(__file__).parents[1] / "local/left-by-0.2.0"
BARS = """() => document.getElementById("timeline").data.filter(trace => trace.type == "bar")
    .flatMap(trace => trace.x.map((length, place) => [trace.name, trace.base[place], length]))"""


@pytest.fixture
def facts(page, tmp_path):
    return lambda label: agreed(page, label, tmp_path, "--dir", tmp_path / "run")


@contextlib.contextmanager
def two_in_training(tmp_path):
    """A run on a machine without a GPU, whose trainers end when the file `go` appears."""
    trainer = shell(f"until [ -e {tmp_path}/go ]; do sleep 0.1; done; echo score=$1", "$(x)", gpus=1)
    file = spec_file(tmp_path, individuals=2, parallelism=2, trainer=trainer)
    no_gpu = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    with start("run", file, "--dir", tmp_path / "run", env=no_gpu, process_group=0) as process:
        try:
            folder = RunFolder(tmp_path / "run")
            wait_until(lambda: folder.holds_a_search() and folder.search().status.counts.running == 2)
            both_began = folder.search().saved_at
            wait_until(lambda: folder.search().saved_at > both_began)
            yield process
        finally:
            process.kill()


def test_a_killed_run_is_interrupted_and_each_attempt_is_drawn_where_it_ran(
    page, served, facts, tmp_path, monkeypatch
):
    with two_in_training(tmp_path):
        pass
    page.goto(served.link("/searches/run"))
    shown, told = facts("Interrupted")
    assert shown["counts"] == "2 pending" and "slots busy" in shown and told["training"] == []
    expect(page.locator("#why code").last).to_have_text(f"evosearch run --dir {tmp_path}/run")
    expect(page.locator("#active .phase")).to_have_text(["Pending"] * 2)
    before = ready(page).evaluate(BARS)
    assert [name for name, *_ in before] == ["interrupted"] * 2
    assert "GPU" not in page.inner_text("#view") + served.view("/?compare=run")["html"]

    (tmp_path / "go").touch()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert evosearch("run", "--dir", tmp_path / "run").code == 0
    _, told = facts("Succeeded")
    page.wait_for_function(f"() => ({BARS})().filter(([name]) => name == 'succeeded').length == 2")
    bars, search = page.evaluate(BARS), open_source(folder=tmp_path / "run").snapshot()
    first, second = search.status.periods
    assert [bar for bar in bars if bar[0] == "interrupted"] == before
    assert all(start >= second.seconds_before for name, start, _ in bars if name == "succeeded")
    assert sum(length for *_, length in bars) == pytest.approx(
        sum(individual.status.training_seconds for individual in search.individuals), abs=0.01
    )
    outage, whole = second.since - first.until, second.until - first.since
    assert told["elapsedSeconds"] == pytest.approx((whole - outage).total_seconds())
    assert outage > timedelta(0)
    assert page.evaluate("timeline.layout.xaxis.range[1]") == pytest.approx(told["elapsedSeconds"])
    assert page.evaluate("timeline.layout.shapes[0].x0") == pytest.approx(second.seconds_before, abs=1e-3)
    expect(page.locator("#timeline-card > p")).to_contain_text(re.compile("^2 slots.*are left out"))


def test_a_paused_run_is_silent_and_its_clocks_stand(page, served, facts, tmp_path, monkeypatch):
    monkeypatch.setattr("evosearch.sources.folder.search._SILENCE", timedelta(seconds=1.5))
    with two_in_training(tmp_path) as process:
        process.send_signal(signal.SIGTSTP)
        os.waitpid(process.pid, os.WUNTRACED)
        page.goto(served.link("/searches/run"))
        _, told = facts("Silent")
        last = RunFolder(tmp_path / "run").search()
        since = f"silent since {last.saved_at.astimezone():%Y-%m-%d %H:%M:%S}"
        assert since in page.inner_text("#why") and since in told["message"]
        assert told["elapsedSeconds"] == last.status.running_time(last.saved_at)
        (tmp_path / "go").touch()
        process.send_signal(signal.SIGCONT)
        expect(page.locator("h1 .phase")).to_have_text("Succeeded")


def test_a_raised_budget_waits_for_a_run(page, served, facts, tmp_path):
    run(tmp_path, individuals=2)
    page.goto(served.link("/searches/run"))
    assert facts("Succeeded")[0]["share"] == "100%"
    page.get_by_role("button", name="Change budget").click()
    page.fill("[data-field=maxIndividuals]", "5")
    page.keyboard.press("Enter")
    assert facts("Waiting")[0]["share"] == "40%"
    expect(page.locator("#why")).to_contain_text("maxIndividuals is now 5, and the search waits for a run")
    for limit in ("2", "1"):
        served.act("run", "budget", maxIndividuals=limit)
        assert open_source(folder=tmp_path / "run").overview().state.label == "Succeeded"
    served.act("run", "try", x="7")
    shown, told = facts("Waiting")
    assert (shown["share"], told["reason"]) == ("99%", "Reopened")


def test_nothing_is_done_before_anything_has_trained_and_the_time_goes_on_in_the_finals(
    page, served, tmp_path
):
    script = f"until [ -e {tmp_path}/${{STAGE:-search}} ]; do sleep 0.1; done; echo score=$1"
    finals = {"best": 1, "repeats": 2, "env": [{"name": "STAGE", "value": "finals"}]}
    fields = {"algorithm": {"name": "Random", "populationSize": 2}, "budget": {"maxGenerations": 6}}
    file = spec_file(
        tmp_path,
        trainer=shell(script, "$(x)"),
        parameters=numbers(1, 999),
        finals=finals,
        parallelism=1,
        **fields,
    )
    share, time = page.locator("#progress b"), page.locator("#figures div:has(dt:text-is('time')) dd")
    with start("run", file, "--dir", tmp_path / "run") as process:
        try:
            page.goto(served.link("/searches/run"))
            expect(page.locator("#progress")).to_contain_text("1 running")
            expect(share).to_have_text("0%")
            (tmp_path / "search").touch()
            expect(page.locator("#title")).to_contain_text("The finals are training.")
            expect(share).to_have_text("86%")  # 12 of 14
            expect(time).not_to_have_text(time.inner_text())
        finally:
            process.terminate()
            process.communicate()


def test_an_exhausted_space_that_is_widened_waits_for_a_run(tmp_path):
    run(tmp_path, parameters=numbers(1, 2))
    assert evosearch("edit", "--dir", tmp_path / "run", "--set", "parameters[x].max=9").code == 0
    told = evosearch("status", "--dir", tmp_path / "run", "-o", "json").json
    assert (told["label"], told["reason"], told["progress"]) == ("Waiting", "Reopened", 0.5)


def test_failures_are_at_the_top_with_a_row_for_each_cause(page, served, facts, tmp_path):
    script = """case $1 in 1|2) echo "FileNotFoundError: [Errno 2] No such file or directory: 'data.csv'";;
        3|4) echo "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate $1.00 GiB.";;
        5) echo "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 512.00 MiB.";;
        *) until [ -e GO ]; do sleep 0.1; done;; esac; exit 1""".replace("GO", f"{tmp_path}/go")
    fields = {"initial": [{"x": x} for x in range(1, 7)], "budget": {"maxIndividuals": 8, "maxFailures": 5}}
    file = spec_file(tmp_path, trainer=shell(script, "$(x)"), **fields)
    with start("run", file, "--dir", tmp_path / "run") as process:
        try:
            page.goto(served.link("/searches/run"))
            expect(page.locator("#why.bad")).to_contain_text("All 5 individuals that have ended have failed.")
            expect(page.locator("h1 .phase")).to_have_text("Failing")
            rows = [re.compile(r"3\s+t-0004.*out of memory"), re.compile(r"2\s+t-0001.*data\.csv")]
            expect(page.locator("main > :first-child summary")).to_have_text(rows)
            assert "Failing" in evosearch("status", "--dir", tmp_path / "run").out
        finally:
            (tmp_path / "go").touch()
            process.communicate()
    shown, told = facts("Failed")
    assert (shown["share"], told["reason"]) == ("75%", "TooManyFailures")
    assert [cause["count"] for cause in told["failures"]] == [3, 2, 1]


@pytest.mark.parametrize(("successes", "is_failing"), [({0, 5, 9}, True), ({0, 3, 6, 9}, False)])
def test_a_few_successes_do_not_hide_the_failures_and_nor_does_an_interruption(
    tmp_path, successes, is_failing
):
    outcomes = iter({"score": place} if place in successes else "crash" for place in range(10))
    search = snapshot(lambda p: next(outcomes), 10, parallelism=1)
    search = replace(search, status=with_state(search.status, search.time, None, None))
    assert search.state.message.startswith("Of the last 10 individuals, 7 have failed.") == is_failing
    html = report(open_source(folder=stored(tmp_path, search).path).snapshot())
    assert (
        "Interrupted" in html and (html.index('id="failures"') < html.index('id="score-card"')) == is_failing
    )


def test_several_goals_are_shown_with_the_same_front_everywhere(page, served, facts, tmp_path):
    trainer = shell("echo score=$1 latency=$(($1 % 30)) size=1", "$(x)")
    goals = {"secondaryObjectives": [{"metric": "latency", "direction": "Minimize"}]}
    fields = {"parameters": numbers(1, 99), "initial": [{"x": x} for x in (50, 40, 20, 5)]}
    run(tmp_path, trainer=trainer, algorithm={"name": "GP-UCB"}, **goals | fields)
    page.goto(served.link("/searches/run/individuals"))
    shown, told = facts("Succeeded")
    expect(page.locator("#extent")).to_have_text("1 to 4 of 4")
    marked = page.locator("#individuals tr", has_text="on the Pareto front").locator("a").all_text_contents()
    assert marked == [each["individual"] for each in told["paretoFront"]] == ["t-0000", "t-0001", "t-0003"]
    assert (shown["its latency"], told["frontSize"]) == ("20", 3)


def test_each_individual_is_told_how_it_stands(page, served, facts, tmp_path):
    # The search prefers a high x, and the finals a low one.
    trainer = shell("echo score=$(($1 * ${SIGN:-1} + ${EVOSEARCH_SEED} % 2 * ${SPREAD:-0})) size=$1", "$(x)")
    final = [{"name": "SIGN", "value": "-1"}, {"name": "SPREAD", "value": "1"}]
    earlier = [{"parameters": {"x": x}, "metrics": {"score": -x, "size": 1}} for x in (1, 500)]
    outcome = run(
        tmp_path,
        trainer=trainer,
        parameters=numbers(1, 99),
        initial=[{"x": x} for x in (30, 20, 60)],
        requests=[{"id": "hunch", "try": {"x": 10}}],
        constraints=[{"metric": "size", "max": 50}],
        finals={"best": 2, "repeats": 2, "env": final},
        warmStart={"individuals": earlier},
    )
    assert outcome.code == 0, outcome.err
    page.goto(served.link("/searches/run/individuals"))
    shown, told = facts("Succeeded")
    expect(page.locator("#extent")).to_have_text("1 to 10 of 10")
    assert column(page, "x")[:3] == ["20", "30", "10"] and column(page, "rank")[:4] == ["1", "2", "3", ""]
    assert [entry["parameters"]["x"] for entry in told["top"]] == [20, 30, 10]
    notes = dict(zip(column(page, "individual"), column(page, "note"), strict=True))
    assert re.fullmatch(r"winner of the finals: -19.5 ± 0.71  \((-19, -20|-20, -19)\)", notes["t-0002"])
    assert notes["t-0001"].startswith("finalist: -29.5") and shown["best score in the finals"] == "-19.5"
    assert notes["t-0000"] == "requested"
    assert shown["counts"] == "4 succeeded · 4 finals · 2 from warm start"
    assert (
        notes["t-w002"] == "from warm start, so it cannot win; its parameters lie outside this search's space"
    )
    page.set_viewport_size({"width": 360, "height": 700})
    page.locator("#row-t-0002").scroll_into_view_if_needed()
    expect(page.locator("#row-t-0002 td").nth(2)).to_have_text("20")
    expect(page.locator("#row-t-0002 td").nth(2)).to_be_in_viewport(ratio=1)
    is_cut_off = "cells => cells.some(cell => cell.scrollWidth > cell.clientWidth)"
    assert not page.locator("#individuals td").evaluate_all(is_cut_off)
    assert notes["t-0003"] == "breaks a constraint: size 60 is above its max of 50"
    for name, remarks, figures in [
        (
            "t-0002",
            "Winner of the finals: -19.5",
            r"finals\s*-19.5\s*score in the search\s*20\s*rank\s*1 of 3",
        ),
        ("t-0003", "size 60 is above its max of 50", r"rank\s*none"),
        ("t-w001", r"^\s*From warm start, so it cannot win.\s*$", r"rank\s*none"),
        ("t-w002", "lie outside", r"score in the earlier search\s*-500\s*rank\s*none\s*$"),
    ]:
        page.goto(served.link(f"/searches/run/individuals/{name}"))
        expect(page.locator("#remarks")).to_contain_text(re.compile(remarks))
        expect(page.locator("#figures")).to_contain_text(re.compile(figures))


@pytest.mark.parametrize(("name", "label"), [("finals", "Interrupted"), ("warm-target", "Succeeded")])
def test_a_folder_of_an_earlier_release_is_told_alike(page, served, facts, tmp_path, name, label):
    shutil.copytree(LEFT_BY_0_2_0 / name, tmp_path / "run")
    page.goto(served.link("/searches/run"))
    assert "running" not in facts(label)[0]["counts"]


def test_a_lost_source_is_shown_with_its_age_and_a_lost_server_leaves_the_page(page, served, tmp_path):
    folder = stored(tmp_path / "tune", replace(under_way(individuals=1), individuals=[]))
    page.goto(served.link("/searches/tune"))
    ready(page)
    folder.path.rename(tmp_path / ".away")
    expect(page.locator("#trouble")).to_contain_text("has no search.json")
    page.reload()
    expect(page.locator("#trouble")).to_contain_text(re.compile("What you see is from .*minutes? ago"))
    assert served.view("/searches/tune")["age"] > 0

    page.route("**/api/**", lambda route: route.abort())
    try:
        page.get_by_role("link", name="Analysis").click()
        expect(page.locator("#trouble")).to_contain_text(re.compile("cannot be reached.*ago", re.DOTALL))
        expect(page.locator("#tabs [aria-current]")).to_have_text("Progress")
    finally:
        page.unroute("**/api/**")
    expect(page.locator("#tabs [aria-current]")).to_have_text("Analysis")


def test_a_folder_that_hangs_is_the_only_one_lost(page, served, tmp_path, monkeypatch):
    monkeypatch.setattr("evosearch.sources.folder.catalog._PATIENCE_SECONDS", 0.3)
    for name in ("sound", "hung", "another"):
        stored(tmp_path / name, under_way(individuals=1))
    # Like a file on a lost mount, a pipe keeps its reader waiting.
    file = tmp_path / "hung/search.json"
    file.unlink()
    os.mkfifo(file)
    try:
        page.goto(served.link())
        expect(page.locator("#search-hung")).to_contain_text("hung: does not answer")
        expect(page.locator("#search-another")).to_contain_text("Interrupted")
        expect(page.locator("#search-sound")).to_contain_text("Interrupted")
        page.get_by_role("link", name="sound").click()
        expect(page.locator("#progress")).to_contain_text("1 pending")
        expect(page.locator("#trouble")).to_be_hidden()
    finally:
        pipe = os.open(file, os.O_RDWR)
        shutil.copy(tmp_path / "sound/search.json", file.with_suffix(".new")).replace(file)
        os.close(pipe)
    page.go_back()
    expect(page.locator("#search-hung")).to_contain_text("Interrupted")
