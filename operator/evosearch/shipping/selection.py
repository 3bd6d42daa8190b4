"""Which files of a folder leave this machine, and why the others stay."""

import fnmatch
import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec

from evosearch.errors import UserError
from evosearch.local.folder import RunFolder
from evosearch.local.inputs import is_an_environment

IGNORE_FILE = ".evosearchignore"
IGNORED_BY_GIT = "git ignores it"
MAY_HOLD_A_KEY = "it may hold a key"
LEADS_OUT = "it is a link that leads out of the folder"

_KEY_NAMES = (
    *(".env", ".env.*", ".env-*", ".env_*", "*.env", ".envrc", ".secrets*", "secrets.toml", "secrets.y*ml"),
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker", ".config", ".cache", ".huggingface"),
    *(
        ".netrc",
        "_netrc",
        ".pypirc",
        ".npmrc",
        ".pgpass",
        ".git-credentials",
        ".s3cfg",
        ".boto",
        ".*_history",
    ),
    *("kaggle.json", "credentials", "credentials.json", "client_secret*.json", "config.local"),
    *("*.p12", "*.pfx", "*.jks", "*.keystore", "*.ppk"),
)
_KEY_NAME = re.compile("|".join(map(fnmatch.translate, _KEY_NAMES)), re.IGNORECASE)
# The key itself has to follow, so that a program which only names the format is not taken for one.
_PRIVATE_KEY = re.compile(
    rb"PRIVATE KEY( BLOCK)?-----(?s:.){0,200}?[A-Za-z0-9+/]{48}|client-key-data\W+[A-Za-z0-9+/]{48}"
)
_CLUTTER = {".git", ".hg", ".svn", ".evosearch", "__pycache__", ".ipynb_checkpoints", ".DS_Store"}
_CLUTTER |= {".mypy_cache", ".pytest_cache", ".ruff_cache", IGNORE_FILE}
# Larger files are not searched for a key. Data has many files, and each is looked at on every submit.
_LARGEST_SEARCHED_CODE, _LARGEST_SEARCHED_DATA = 2**22, 2**14


