"""What `submit` packs, as its dry run shows it and as a pod's `tar` unpacks it."""

import base64
import io
import json
import os
import random
import shutil
import subprocess
import tarfile

import pytest

from evosearch.errors import UserError
from evosearch.shipping import archive
from evosearch.shipping.data import Data
from evosearch.shipping.selection import code_in
from tests.harness.programs import run
from tests.unit.cli.commands import evosearch, spec_file

TRAINER = {"command": ["python", "train.py"], "args": ["$(x)"]}
KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\n" + "b3BlbnNzaC1rZXk" * 5 + "\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    spec_file(folder := tmp_path / "project", trainer=TRAINER)
    write(folder, {"train.py": "import sys\n"})
    monkeypatch.chdir(folder)
    return folder


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def git(folder, *words):
    settings = ["user.name=a", "user.email=a@example.org", "protocol.file.allow=always"]
    run("git", "-C", folder, *(word for setting in settings for word in ("-c", setting)), *words)


def manifests(*options, file="search.yaml"):
    outcome = evosearch("submit", file, "--dry-run", "-o", "yaml", *options)
    assert outcome.code == 0, outcome.err
    *secrets, search = map(json.loads, outcome.out.split("\n---\n"))
    parts = {each["metadata"]["name"]: base64.b64decode(each["data"]["part"]) for each in secrets}
    trainer = search["spec"]["trainer"]
    return trainer, [parts[f"evosearch-code-{part}"] for part in trainer.get("code", {}).get("parts", ())]


def sent(*options, **more):
    with tarfile.open(fileobj=io.BytesIO(b"".join(manifests(*options, **more)[1]))) as tar:
        return {member.name for member in tar if not member.isdir()}


@pytest.mark.parametrize("kind", ["plain", "repository", "everything committed"])
def test_keys_environments_and_links_that_lead_out_stay_at_home(project, kind):
    account = json.dumps({"type": "service_account", "private_key": KEY})
    keys = {".env": "A=1", "conf/.env.local": "A=1", "prod.env": "A=1", ".netrc": "", ".aws/config": ""}
    keys |= {"deploy": KEY, "conf/account.json": account, "cluster.yaml": "client-key-data: " + "QUJD" * 20}
    others = {
        "env/pyvenv.cfg": "",
        "conda/conda-meta/history": "",
        "runs/a/search.json": "",
        "runs/a/individuals.jsonl": "",
        "__pycache__/a": "",
    }
    harmless = {
        "pem.py": 'HEADER = "-----BEGIN PRIVATE KEY-----"',
        "credentials/__init__.py": "",
        "conf/search.json": "",
    }
    write(project, keys | others | harmless)
    write(project.parent, {"outside/key": "k"})
    links = {"out": "../outside", "absolute": project.parent / "outside/key", "indirect": "out/key"}
    for name, target in (links | {"inside": project / "train.py"}).items():
        (project / name).symlink_to(target)
    os.mkfifo(project / "pipe")
    if kind != "plain":
        git(project, "init")
    if kind == "everything committed":
        git(project, "add", "--force", ".")

    assert sent() == {"train.py", "inside", *harmless}
    listing = evosearch("submit", "search.yaml", "--dry-run")
    assert "inside -> train.py" in listing.out
    assert "deploy is not sent, since it may hold a key" in listing.err


@pytest.mark.parametrize("has_git", [False, True])
def test_ignore_files_mean_the_same_with_and_without_git(project, has_git):
    rules = {".gitignore": "*.log\r\n/top\r\nbuild/\r\n", "a/.gitignore": "!kept.log\nlocal\n"}
    rules |= {".evosearchignore": "\ufeffdocs/\n*.md\n", "a/.evosearchignore": "!notes.md\n"}
    goes = ["a/kept.log", "a/top", "local", "a/build", "a/notes.md", "é ü.txt", "-rf"]
    stays = ["x.log", "a/x.log", "top", "a/local", "build/kept.log", "docs/a.py", "README.md"]
    write(project, rules | dict.fromkeys(goes + stays, ""))
    if has_git:
        git(project, "init")
    assert sent() == {"train.py", ".gitignore", "a/.gitignore", *goes}


