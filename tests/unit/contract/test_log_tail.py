import pytest

from evosearch.contract.log_tail import LogTail

FAILED = "E0101 06:57:41 torch/distributed/elastic/api.py:1002] failed (exitcode: {}) local_rank: 0 (pid: 13)"
TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 8, in <module>\n    main()\n'
OWN_ERROR = f"{TRACEBACK}ValueError: a broken shard"
SUMMARY = f"{TRACEBACK}torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n" + "====\n" * 30


@pytest.mark.parametrize(
    ("log", "shown"),
    [
        (f"{OWN_ERROR}\n", OWN_ERROR),
        (f"{OWN_ERROR}\n{FAILED.format(1)}\n{SUMMARY}", OWN_ERROR),
        (f"epoch 3\n{FAILED.format(-9)}\n{SUMMARY}", f"epoch 3\n{FAILED.format(-9)}"),
        (f"{FAILED.format(1)}\n{SUMMARY}", "\n".join(["===="] * 20)),
    ],
    ids=["no torchrun", "an exception", "a signal", "nothing else"],
)
def test_the_summary_of_torchrun_does_not_hide_the_error(log, shown):
    tail = LogTail()
    tail.feed(log.encode())
    assert tail.text() == shown
