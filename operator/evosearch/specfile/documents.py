"""Finding the EvolutionSearch in a file, and refusing around its spec what kubectl would refuse."""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from evosearch.api import API_VERSION
from evosearch.api.base import Json
from evosearch.api.errors import SpecError, suggestion
from evosearch.api.spec import SearchSpec
from evosearch.api.status import SearchStatus
from evosearch.errors import UserError
from evosearch.search import checked_spec
from evosearch.specfile import kubectl_yaml

KIND = "EvolutionSearch"
NAME_PATTERN = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"
_TOP_LEVEL = ["apiVersion", "kind", "metadata", "spec", "status"]


@dataclass(frozen=True)
class WrittenSearch:
    name: str
    spec: Json
    metadata: Json = field(default_factory=dict)

    @property
    def document(self) -> Json:
        """As it is applied, without what an API server has added."""
        kept = {
            key: self.metadata[key] for key in ("namespace", "labels", "annotations") if key in self.metadata
        }
        return {
            "apiVersion": API_VERSION,
            "kind": KIND,
            "metadata": {"name": self.name} | kept,
            "spec": self.spec,
        }

    def checked(self, status: SearchStatus | None = None) -> SearchSpec:
        """`status` is that of the stored search, if this one has begun."""
        missing = () if "trainer" in self.spec else ("spec.trainer: is required",)
        try:
            spec = checked_spec(self.spec, status)
        except SpecError as error:
            raise SpecError(*error.problems, *missing) from None
        if missing:
            raise SpecError(*missing)
        return spec


def opened(file: Path) -> BinaryIO:
    """`-` is standard input."""
    try:
        return open(sys.stdin.fileno(), "rb", closefd=False) if str(file) == "-" else file.open("rb")
    except OSError as error:
        raise UserError(f"{file}: {error.strerror}") from None


def documents_in(file: Path) -> list[Json]:
    """A List, as `kubectl get` prints it, stands for its items."""
    with opened(file) as stream:
        documents = kubectl_yaml.load_all(stream.read(kubectl_yaml.MAX_BYTES + 1), str(file))
    items: list[object] = []
    for document in documents:
        is_list = isinstance(document, dict) and document.get("kind") == "List"
        items += document["items"] if is_list and isinstance(document.get("items"), list) else [document]
    return [item for item in items if isinstance(item, dict)]


def of_kind(kind: str, documents: list[Json], file: Path) -> list[Json]:
    """At least one."""
    for position, document in enumerate(documents, 1):
        if "kind" not in document:
            which = f"document {position} " * (len(documents) > 1)
            raise UserError(f"{file}: {which}has no `kind`, only the fields {', '.join(document):.200}")
    if found := [document for document in documents if document.get("kind") == kind]:
        return found
    kinds = sorted({str(document["kind"]) for document in documents})
    advice = "; `evosearch import katib` converts an Experiment" if "Experiment" in kinds else ""
    raise UserError(
        f"{file}: has no `kind: {kind}`" + (f", only {', '.join(kinds)}{advice}" if kinds else "")
    )


def search_in(file: Path, name: str | None) -> WrittenSearch:
    searches = [written_search(document) for document in of_kind(KIND, documents_in(file), file)]
    chosen = [search for search in searches if name in (None, search.name)]
    if len(chosen) != 1:
        names = ", ".join(search.name for search in searches)
        raise UserError(f"{file}: holds the searches {names}; choose one with --name")
    return chosen[0]


def written_search(document: Json) -> WrittenSearch:
    spec_fields = [each.alias for each in SearchSpec.model_fields.values()]
    problems = [
        f"{key}: is not a field"
        + ("; indent it under spec" if key in spec_fields else suggestion(key, _TOP_LEVEL))
        for key in document
        if key not in _TOP_LEVEL
    ]
    if (version := document.get("apiVersion")) != API_VERSION:
        problems.append(f"apiVersion: must be {API_VERSION}" + (f", not {version}" if version else ""))
    metadata = document["metadata"] if isinstance(document.get("metadata"), dict) else {}
    name = metadata.get("name") or str(metadata.get("generateName", "")).rstrip("-.")
    if not name:
        problems.append("metadata.name: is required")
    elif not isinstance(name, str) or len(name) > 253 or not re.fullmatch(NAME_PATTERN, name):
        problems.append(f"metadata.name: must be up to 253 lower-case letters, digits, - and ., not {name!r}")
    if not isinstance(document.get("spec"), dict):
        problems.append("spec: is required, and must be a mapping")
    if problems:
        raise SpecError(*problems)
    return WrittenSearch(name, document["spec"], metadata)
