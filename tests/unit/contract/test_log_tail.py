import random
import subprocess
import sys
import textwrap

import pytest

from evosearch.api.individual import Individual, IndividualSpec, IndividualStatus
from evosearch.contract.log_tail import LINE_TO_REDRAW, LogTail, shown_lines

FAILED = "E0101 06:57:41 torch/distributed/elastic/api.py:1002] failed (exitcode: {}) local_rank: 0 (pid: 13)"
TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 8, in <module>\n    main()\n'
OWN_ERROR = f"{TRACEBACK}ValueError: a broken shard"
CHILD_FAILED = "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:"
SUMMARY = f"{TRACEBACK}{CHILD_FAILED} \n" + "====\n" * 30


@pytest.mark.parametrize(
    ("log", "shown"),
    [
        (f"{OWN_ERROR}\n", OWN_ERROR),
        (f"{OWN_ERROR}\n{FAILED.format(1)}\n{SUMMARY}", OWN_ERROR),
        (f"epoch 3\n{FAILED.format(-9)}\n{SUMMARY}", f"epoch 3\n{FAILED.format(-9)}"),
    ],
    ids=["no torchrun", "an exception", "a signal"],
)
def test_the_summary_of_torchrun_does_not_hide_the_error(log, shown):
    tail = LogTail()
    tail.feed(log.encode())
    assert tail.text() == shown


def crash(log):
    tail = LogTail()
    tail.feed(log.encode())
    spec = IndividualSpec(index=0, generation=1, gene=(), parameters={})
    status = IndividualStatus(message="It exited.", log_tail=tail.text())
    assert len(status.log_tail) <= 2000
    return Individual(metadata={"name": "t", "creationTimestamp": 0}, spec=spec, status=status)


PRELUDE = """
import asyncio, atexit, multiprocessing.pool, threading, traceback
def tensor(rows=30):
    return "tensor([" + ",\\n".join(["        [-0.1234, nan, 0.5678]"] * rows) + "])"
def fail(*_):
    raise ValueError("a broken shard")
"""
SCRIPTS = {
    "a tensor in the message": "raise ValueError('a broken shard\\n' + tensor())",
    "a long tensor afterwards": "atexit.register(lambda: print(tensor(1000))); fail()",
    "caught": "try: fail()\nexcept ValueError: traceback.print_exc(); print(tensor()); exit(1)",
    "chained": "try: {}[0]\nexcept KeyError: atexit.register(lambda: print(tensor())); fail()",
    "a pool": "atexit.register(lambda: print(tensor())); multiprocessing.pool.Pool(1).map(fail, [1])",
    "a group": "try: fail()\nexcept ValueError as error: raise ExceptionGroup('tasks', [error])",
    "a destructor fails too": "class A:\n  def __del__(self): print(tensor()); self.x\na = A(); fail()",
    "a thread fails too": "threading.Timer(0.1, lambda: 1 / 0).start(); fail()",
    "rich": "import rich.traceback as t; t.install(); raise ValueError('a broken shard\\n' + tensor())",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_real_crash_is_quoted_by_its_exception(tmp_path, name):
    (script := tmp_path / "train.py").write_text(PRELUDE + SCRIPTS[name])
    log = subprocess.run(
        [sys.executable, "-u", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ).stdout
    assert crash(log).failure.startswith("t: It exited. Its last exception was: ValueError: a broken shard")


def of_rank(rank, text):
    return textwrap.indent(text, f"[rank{rank}]: ") + "\n"


TENSOR = "tensor([[nan, nan],\n" + "        [nan, nan],\n" * 30 + "        [nan, nan]])"
QUOTED = "Its last exception was: ValueError: a broken shard"
HINT = "\n\nSet the environment variable HYDRA_FULL_ERROR=1 for a complete stack trace.\n"


@pytest.mark.parametrize(
    ("log", "quote"),
    [
        (of_rank(0, f"{OWN_ERROR}\n{TENSOR}") + f"{FAILED.format(1)}\n{SUMMARY}", QUOTED),
        (f"{FAILED.format(1)}\n{SUMMARY}", f"Its last exception was: {CHILD_FAILED} ===="),
        (OWN_ERROR + HINT, QUOTED),
        ("Key 'lr' is not in struct" + HINT, "Its last line was: Key 'lr' is not in struct"),
        (f"{TRACEBACK}__main__.Diverged\n{TENSOR}", "Its last exception was: __main__.Diverged"),
        (f"{OWN_ERROR}\nretrying\nthe disk is full\n", f"{QUOTED} | Its last line was: the disk is full"),
        ("Accuracy: 0.5\nError rate: 0.5\n", "Its last line was: Error rate: 0.5"),
        (
            of_rank(1, OWN_ERROR) + of_rank(0, f"{TRACEBACK}RuntimeError: Connection closed by peer"),
            f"{QUOTED} | Its last line was: RuntimeError: Connection closed by peer",
        ),
    ],
    ids=[
        "torchrun",
        "torchrun alone",
        "Hydra",
        "Hydra's own",
        "any class",
        "handled",
        "no exception",
        "a rank left alone",
    ],
)
def test_what_is_quoted(log, quote):
    assert crash(log).cause == f"It exited. {quote}"


def test_crashes_are_alike_by_their_exception_and_not_by_what_follows_it():
    first, like = crash(f"{OWN_ERROR}\n{TENSOR}"), crash(f"{OWN_ERROR}\n{TENSOR.replace('nan', '-inf')}")
    assert first.symptom == like.symptom != crash(f"{TRACEBACK}KeyError: 'label'\n{TENSOR}").symptom


@pytest.mark.parametrize("seed", range(20))
def test_no_output_hides_the_exception(seed):
    rng = random.Random(seed)
    noise = [" " * rng.randrange(3) + "x" * rng.choice([0, 9, 200, 3000]) for _ in range(rng.randrange(20))]
    frames = f'  File "{"x" * rng.choice([5, 500])}.py", line 1, in f\n' + "    f()\n" * rng.randrange(9)
    log = "\n".join([*noise, f"{frames}Diverged: at step 3{'0' * rng.choice([0, 3000])}", *noise])
    assert "Its last exception was: Diverged: at step 3" in crash(log).cause


def test_a_bar_that_ends_its_lines_as_in_a_pod_is_shown_once():
    frames = "".join(f"\n\r{done}/30{LINE_TO_REDRAW}\x1b[A" for done in range(31))
    assert shown_lines(f"loading{frames}".encode()) == ["loading", "30/30"]