def test_each_repository_is_asked_what_it_ignores(project, tmp_path):
    write(
        tmp_path,
        {"library/model.py": "", "library/.gitignore": "token\n", "home/.config/git/ignore": "mine\n"},
    )
    for words in (["init"], ["add", "."], ["commit", "-m", "first"]):
        git(tmp_path / "library", *words)
    git(tmp_path, "init")
    write(tmp_path, {".gitignore": "from-above\n", ".git/info/exclude": "excluded\n"})
    git(project, "submodule", "add", str(tmp_path / "library"), "module")
    git(project, "clone", str(tmp_path / "library"), "nested")
    write(project, dict.fromkeys(["from-above", "excluded", "mine", "module/token", "nested/token"], "key"))
    write(project, {"nested/new.py": "", "deleted.py": ""})
    git(project, "add", "deleted.py")
    (project / "deleted.py").unlink()
    of_each = {f"{folder}/{name}" for folder in ("module", "nested") for name in ("model.py", ".gitignore")}
    assert sent() == {"train.py", "nested/new.py", *of_each}


def test_a_folder_that_the_repository_around_it_ignores_is_a_project_of_its_own(project, tmp_path):
    git(tmp_path, "init")
    write(tmp_path, {".gitignore": "*\n", "project/.gitignore": "token\n", "project/token": ""})
    assert sent() == {"train.py", ".gitignore"}


def test_nothing_is_sent_if_git_cannot_answer(project):
    write(project, {".git": "gitdir: /nowhere"})
    outcome = evosearch("submit", "search.yaml", "--dry-run")
    assert outcome.code == 2 and "git cannot tell what it ignores" in outcome.err


def test_a_folder_to_write_to_is_there_in_a_repository_too(project):
    git(project, "init")
    write(project, {".gitignore": "*.pt\ncache/\n", "models/old.pt": "", "cache/a": ""})
    (project / "logs").mkdir()
    assert code_in(project, {}).folders == ["logs", "models"]
    assert "git ignores them: cache, models/old.pt." in evosearch("submit", "search.yaml", "--dry-run").err


def test_which_folder_is_sent(project, tmp_path, monkeypatch):
    spec_file(project / "searches", trainer=TRAINER)
    assert "train.py" in sent(file="searches/search.yaml")
    spec_file(
        project / "image", trainer={"image": "mine", "command": ["python", "/app/train.py", "searches"]}
    )
    assert "code" not in manifests(file="image/search.yaml")[0]
    write(project, {"package/__main__.py": ""})
    assert "package/__main__.py" in sent("--set", "trainer.command=[python, -m, package]")
    assert manifests("--code", "..")[0]["code"]["workingDir"] == "project"
    monkeypatch.chdir(tmp_path)
    assert "train.py" in sent(file="project/search.yaml")
    monkeypatch.setenv("HOME", str(project))
    assert "holds your home folder" in evosearch("submit", "project/search.yaml", "--dry-run").err
    assert "train.py" in sent("--code", project, file="project/search.yaml")


def test_a_program_of_a_local_environment_becomes_the_images(project):
    write(project, {".venv/pyvenv.cfg": "", ".venv/bin/python3.12": "", "bin/python": ""})

    def program_for(written, *options):
        return manifests("--set", f"trainer.command=[{written}, train.py]", *options)[0]["command"][0]

    absolute = str(project / ".venv/bin/python3.12")
    assert program_for(".venv/bin/python3.12") == program_for(absolute) == "python3"
    assert program_for(absolute, "--set", "trainer.image=mine") == absolute
    assert program_for("bin/python") == "bin/python"


def test_what_the_trainer_needs_and_will_not_get_is_named(project):
    write(project, {".gitignore": "table.csv\n", "table.csv": "", "train.py": "open('table.csv')"})
    assert (
        "names table.csv, which is not sent since git ignores"
        in evosearch("submit", "search.yaml", "--dry-run").err
    )
    write(project, {".gitignore": "*.py\n"})
    outcome = evosearch("submit", "search.yaml", "--dry-run")
    assert outcome.code == 2 and "train.py: is the trainer's script, and is not sent" in outcome.err


