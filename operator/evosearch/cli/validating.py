"""`evosearch validate`: everything that can be known about a spec without training."""

import json
from datetime import UTC, datetime
from pathlib import Path

from evosearch.api.algorithm import Algorithm
from evosearch.api.base import Json
from evosearch.api.errors import SpecError
from evosearch.api.individual import Individual
from evosearch.api.spec import SearchSpec
from evosearch.cli.shell_command import call_in_a_shell, command_line
from evosearch.cli.terminal import notice, say
from evosearch.cli.validate_log import tell_of_log, tried_log
from evosearch.errors import UserError
from evosearch.local.warm_start import earlier_results
from evosearch.search import Search
from evosearch.space.checks import allowed_share
from evosearch.space.ruled import RuledSpace
from evosearch.specfile.advice import aims, spec_warnings
from evosearch.specfile.documents import KIND, WrittenSearch, documents_in, of_kind, written_search
from evosearch.specfile.overrides import overridden

_SAMPLES = 3


def validate(files: list[Path], settings: list[str], log: Path | None, as_json: bool) -> int:
    """Returns the exit code: 2 if a spec is bad, and else 1 if the log gives no score."""
    findings = [finding for file in files for finding in _findings_in(file, settings, log)]
    if as_json:
        print(json.dumps(findings, indent=2))
    else:
        for finding in findings:
            _tell(finding, is_alone=len(findings) == 1)
    if any(finding["errors"] for finding in findings):
        return 2
    return 1 if any(finding["log"] and finding["log"]["reason"] for finding in findings) else 0


def _findings_in(file: Path, settings: list[str], log: Path | None) -> list[Json]:
    blank: Json = {
        "file": str(file),
        "name": None,
        "errors": [],
        "warnings": [],
        "aims": None,
        "allowedShare": None,
        "samples": [],
        "final": None,
        "files": {},
        "log": None,
    }
    try:
        documents = of_kind(KIND, documents_in(file), file)
    except UserError as error:
        return [blank | {"errors": [str(error).removeprefix(f"{file}: ")]}]
    findings = []
    for document in documents:
        finding = dict(blank)
        try:
            written = written_search(document)
            finding["name"] = written.name
            finding |= _examined(
                WrittenSearch(written.name, overridden(written.spec, settings)).checked(), log
            )
        except SpecError as error:
            finding["errors"] = list(error.problems)
        findings.append(finding)
    return findings


def _examined(spec: SearchSpec, log: Path | None) -> Json:
    samples = _samples(spec)
    return {
        "warnings": [*spec_warnings(spec, Path.cwd()), *_warm_start_warnings(spec)],
        "aims": aims(spec),
        "allowedShare": allowed_share(RuledSpace(spec.parameters, spec.where)),
        "samples": [command_line(spec, sample, seed=0, contract=False) for sample in samples],
        "final": _as_a_final(spec, samples[0]) if spec.finals else None,
        "files": call_in_a_shell(spec, samples[0], seed=0).files,
        "log": tried_log(spec, samples[0], log) if log else None,
    }


def _as_a_final(spec: SearchSpec, sample: Individual) -> str:
    return command_line(spec.for_finals(), sample, seed=0, contract=False)


def _samples(spec: SearchSpec) -> list[Individual]:
    """The individuals of `initial` first, and then random ones."""
    changes = {
        # PBT's founders are random too, and are told more.
        "algorithm": spec.algorithm if spec.algorithm.name == "PBT" else Algorithm(name="Random"),
        "parallelism": _SAMPLES,
        "suspend": False,
        "requests": [],
    }
    search = Search(spec.model_copy(update=changes), spec.seed or 0, lambda index: f"sample-{index}")
    plan = search.plan(datetime.now(UTC), 0, set())
    if plan.verdict and not plan.start:
        raise SpecError(plan.verdict.message)
    return plan.start


def _warm_start_warnings(spec: SearchSpec) -> tuple[str, ...]:
    if not spec.warm_start or spec.warm_start.named_searches:
        return ()
    try:
        Search(spec, 0, str).take_warm_start(earlier_results(spec.warm_start), datetime.now(UTC))
    except SpecError as error:
        # The file may be the result of a search that has yet to run.
        if spec.warm_start.named_files:
            return error.problems
        raise
    return ()


def _tell(finding: Json, is_alone: bool) -> None:
    origin = ": ".join(filter(None, [finding["file"], None if is_alone else finding["name"]]))
    for kind in ("error", "warning"):
        for message in finding[f"{kind}s"]:
            notice(f"{kind}: {origin}: {message}")
    if not finding["errors"]:
        lines = [f"{finding['name']} is valid. {finding['aims']}\nIts trainer would be run like this:"]
        say("\n  ".join(lines + finding["samples"]))
        if finding["final"]:
            say(f"In the finals, the first would be run like this:\n  {finding['final']}")
        if finding["allowedShare"] < 1:
            say(f"About {finding['allowedShare'] * 100:.3g}% of random points meet the rules in `where`.")
    for name, text in finding["files"].items():
        say("\n  ".join([f"The first would get this {name}:", *text.splitlines()]))
    if finding["log"]:
        tell_of_log(finding["log"], origin)
