"""A real cluster for tests and benchmarks.

Only the cluster in EVOSEARCH_TEST_KUBECONFIG is ever used. CONTRIBUTING.md lists the other settings, all of
which `hack/one-node-cluster run` makes.
"""

import contextlib
import json
import os
import shlex
import shutil
import time
import uuid
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import kubernetes
import pytest
import urllib3

from tests.harness.programs import ROOT, CommandFailed, program, run, unavailable

_TEST_LABEL = "evosearch.dev/test-namespace"
_SIZE = {"storage": "1Gi"}
_ACCESS = {"accessModes": ["ReadWriteMany", "ReadWriteOnce"], "storageClassName": ""}
_OURS = ("evosearch.dev", "v1alpha1")
_NOT_YET = (CommandFailed, LookupError, OSError, kubernetes.client.ApiException, urllib3.exceptions.HTTPError)
_NO_CLUSTER = (
    "no test cluster: as root, run `hack/one-node-cluster install` and then `make test`, "
    "or set EVOSEARCH_TEST_KUBECONFIG to a throwaway cluster as CONTRIBUTING.md shows for kind"
)


def wait_until(check, what="", timeout=90, interval=0.3):
    """The first true value of `check()`. A field or object that does not exist yet counts as false."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if last := check():
                return last
        except _NOT_YET as error:
            last = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what or check}; the last result was {last!r}")
        time.sleep(interval)


@dataclass(frozen=True)
class Api:
    """kubectl, for one cluster and at most one namespace."""

    kubeconfig: Path
    name: str = "default"

    wait_until = staticmethod(wait_until)

    @property
    def environment(self):
        """For a subprocess that should see this cluster as its own."""
        return os.environ | {"KUBECONFIG": str(self.kubeconfig)}

    def kubectl(self, *args, stdin=None, timeout=300):
        """Its output. A failure raises CommandFailed with kubectl's message."""
        target = (f"--kubeconfig={self.kubeconfig}", f"--namespace={self.name}")
        return run(program("kubectl"), *target, *args, stdin=stdin, timeout=timeout)

    def helm(self, *args):
        return run(program("helm"), f"--kubeconfig={self.kubeconfig}", f"--namespace={self.name}", *args)

    def apply(self, *objects):
        self.kubectl("apply", "--filename=-", stdin="\n".join(json.dumps(each) for each in objects))

    def get(self, *args):
        """One object, as in `get("evs", "tune")`."""
        return json.loads(self.kubectl("get", *args, "--output=json"))

    def items(self, *args):
        """A list of objects, as in `items("pods", "--selector=a=b")`."""
        return self.get(*args)["items"]

    def patch(self, kind, name, change, *flags):
        self.kubectl("patch", kind, name, "--type=merge", f"--patch={json.dumps(change)}", *flags)


