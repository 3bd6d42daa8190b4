"""Names and labels of a search's children. All follow from the search's name and UID."""

from dataclasses import dataclass

from evosearch.api import API_VERSION, GROUP
from evosearch.api.base import Json
from evosearch.api.individual import Individual
from evosearch.history.roles import renamed

SEARCH_LABEL = f"{GROUP}/search"
UID_LABEL = f"{GROUP}/search-uid"
INDIVIDUAL_LABEL = f"{GROUP}/individual"
INDEX_LABEL = f"{GROUP}/index"
ATTEMPT_LABEL = f"{GROUP}/attempt"
FENCE_LABEL = f"{GROUP}/fence"
REPORT_LABEL = f"{GROUP}/report"
# On a search whose individuals `evosearch restore` is still writing. The operator leaves it alone.
RESTORING_ANNOTATION = f"{GROUP}/restoring"
# On an Individual: tells a search that was restored from a mere namesake of the one that made it.
SPEC_ANNOTATION = f"{GROUP}/spec"
# On a search whose code or data `evosearch submit` is still sending. The operator starts nothing for it.
SUBMITTING_LABEL = f"{GROUP}/submitting"
# On a Secret with a part of some code, a claim that `submit` made, and a Job that resolves requirements.
CODE_LABEL, DATA_LABEL, PACKAGES_LABEL = f"{GROUP}/code", f"{GROUP}/data", f"{GROUP}/packages"
CODE_KEY = "part"

# Leaves room within 63 characters for the UID's part, an index, an attempt and a pod's suffix.
_NAME_CHARACTERS = 32


def code_secret(digest: str) -> str:
    return f"evosearch-code-{digest}"


@dataclass(frozen=True)
class Owner:
    """A search, as its children know it."""

    namespace: str
    name: str
    uid: str

    @staticmethod
    def of(search: Json) -> "Owner":
        metadata = search["metadata"]
        return Owner(metadata["namespace"], metadata["name"], metadata["uid"])

    @property
    def prefix(self) -> str:
        """The UID's part keeps a namesake apart from the children that its predecessor left."""
        return f"{self.name[:_NAME_CHARACTERS].replace('.', '-').rstrip('-')}-{self.uid[:8]}"

    @property
    def selector(self) -> str:
        return f"{UID_LABEL}={self.uid}"

    def individual_name(self, index: int) -> str:
        return f"{self.prefix}-{index:04d}" if index >= 0 else f"{self.prefix}-w{-index:03d}"

    def job_name(self, index: int, attempt: int) -> str:
        return f"{self.individual_name(index)}-{attempt}"

    def chore_name(self, chore: str, key: str = "") -> str:
        """Name a Job that trains nothing."""
        return f"{self.prefix}-{chore}-{key}"

    def output_path(self, index: int) -> str:
        return f"{self.prefix}/{self.individual_name(index)}"

    def renamed(self, individuals: list[Individual]) -> list[Individual]:
        """Another search's individuals under this one's names, also where they name each other."""
        names = {individual.name: self.individual_name(individual.index) for individual in individuals}
        return [renamed(individual, names) for individual in individuals]

    def labels(self) -> dict[str, str]:
        """Never the search's own labels: Argo CD would take the children for its own, and prune them."""
        return {SEARCH_LABEL: self.name[:63].rstrip("-."), UID_LABEL: self.uid}

    @property
    def reference(self) -> Json:
        return {"apiVersion": API_VERSION, "kind": "EvolutionSearch", "name": self.name, "uid": self.uid}

    def child_metadata(self, name: str) -> Json:
        owners = [self.reference | {"controller": True}]
        return {"name": name, "labels": self.labels(), "ownerReferences": owners}