@dataclass
class Selection:
    """Paths are relative to `root`, with forward slashes."""

    root: Path
    files: dict[str, os.stat_result] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    """Each with its target, relative to the link's folder."""
    folders: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Files and whole folders, each with the reason."""

    @property
    def size(self) -> int:
        return sum(facts.st_size for facts in self.files.values())

    def why_left_out(self, name: str) -> str | None:
        places = [Path(name), *Path(name).parents]
        return next(filter(None, (self.left_out.get(place.as_posix()) for place in places)), None)


def code_in(root: Path, withheld: dict[Path, str]) -> Selection:
    """What git would track, less keys, environments and run folders. `withheld` has more, with reasons."""
    repository = next((folder for folder in root.parents if (folder / ".git").exists()), None)
    # A folder that the repository around it ignores is no part of it, as in a home that is kept in git.
    is_part = repository is not None and not _git(root.parent, "check-ignore", "--", f"./{root.name}")
    walk = _Walk(Selection(root), withheld, obeys_git=True, largest_searched=_LARGEST_SEARCHED_CODE)
    return walk.through(root, _listed_by_git(root) if is_part else None, ())


def data_in(root: Path) -> Selection:
    """All but keys and what .evosearchignore names. Git usually ignores data, so it is not asked."""
    walk = _Walk(Selection(root), {}, obeys_git=False, largest_searched=_LARGEST_SEARCHED_DATA)
    return walk.through(root, None, ())


_Rules = tuple[tuple[Path, GitIgnoreSpec], ...]
"""Ignore files and their patterns, the outermost first."""


@dataclass(frozen=True)
class _Walk:
    selection: Selection
    withheld: dict[Path, str]
    obeys_git: bool
    largest_searched: int

    def through(self, folder: Path, listed: set[Path] | None, rules: _Rules) -> Selection:
        """`listed` is what git would track, or None outside a repository, where we read .gitignore."""
        selection = self.selection
        if self.obeys_git and (folder / ".git").exists():  # a submodule has rules of its own too
            listed = _listed_by_git(folder)
        names = [".gitignore", IGNORE_FILE] if self.obeys_git and listed is None else [IGNORE_FILE]
        for file in filter(Path.is_file, (folder / name for name in names)):
            lines = file.read_text(encoding="utf-8-sig", errors="surrogateescape").splitlines()
            rules = (*rules, (file, GitIgnoreSpec.from_lines(lines)))
        for path in sorted(folder.iterdir()):
            name = path.relative_to(selection.root).as_posix()
            if reason := self._why_it_stays(path, listed, rules):
                selection.left_out[name] = reason
            elif path.is_symlink():
                selection.links[name] = Path(os.path.relpath(os.path.realpath(path), folder)).as_posix()
            elif not path.is_dir():
                selection.files[name] = path.stat()
            else:
                selection.folders.append(name)
                self.through(path, listed, rules)
        return selection

    def _why_it_stays(self, path: Path, listed: set[Path] | None, rules: _Rules) -> str | None:
        is_link = path.is_symlink()
        is_folder = not is_link and path.is_dir()
        if path in self.withheld:
            return self.withheld[path]
        if path.name in _CLUTTER:
            return "it is a tool's own"
        if listed is not None and path not in listed:
            return IGNORED_BY_GIT
        for kind, reason in ((".gitignore", IGNORED_BY_GIT), (IGNORE_FILE, f"{IGNORE_FILE} names it")):
            if _is_ignored(path, is_folder, [rule for rule in rules if rule[0].name == kind]):
                return reason
        if is_folder and is_an_environment(path):
            return "it is a Python environment"
        if is_folder and RunFolder(path).journal.exists() and (path / "search.json").exists():
            return "it is a run folder"
        if _KEY_NAME.match(path.name) and not (path / "__init__.py").exists():
            return MAY_HOLD_A_KEY
        if is_link:
            return None if Path(os.path.realpath(path)).is_relative_to(self.selection.root) else LEADS_OUT
        if is_folder:
            return None
        if not path.is_file():
            return "it is no plain file"
        is_searched = path.stat().st_size <= self.largest_searched
        return MAY_HOLD_A_KEY if is_searched and _PRIVATE_KEY.search(path.read_bytes()) else None


def _is_ignored(path: Path, is_folder: bool, rules: list[tuple[Path, GitIgnoreSpec]]) -> bool:
    """The innermost file that has a word on it decides."""
    for file, patterns in reversed(rules):
        verdict = patterns.check_file(path.relative_to(file.parent).as_posix() + "/" * is_folder).include
        if verdict is not None:
            return verdict
    return False


def _listed_by_git(folder: Path) -> set[Path]:
    """The files below the folder that git tracks or would add, and the folders that lead to them."""
    names = _git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    paths = {folder / name for name in names if name}
    # Git tracks no empty folder, but a script may expect one to write to.
    folders = _git(folder, "ls-files", "-z", "--others", "--directory", "--exclude-standard").split("\0")
    paths |= {folder / name for name in folders if name}
    return paths | {parent for path in paths for parent in path.parents}


def _git(folder: Path, *words: str) -> str:
    # A hook sets these to its own repository.
    inherited = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    env = {name: value for name, value in os.environ.items() if name not in inherited}
    command = ["git", "-c", "core.fsmonitor=false", "-C", str(folder), *words]
    try:
        ended = subprocess.run(command, env=env, capture_output=True, check=False)
    except FileNotFoundError:
        raise UserError(f"{folder}: is in a git repository, and only git can tell what it ignores") from None
    # 1 is the answer "no".
    if ended.returncode > 1:
        raise UserError(f"{folder}: git cannot tell what it ignores: {os.fsdecode(ended.stderr).strip()}")
    return os.fsdecode(ended.stdout)
