"""`best --download`: an individual's folder, copied whole or not at all, and over nothing."""

import shutil
import tarfile
import tempfile
from pathlib import Path

from evosearch.api.individual import Individual
from evosearch.cli.terminal import notice
from evosearch.errors import UserError
from evosearch.sources.snapshot import Snapshot
from evosearch.sources.source import Source


def download(source: Source, snapshot: Snapshot, best: Individual, target: Path, image: str | None) -> int:
    """Returns the number of files."""
    assert snapshot.spec.trainer
    if not source.folder and not snapshot.spec.trainer.output:
        raise UserError(f"{snapshot.name}: kept no files, since it has no spec.trainer.output")
    if not (path := best.status.output_path):
        raise UserError(f"{best.name}: was inherited by warmStart, and its files are with the earlier search")
    if source.folder and target.resolve().is_relative_to((source.folder / path).resolve()):
        raise UserError(f"{target}: lies inside the folder that is to be copied")
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target, prefix=".download-") as staging:
        files = Path(staging, "files")
        if source.folder:
            shutil.copytree(source.folder / path, files, symlinks=True)
        else:
            from evosearch.sources.cluster.claim import fetch_archive

            archive = Path(staging, "files.tar")
            fetch_archive(source.cluster, snapshot, path, image, archive)
            _unpack(archive, files)
        if taken := sorted(child.name for child in files.iterdir() if (target / child.name).exists()):
            raise UserError(f"{target}: already has {', '.join(taken)}; name another folder")
        count = sum(not file.is_dir() for file in files.rglob("*"))
        for child in list(files.iterdir()):
            child.rename(target / child.name)
    return count


def _unpack(archive: Path, folder: Path) -> None:
    def harmless(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo | None:
        try:
            return tarfile.data_filter(member, destination)
        except tarfile.FilterError as error:
            notice(f"warning: left out, since {error}")
            return None

    try:
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter=harmless)
    except tarfile.TarError as error:
        raise UserError(f"the download is damaged: {error}") from None