@pytest.mark.parametrize("is_sparse", [True, False])
def test_a_large_folder_is_refused_with_its_largest_files(project, is_sparse):
    write(project, {"models/big.pt": random.Random(1).randbytes(0 if is_sparse else 21 * 2**20)})
    if is_sparse:
        os.truncate(project / "models/big.pt", 2**40)
    outcome = evosearch("submit", "search.yaml")
    assert outcome.code == 2 and "20 MiB" in outcome.err
    assert f"{'1.10 TB' if is_sparse else '22.0 MB'}  models/big.pt" in outcome.err


@pytest.mark.parametrize("seed", range(3))
def test_tar_unpacks_the_same_files_and_an_edit_changes_few_parts(project, tmp_path, seed):
    chance = random.Random(seed)
    sizes = [0, 512, 1_200_000, *(chance.randrange(100_000) for _ in range(80))]
    files = {f"{'deep' * 40}/{chance.random()} é$(x)": chance.randbytes(size) for size in sizes}
    write(project, files)
    (project / "train.py").chmod(0o700)
    (project / "checkpoints").mkdir()
    before = manifests()[1]
    assert max(map(len, before)) < 2**20

    (copy := tmp_path / "copy").mkdir()
    subprocess.run(["tar", "-xzof", "-"], input=b"".join(before), cwd=copy, check=True)
    assert {name: (copy / name).read_bytes() for name in files} == files
    assert os.access(copy / "train.py", os.X_OK) and (copy / "checkpoints").is_dir()

    os.utime(project / "train.py", (1, 1))
    spec_file(project, individuals=9, trainer=TRAINER)
    assert manifests()[1] == before
    write(project, {"a-new-first-file.py": "", "train.py": "edited"})
    assert 1 <= len(set(manifests()[1]) - set(before)) <= 4 < len(before)


def test_requirements_are_resolved_again_only_if_they_or_what_they_name_change(project, tmp_path):
    write(project, {"requirements.txt": "-r more/base.txt\n-e ./library[all]  # see .\n", "library/a.py": ""})
    write(project, {"more/base.txt": "-c pins.txt\nrich\n", "more/pins.txt": "rich==13\n"})

    def digest_after(files):
        write(project, files)
        return manifests("-r", "requirements.txt")[0]["code"]["requirements"]["digest"]

    assert digest_after({}) == digest_after({"train.py": "edited"})
    assert (
        len({digest_after({name: "edited"}) for name in ("train.py", "more/pins.txt", "library/a.py")}) == 3
    )
    write(tmp_path, {"elsewhere.txt": "rich"})
    assert manifests("-r", "../elsewhere.txt")[0]["code"]["requirements"]["file"] in sent(
        "-r", "../elsewhere.txt"
    )


@pytest.mark.parametrize("name", ["../escaped", "link/escaped", "{outside}/escaped"])
def test_a_download_cannot_write_outside_its_folder(tmp_path, name):
    entries = archive.header("link", tarfile.SYMTYPE, target=str(tmp_path))
    entries += archive.header(name.format(outside=tmp_path), tarfile.REGTYPE)
    (tmp_path / "a.tar").write_bytes(entries + archive.header("fine", tarfile.REGTYPE) + archive.END)
    archive.unpack(tmp_path / "a.tar", tmp_path / "folder", (warnings := []).append)
    assert {path.name for path in tmp_path.iterdir()} == {"a.tar", "folder"}
    assert (tmp_path / "folder/fine").exists() and warnings


def test_data_is_known_by_its_content_and_keeps_its_keys(project, tmp_path):
    write(project, {".gitignore": "*.wav\n", "corpus/a.wav": "aaaa", "corpus/.env": "A=1", "corpus/id": KEY})
    data = Data.in_folder(project / "corpus")
    assert list(data.selection.files) == ["a.wav"]
    assert Data.in_folder(shutil.copytree(project / "corpus", tmp_path / "copy")).digest == data.digest
    write(project, {"corpus/a.wav": "abaa"})
    os.utime(project / "corpus/a.wav", (1, 1))
    assert Data.in_folder(project / "corpus").digest != data.digest
    with pytest.raises(UserError, match="changed while it was being sent"):
        list(data.as_tar(["a.wav"]))
    (project / "corpus/b.wav").symlink_to(tmp_path / "copy/a.wav")
    with pytest.raises(UserError, match=r"b\.wav: is a link that leads out"):
        Data.in_folder(project / "corpus")
    assert code_in(project, {project / "corpus": "data"}).why_left_out("corpus/a.wav") == "data"
