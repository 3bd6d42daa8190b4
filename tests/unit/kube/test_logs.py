"""What has been read from a trainer's log is never forgotten, and never counted twice."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evosearch.kube.client import INDIVIDUALS
from evosearch.kube.workload.logs import LogPosition
from tests.builders import START
from tests.fakes.cluster import FakeCluster
from tests.fakes.pod_log import FakeLog
from tests.fakes.virtual_time import shared_loop

BEST = {"metric": "score", "aggregate": "Best"}
BARS = "\r 50%|#####     |" * 20_000 + "\n"
ONE = {"maxIndividuals": 1}


def reconnect(cluster, pod):
    pod.log.cut_streams()
    cluster.wait(2)


def restart(cluster, _):
    cluster.restart_operator()


either_break = pytest.mark.parametrize("break_off", [reconnect, restart])


def result(cluster):
    return cluster.individuals[0].status


@either_break
@pytest.mark.parametrize(("objective", "ending"), [(BEST, "score=0.4\n"), ({"metric": "score"}, "")])
def test_a_score_outlives_the_rotation_of_its_log(break_off, objective, ending):
    with FakeCluster(objective=objective, budget=ONE) as cluster:
        pod = cluster.pod().run().print("score=0.9\n").print(BARS)
        pod.log.rotate()
        pod.print(BARS)
        break_off(cluster, pod)
        pod.print(ending).exit()
        assert (result(cluster).score, result(cluster).warnings) == (0.9, ())


def test_a_last_score_that_is_no_best_is_stored_before_a_flood_can_take_it():
    with FakeCluster(budget=ONE) as cluster:
        cluster.pod().run().print("score=0.9\n").print("score=0.4\n").print(BARS)
        assert result(cluster).progress.metrics == {"score": 0.4}


@either_break
def test_no_line_is_counted_twice(break_off):
    with FakeCluster(budget=ONE) as cluster:
        pod = cluster.pod().run()
        for score in (3, 3, 1, 5, 5, 2):
            pod.print(f"score={score}\nsco").print("ring goes on\r")
            break_off(cluster, pod)
        pod.print("score=4").exit()
        assert list(result(cluster).curve.points()) == list(enumerate([3, 3, 1, 5, 5, 2, 4], 1))


LAST, WINDOW = {"metric": "score"}, {"metric": "score", "aggregate": "Mean", "window": 2}


def record(number, score):
    return f'{{"evosearch": {number}, "score": {score}}}\n'


@pytest.mark.parametrize(
    ("objective", "read", "lost", "after", "score"),
    [
        (BEST, "score=0.5\n", "score=0.99\n", "score=0.4\n", None),
        (BEST, "", "score=0.99\n", "score=0.4\n", None),
        (BEST, "", "epoch 1 score=0.99\n", "epoch 2 score=0.4\nepoch 3 score=0.3\n", None),
        (BEST, "", "loading\n", "epoch 1 score=0.4\nepoch 2 score=0.3\n", 0.4),
        (BEST, "", record(1, 0.99), record(2, 0.4), None),
        (BEST, "", "loading\n", record(1, 0.4), 0.4),
        (BEST, record(1, 0.5), record(2, 0.99), record(3, 0.4) + record(4, 0.3), None),
        (LAST, record(1, 0.5), record(2, 0.99), record(3, 0.4) + record(4, 0.3), 0.3),
        (LAST, record(1, 0.5), record(2, 0.99), "done\n", None),
        (BEST, record(1, 0.5), "noise\n", record(2, 0.4), 0.5),
        (LAST, "score=0.5\n", "score=0.9\n", "", None),
        (LAST, "", "score=0.9\n", "", None),
        (LAST, "", "val score=0.6\n", "train score=0.99\n", None),
        (LAST, "train score=0.5\n", "val score=0.6\n", "train score=0.99\n", None),
        (LAST, "val score=0.5\n", "val score=0.6\n", "train score=0.99\n", None),
        (LAST, "val score=0.5\n", "val score=0.6\n", "val score=0.7\n", 0.7),
        (LAST, "", "score=0.9\n", "score=0.4\n", 0.4),
        (WINDOW, "val score=1\n", "val score=2\n", "val score=3\n", None),
        (WINDOW, "val score=1\n", "val score=2\n", "val score=3\nval score=5\n", 4),
    ],
)
def test_a_score_that_a_rotation_could_have_changed_is_trained_again(objective, read, lost, after, score):
    with FakeCluster(objective=objective, budget=ONE) as cluster:
        pod = cluster.pod().run().print(read)
        cluster.kill_operator()
        pod.print(lost).log.rotate()
        cluster.wait(20)
        pod.print(after).exit()
        cluster.start_operator()
        assert (result(cluster).score, result(cluster).reason) == (score, None if score else "Interrupted")


def test_a_half_trained_score_is_not_taken_from_a_log_whose_end_cannot_be_read():
    with FakeCluster(budget=ONE) as cluster:
        pod = cluster.pod().run().print("score=0.1\n")
        pod.log.is_reachable = False
        pod.print("score=0.9\n").exit()
        cluster.wait(130)
        assert (result(cluster).phase, result(cluster).reason) == ("Pending", "Interrupted")


def test_a_log_that_can_be_read_again_gives_its_score():
    with FakeCluster(budget=ONE) as cluster:
        pod = cluster.pod().run()
        pod.log.is_reachable = False
        pod.print("score=0.9\n").exit()
        cluster.wait(60)
        pod.log.is_reachable = True
        cluster.wait(2)
        assert (result(cluster).score, result(cluster).attempts) == (0.9, 1)


def test_last_lines_from_before_a_restart_are_kept():
    with FakeCluster(budget=ONE) as cluster:
        pod = cluster.pod().run().print("the disk is full\nscore=1\n")
        cluster.restart_operator()
        pod.print("giving up\n").exit(3)
        assert result(cluster).log_tail == "the disk is full\nscore=1\ngiving up"


@pytest.mark.parametrize("nonsense", [{"reader": "[1"}, {"timestamp": "yesterday"}])
def test_a_bookmark_that_a_trainer_overwrote_is_passed_over(nonsense):
    with FakeCluster(budget=ONE) as cluster:
        pod = cluster.pod().run().print("score=1\n")
        cluster.kill_operator()
        [stored] = cluster.api.objects[INDIVIDUALS].values()
        stored["status"]["progress"]["bookmark"] |= nonsense
        cluster.start_operator()
        pod.print("score=2\n").exit()
        assert list(result(cluster).curve.scores) == [1, 2]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.data(), st.lists(st.tuples(st.integers(0, 3), st.text("a \r", max_size=5)), min_size=1, max_size=8))
def test_any_chunks_and_cuts_give_each_byte_once(data, lines):
    """Stamps may tie, and may even fall."""
    stamped = "".join(f"2030-01-01T00:00:00.{time:09d}Z {text}\n" for time, text in lines).encode()
    position, read = LogPosition(), b""
    for end in [*sorted(data.draw(st.lists(st.integers(0, len(stamped)), max_size=3))), len(stamped)]:
        position = LogPosition(position.timestamp, position.offset)
        size = data.draw(st.integers(1, 80))
        read += b"".join(
            position.new_in(stamped[:end][start : start + size]) for start in range(0, end, size)
        )
        assert not position.has_gap
    assert read.decode() == "".join(f"{text}\n" for _, text in lines)


def test_the_fake_log_holds_each_stream_back_until_a_line_ends():
    async def read(log):
        return b"".join([chunk async for chunk in log.stream()])

    log = FakeLog(lambda: START)
    log.write("\rframe" * 3000, "stderr")
    log.write("score=1\n")
    log.end()
    frames = b"\rframe" * 3000
    assert shared_loop().run_until_complete(read(log)) == frames[:16384] + b"score=1\n" + frames[16384:]
