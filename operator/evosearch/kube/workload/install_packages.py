"""The program that resolves and installs a search's requirements, in a pod of the trainer's image.

    resolve FILE PINS [FOLDER]   choose the versions, install them in FOLDER, and print them as a line of JSON
    install FILE PINS FOLDER     install exactly PINS in FOLDER

PINS is a JSON list. A package that the image has in a fitting version is neither pinned nor installed, so
that a requirement of torch costs nothing. The image's own Python runs this file, so it needs only the
standard library of version 3.7, and pip 22.2.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

_WHERE_TO_LOOK = re.compile(r"\s*(-i|-f|--(extra-)?index-url|--find-links|--no-index|--trusted-host|--pre\b)")
_INCLUDE = re.compile(r"\s*(?:-r|--requirement)[\s=]*(\S+)")
_LOGIN = re.compile(r"://([^/@\s]+)@([^/\s]+)")
_RECORD = ".pins.json"
# Python runs the .pth files of its own folders, but not those of PYTHONPATH. It does import this from there.
_SITECUSTOMIZE = """\
import importlib.machinery, importlib.util, os, site, sys
folder = os.path.dirname(__file__)
site.addsitedir(folder)
spec = importlib.machinery.PathFinder.find_spec(__name__, sys.path[sys.path.index(folder) + 1 :])
if spec:
    spec.loader.exec_module(importlib.util.module_from_spec(spec))
"""
# The kubelet keeps 4,096 bytes of a termination message, and the status must hold it too.
_MESSAGE_CHARACTERS = 900
_TERMINATION_MESSAGE = Path("/dev/termination-log")


class PipFailed(Exception):
    pass


def resolve(file: Path, earlier: list[str]) -> list[str]:
    """Keep the earlier versions if the requirements still allow them all."""
    kept = [pin for pin in earlier if " @ " not in pin]
    with tempfile.TemporaryDirectory() as folder:
        report, constraints = Path(folder, "report.json"), Path(folder, "constraints.txt")
        constraints.write_text("\n".join(kept))
        try:
            _pip("--dry-run", f"--report={report}", f"--requirement={file}", f"--constraint={constraints}")
        except PipFailed:
            if not kept:
                raise
            return resolve(file, [])
        return sorted(map(_pin, json.loads(report.read_bytes())["install"]))


def install(file: Path, pins: list[str], folder: Path) -> None:
    lines = _lines_of(file)
    wanted = "\n".join(pins)
    # pip's report leaves the login out of an address.
    for login, host in _LOGIN.findall("\n".join(lines)):
        wanted = wanted.replace(f"://{host}/", f"://{login}@{host}/")
    with tempfile.NamedTemporaryFile("w", dir=file.parent, encoding="utf-8") as pinned:
        print(*filter(_WHERE_TO_LOOK.match, lines), wanted, sep="\n", file=pinned, flush=True)
        if pins:
            _pip("--no-deps", f"--target={folder}", f"--requirement={pinned.name}")
    if any(folder.glob("*.pth")) and not (folder / "sitecustomize.py").exists():
        (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE)


def installed_once(file: Path, earlier: list[str], folder: Path) -> list[str]:
    """The folder appears whole or not at all, and is then never changed, since trainers may be using it."""
    if not (folder / _RECORD).exists():
        pins, partial = resolve(file, earlier), folder.with_name(f"{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        install(file, pins, partial)
        (partial / _RECORD).write_text(json.dumps(pins))
        partial.rename(folder)
    return list(json.loads((folder / _RECORD).read_text()))


def _pin(item: dict[str, Any]) -> str:
    name, origin = item["metadata"]["name"], item["download_info"]
    if not item["is_direct"]:
        return f"{name}=={item['metadata']['version']}"
    address, vcs = origin["url"], origin.get("vcs_info")
    if vcs:
        address = f"{vcs['vcs']}+{address}@{vcs['commit_id']}"
    folder = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
    return f"{name} @ {address}{folder}"


def _lines_of(file: Path) -> list[str]:
    """Its lines, and those of the files that it includes."""
    lines = file.read_text(encoding="utf-8-sig").splitlines()
    included = [file.parent / match[1] for match in map(_INCLUDE.match, lines) if match]
    return lines + [line for other in included if other.is_file() for line in _lines_of(other)]


def _pip(*options: str) -> None:
    # The system's packages are left alone, so Debian's guard against breaking them does not apply.
    settings = {"PIP_BREAK_SYSTEM_PACKAGES": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_INPUT": "1"}
    command = [sys.executable, "-m", "pip", "install", "--no-cache-dir", "--progress-bar=off", *options]
    ended = subprocess.run(command, env={**os.environ, **settings}, stderr=subprocess.PIPE, check=False)
    if ended.returncode:
        raise PipFailed(ended.stderr.decode(errors="replace").strip())


def main(action: str, file: str, pins: str, folder: str = "") -> None:
    try:
        if action == "install":
            install(Path(file), json.loads(pins), Path(folder))
        elif folder:
            print(json.dumps(installed_once(Path(file), json.loads(pins), Path(folder))))
        else:
            print(json.dumps(resolve(Path(file), json.loads(pins))))
    except PipFailed as error:
        if _TERMINATION_MESSAGE.exists():
            _TERMINATION_MESSAGE.write_bytes(str(error)[-_MESSAGE_CHARACTERS:].encode())
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