@dataclass(frozen=True)
class Namespace(Api):
    def search(self, name):
        return _custom_objects(self.kubeconfig).get_namespaced_custom_object(
            *_OURS, self.name, "evolutionsearches", name, _request_timeout=60
        )

    def individuals(self, selector):
        """In the order of their indices."""
        found = _custom_objects(self.kubeconfig).list_namespaced_custom_object(
            *_OURS, self.name, "individuals", label_selector=selector, _request_timeout=60
        )
        return sorted(found["items"], key=lambda individual: individual["spec"]["index"])

    @property
    def volumes(self):
        return Path(os.environ.get("EVOSEARCH_TEST_VOLUMES", "/tmp/evosearch-test-volumes")) / self.name

    def volume(self, name, storage_class=""):
        """Makes a PersistentVolume for whichever claim comes next, and returns the folder behind it."""
        folder = self.volumes / name
        folder.mkdir(parents=True)
        folder.chmod(0o777)  # The kubelet applies no fsGroup to a hostPath.
        volume = f"{self.name}-{name}"
        self.apply(
            {
                "apiVersion": "v1",
                "kind": "PersistentVolume",
                "metadata": {"name": volume, "labels": {_TEST_LABEL: self.name}},
                "spec": _ACCESS
                | {
                    "storageClassName": storage_class,
                    "capacity": _SIZE,
                    "hostPath": {"path": str(folder), "type": "Directory"},
                },
            }
        )
        # A claim that arrives with its volume is only bound at the controller's next round, 15 s later.
        self.kubectl("wait", f"pv/{volume}", "--for=jsonpath={.status.phase}=Available", "--timeout=60s")
        return folder

    def claim(self, name):
        """Makes a PersistentVolumeClaim, and returns the folder behind it."""
        folder, volume = self.volume(name), f"{self.name}-{name}"
        self.apply(
            {
                "apiVersion": "v1",
                "kind": "PersistentVolumeClaim",
                "metadata": {"name": name},
                "spec": _ACCESS | {"resources": {"requests": _SIZE}, "volumeName": volume},
            },
        )
        self.kubectl("wait", f"pvc/{name}", "--for=jsonpath={.status.phase}=Bound", "--timeout=60s")
        return folder

    def quota(self, name, counted, most):
        """Makes a ResourceQuota, and returns when it is in force."""

        # The controller learns of a new CRD within 30 s, but looks at an older quota only after 5 minutes.
        def is_counted():
            self.kubectl("delete", "quota", name, "--ignore-not-found")
            self.kubectl("create", "quota", name, f"--hard={counted}={most}")
            time.sleep(1)
            return self.get("quota", name)["status"]["used"][counted]

        wait_until(is_counted, f"a count of {counted}")


@dataclass(frozen=True)
class Cluster(Api):
    @staticmethod
    def from_environment():
        return Cluster(Path(os.environ.get("EVOSEARCH_TEST_KUBECONFIG") or unavailable(_NO_CLUSTER)))

    @contextlib.contextmanager
    def namespace(self):
        """A new namespace that enforces Pod Security `restricted`, and is deleted afterwards."""
        namespace = Namespace(self.kubeconfig, f"test-{uuid.uuid4().hex[:8]}")
        labels = {"pod-security.kubernetes.io/enforce": "restricted", _TEST_LABEL: namespace.name}
        self.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace.name, "labels": labels}}
        )
        try:
            yield namespace
        finally:
            self.kubectl(
                "delete", "namespaces,pv", f"--selector={_TEST_LABEL}={namespace.name}", "--wait=false"
            )
            shutil.rmtree(namespace.volumes, ignore_errors=True)

    def install_crds(self):
        crds = f"--filename={ROOT / 'manifests/crds'}"
        self.kubectl("apply", "--server-side", "--force-conflicts", crds)
        wait_until(lambda: self.kubectl("wait", "--for=condition=Established", crds), "the CRDs")

    def load(self, image):
        """Copies a locally built image to the nodes, and returns its name."""
        run(*_command("EVOSEARCH_TEST_LOAD", "copies an image to the nodes"), image, timeout=900)
        return image

    @cached_property
    def python_image(self):
        """A small image with `python` and `sh`, for trainers that are scripts."""
        image = os.environ.get("EVOSEARCH_TEST_PYTHON_IMAGE")
        return self.load(image) if image else "docker.io/library/python:3.11-slim"

    def restart_api_server(self, down_seconds=0):
        """Kills the API server with SIGKILL, and returns when it is ready again."""
        run(*_command("EVOSEARCH_TEST_RESTART", "kills and restarts the API server"), down_seconds)


@cache
def _custom_objects(kubeconfig):
    """For what the tests poll most, since each start of kubectl takes a tenth of a second of CPU."""
    return kubernetes.client.CustomObjectsApi(kubernetes.config.new_client_from_config(str(kubeconfig)))


def _command(setting, purpose):
    return shlex.split(os.environ.get(setting) or unavailable(f"set {setting} to a command that {purpose}"))


@pytest.fixture(scope="session")
def cluster():
    return Cluster.from_environment()


@pytest.fixture
def namespace(cluster):
    with cluster.namespace() as namespace:
        yield namespace
