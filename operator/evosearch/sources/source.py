"""SOURCE on the command line: a search on a cluster, or a run folder."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from evosearch.api.errors import read_spec
from evosearch.errors import UserError
from evosearch.local.folder import RunFolder
from evosearch.sources.snapshot import Snapshot

if TYPE_CHECKING:
    from evosearch.sources.cluster.connection import Cluster


@dataclass(frozen=True)
class Source:
    name: str | None
    folder: Path | None
    namespace: str | None
    context: str | None

    def __post_init__(self) -> None:
        if bool(self.name) == bool(self.folder):
            raise UserError("name either a search on the cluster or, with --dir, a run folder")
        if self.name and "/" in self.name:
            raise UserError(f"{self.name} cannot name a search; for a run folder, use --dir {self.name}")

    @cached_property
    def cluster(self) -> "Cluster":
        # The client takes a second to import, which a run folder has no need of.
        from evosearch.sources.cluster.connection import Cluster

        return Cluster(self.namespace, self.context)

    def snapshot(self) -> Snapshot:
        if not self.folder:
            return self.cluster.snapshot(str(self.name))
        folder = RunFolder(self.folder)
        # Asked first: a run that ends meanwhile has then written its last status.
        running = folder.is_running()
        stored = folder.search()
        return Snapshot(
            stored.name,
            read_spec(stored.spec, stored.status),
            stored.status,
            folder.individuals(),
            datetime.now(UTC) if running else stored.saved_at,
            abandoned=not running and not stored.status.completion_time,
        )
