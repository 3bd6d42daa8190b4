"""The CPU time that the reader takes for a million printed scores, against another checkout's.

python -m benchmarks.scores.speed PATH_OF_THE_OTHER_CHECKOUT
"""

import os
import random
import subprocess
import sys
import time
from pathlib import Path

from evosearch.api.spec import SearchSpec
from evosearch.contract.log_reader import LogReader

SCORES, PIECE = 1_000_000, 2**16
LINES = {
    "a score alone": "acc={acc:.4f}\n",
    "a step and a score": "step={n} acc={acc:.4f}\n",
    "an epoch, a loss and a score, in full": "Epoch {n}/1000000 - loss: {loss} - acc: {acc}\n",
    "JSON": '{{"step": {n}, "loss": {loss:.4f}, "acc": {acc:.4f}}}\n',
    "report()": '{{"evosearch": {n}, "step": {n}, "loss": {loss:.4f}, "acc": {acc:.4f}}}\n',
}


def seconds_for(line: str) -> float:
    rng = random.Random(0)
    values = [{"n": n, "loss": rng.random(), "acc": rng.random()} for n in range(1, SCORES + 1)]
    log, last = "".join(map(line.format_map, values)).encode(), values[-1]["acc"]
    del values
    spec = {
        "objective": {"metric": "acc"},
        "parameters": [{"name": "x", "type": "Real", "min": 0, "max": 1}],
        "budget": {"maxIndividuals": 1},
    }
    reader, started = LogReader(SearchSpec.model_validate(spec)), time.process_time()
    for start in range(0, len(log), PIECE):
        reader.feed(log[start : start + PIECE])
    readings = reader.close()
    spent = time.process_time() - started
    assert readings.curve.steps[-1] == SCORES and abs(readings.metrics()["acc"] - last) < 1e-4
    return spent


def seconds_in(checkout: Path, name: str) -> float:
    environment = os.environ | {"PYTHONPATH": str(checkout / "operator")}
    return float(subprocess.check_output([sys.executable, __file__, "--line", name], env=environment))


def main() -> None:
    if sys.argv[1] == "--line":
        print(seconds_for(LINES[sys.argv[2]]))
        return
    checkouts = Path(sys.argv[1]), Path(__file__).parents[2]
    print("| line | the other, s | this one, s | ratio |\n|---|---|---|---|")
    for name in LINES:
        other, own = (seconds_in(checkout, name) for checkout in checkouts)
        print(f"| {name} | {other:.1f} | {own:.1f} | {other / own:.1f} |", flush=True)


if __name__ == "__main__":
    main()
