"""A folder as a tar.gz archive, in parts that each fit a Secret.

Each file is compressed by itself, which still makes one valid archive, and parts end where the files' names
say so. An edit therefore changes one part or two, and the others need not be sent or stored again. The same
files always give the same bytes, whatever their times and owners.
"""

import gzip
import hashlib
import os
import tarfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from tqdm import tqdm

from evosearch.errors import UserError
from evosearch.shipping.selection import IGNORE_FILE, Selection

MOST_BYTES = 20 * 2**20
# Nothing that is worth sending packs ten times smaller, so more than this is refused unread.
_MOST_UNPACKED_BYTES = 10 * MOST_BYTES
_USUAL_PART_BYTES, _LARGEST_PART_BYTES = 2**19, 1_000_000
# A wheel cannot be built from files that are older than 1980.
_TIME = 946_684_800
END = bytes(2 * tarfile.BLOCKSIZE)


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:20]


def in_bytes(size: int) -> str:
    """As in `1.25 MB`."""
    text = tqdm.format_sizeof(size)
    return f"{size} B" if size < 1000 else f"{text[:-1]} {text[-1]}B"


def packed(selection: Selection, more: Mapping[str, bytes]) -> list[bytes]:
    """The parts of an archive of the selection, and of `more` files by their path."""
    if selection.size + sum(map(len, more.values())) > _MOST_UNPACKED_BYTES:
        raise _too_large(selection, more)
    groups, size = [bytearray()], 0
    for name, entry in _entries(selection, more):
        member = gzip.compress(entry, compresslevel=6, mtime=0)
        groups[-1] += member
        if (size := size + len(member)) > MOST_BYTES:
            raise _too_large(selection, more)
        # The larger a file is, the likelier it is to end its part.
        if int(digest_of(os.fsencode(name)), 16) % _USUAL_PART_BYTES < len(member):
            groups.append(bytearray())
    groups[-1] += gzip.compress(END, mtime=0)
    step = _LARGEST_PART_BYTES
    return [bytes(group[start : start + step]) for group in groups for start in range(0, len(group), step)]


def unpack(archive: Path, folder: Path, notify: Callable[[str], None]) -> None:
    """Whatever would be written outside the folder, or is no plain file, folder or link, is left out."""

    def harmless(member: tarfile.TarInfo, destination: str) -> tarfile.TarInfo | None:
        try:
            return tarfile.data_filter(member, destination)
        except tarfile.FilterError as error:
            notify(f"warning: left out, since {error}")
            return None

    if not hasattr(tarfile, "data_filter"):
        raise UserError("to unpack a download safely takes Python 3.11.4 or later")
    folder.mkdir(exist_ok=True)
    try:
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter=harmless)
    except (tarfile.TarError, EOFError) as error:
        raise UserError(f"the download is damaged: {error}") from None


def header(name: str, kind: bytes, size: int = 0, is_executable: bool = False, target: str = "") -> bytes:
    """What precedes an entry's content. It tells nothing of this machine."""
    info = tarfile.TarInfo(name)
    info.type, info.size, info.linkname, info.mtime = kind, size, target, _TIME
    info.mode = 0o755 if is_executable or kind != tarfile.REGTYPE else 0o644
    return info.tobuf(tarfile.GNU_FORMAT, "utf-8", "surrogateescape")


def padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)


def without_content(selection: Selection) -> Iterator[tuple[str, bytes]]:
    """The entries of the folders and the links."""
    for name in selection.folders:
        yield name, header(name, tarfile.DIRTYPE)
    for name, target in selection.links.items():
        yield name, header(name, tarfile.SYMTYPE, target=target)


def _entries(selection: Selection, more: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    for name in {**selection.files, **more}:
        content = more[name] if name in more else (selection.root / name).read_bytes()
        is_executable = name in selection.files and bool(selection.files[name].st_mode & 0o100)
        yield (
            name,
            header(name, tarfile.REGTYPE, len(content), is_executable) + content + padding(len(content)),
        )
    yield from without_content(selection)


def _too_large(selection: Selection, more: Mapping[str, bytes]) -> UserError:
    sizes = Counter({name: facts.st_size for name, facts in selection.files.items()})
    sizes.update({name: len(content) for name, content in more.items()})
    folders: Counter[str] = Counter()
    for name, size in sizes.items():
        if "/" in name:
            folders[name.partition("/")[0] + "/"] += size
    largest = [*folders.most_common(3), *sizes.most_common(5)]
    lines = [
        f"{selection.root}: holds {in_bytes(sizes.total())}, and code may come to {MOST_BYTES >> 20} MiB when"
        " it is packed. The largest folders and files are:",
        *(f"{in_bytes(size):>10}  {name}" for name, size in largest),
        f"Send data with --data, and list what no trainer needs in {IGNORE_FILE}.",
    ]
    return UserError("\n".join(lines))
