"""Reads logs and metrics files from public projects, and compares each score with the right one.

    python -m benchmarks.scores.public FOLDER

FOLDER holds each file of sources.csv as `repository/path`. One that is missing is fetched from GitHub. The
objective names only the metric. Where the search would ask, the candidates are tried for the right score.
"""

import csv
import math
import sys
import urllib.parse
import urllib.request
from collections import Counter
from pathlib import Path

from evosearch.api.base import Json
from evosearch.api.spec import SearchSpec
from evosearch.cli.validate_log import read_log
from evosearch.search.asking import candidates_in

SOURCES = Path(__file__).with_name("sources.csv")


def spec_for(source: dict[str, str], objective: Json) -> SearchSpec:
    file = {"metricsFile": Path(source["path"]).name} if source["route"] == "file" else {}
    return SearchSpec.model_validate(
        {
            "objective": {"metric": source["metric"]} | objective,
            "parameters": [{"name": "x", "type": "Real", "min": 0, "max": 1}],
            "budget": {"maxIndividuals": 1},
            "trainer": {"command": ["train"]} | file,
        }
    )


def score_of(source: dict[str, str], file: Path, objective: Json) -> float | None:
    spec = spec_for(source, objective)
    readings, fault = read_log(spec, file)
    return None if fault else readings.metrics().get(spec.objective.metric)


def outcome(source: dict[str, str], file: Path) -> str:
    def is_right(score: float | None) -> bool:
        return score is not None and math.isclose(score, float(source["score"]), rel_tol=1e-6)

    if (score := score_of(source, file, {})) is not None:
        return "right" if is_right(score) else "wrong"
    spec = spec_for(source, {})
    candidates = candidates_in(read_log(spec, file)[0], spec.objective)
    is_offered = any(is_right(score_of(source, file, candidate.changes)) for candidate in candidates)
    return "asks, and offers it" if is_offered else "asks, and needs a pattern"


def fetched(source: dict[str, str], folder: Path) -> Path:
    file = folder / source["repository"] / source["path"]
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        path = urllib.parse.quote(f"{source['repository']}/{source['commit']}/{source['path']}")
        urllib.request.urlretrieve(f"https://raw.githubusercontent.com/{path}", file)
    return file


def main() -> None:
    totals: Counter[tuple[str, str]] = Counter()
    with SOURCES.open(encoding="utf-8") as sources:
        for source in csv.DictReader(sources):
            found = outcome(source, fetched(source, Path(sys.argv[1])))
            totals[source["set"], found] += 1
            print(f"{source['set']:9} {found:26} {source['repository']}")
    for (name, found), count in sorted(totals.items()):
        print(f"{name}: {count} {found}")


if __name__ == "__main__":
    main()
