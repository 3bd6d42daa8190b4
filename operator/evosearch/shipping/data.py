"""A folder of data on its way to a claim.

It is kept there under a digest of its content. So no file is ever replaced or removed, searches on the same
data share one copy, and what a broken copy has left is sure to be the beginning of the right files.
"""

import hashlib
import os
import tarfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evosearch.errors import UserError
from evosearch.shipping import archive
from evosearch.shipping.selection import IGNORE_FILE, LEADS_OUT, Selection, data_in

_PIECE_BYTES = 2**20


@dataclass(frozen=True)
class Data:
    selection: Selection

    @staticmethod
    def in_folder(folder: Path) -> "Data":
        if not folder.is_dir():
            raise UserError(f"{folder}: is not a folder; --data takes the folder that holds the data")
        selection = data_in(folder.resolve())
        # Training on what remains would give a wrong score, and no error.
        if links := [name for name, reason in selection.left_out.items() if reason == LEADS_OUT]:
            raise UserError(
                f"{folder / links[0]}: is a link that leads out of {folder}, and such links are never sent."
                f" Make a copy with `cp -RL`, or list the link in {folder / IGNORE_FILE}"
            )
        if not selection.files:
            raise UserError(f"{folder}: holds no file to send")
        return Data(selection)

    @cached_property
    def stamp(self) -> str:
        """A digest of the names, sizes and times. While it stays the same, the files need not be read."""
        files = [(name, each.st_size, each.st_mtime_ns) for name, each in self.selection.files.items()]
        return archive.digest_of(ascii([files, self.selection.links, self.selection.folders]).encode())

    @cached_property
    def digest(self) -> str:
        whole = hashlib.sha256(ascii([self.selection.links, self.selection.folders]).encode())
        for name in self.selection.files:
            with (self.selection.root / name).open("rb") as file:
                whole.update(os.fsencode(name) + b"\0" + hashlib.file_digest(file, "sha256").digest())
        return whole.hexdigest()[:20]

    def missing(self, sizes: Mapping[str, int]) -> list[str]:
        """The files that are not whole in a copy whose files have these sizes."""
        return [name for name, facts in self.selection.files.items() if sizes.get(name) != facts.st_size]

    def as_tar(self, names: list[str]) -> Iterator[bytes]:
        """An archive of these files, and of all links and folders."""
        for name in names:
            size = self.selection.files[name].st_size
            yield archive.header(name, tarfile.REGTYPE, size)
            yield from self.content(name)
            yield archive.padding(size)
        yield from (entry for _, entry in archive.without_content(self.selection))
        yield archive.END

    def content(self, name: str, start: int = 0) -> Iterator[bytes]:
        path, before = self.selection.root / name, self.selection.files[name]
        with path.open("rb") as file:
            file.seek(start)
            while piece := file.read(_PIECE_BYTES):
                now = os.fstat(file.fileno())
                if (now.st_size, now.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
                    raise UserError(f"{path}: changed while it was being sent; submit again")
                yield piece
