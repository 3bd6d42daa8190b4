"""The images and the chart, installed on a real cluster."""

import contextlib
import json
import os
import tempfile
from dataclasses import dataclass

from tests.harness.chart import CHART
from tests.harness.cluster import Namespace
from tests.harness.programs import ROOT, run

TAG = os.environ.get("EVOSEARCH_TEST_TAG", "test")


def build_image(cluster, part):
    """Builds the "operator" or the "trainer", copies it to the node, and returns its name."""
    run("make", f"--directory={ROOT}", f"{part}-image", "REGISTRY=localhost", f"TAG={TAG}", timeout=1800)
    return cluster.load(f"localhost/evosearch-{part}:{TAG}")


def remove_crds(cluster):
    """Helm would refuse CRDs that an earlier release or kubectl left."""
    cluster.kubectl("delete", "--ignore-not-found", f"--filename={ROOT / 'manifests/crds'}")


@dataclass(frozen=True)
class Release:
    home: Namespace

    def upgrade(self, values=None, chart=CHART):
        """Installs or upgrades, and returns when the new pods are ready."""
        with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
            json.dump({"image": {"tag": TAG}} | (values or {}), file)
            file.flush()
            self.home.helm("upgrade", "--install", "evosearch", chart, f"--values={file.name}")
        self.home.kubectl("rollout", "status", "deployment/evosearch", "--timeout=180s")

    def uninstall(self):
        self.home.helm("uninstall", "evosearch", "--ignore-not-found")
        self.home.wait_until(lambda: not self.pods(), "the operator's pods to go")

    def pods(self):
        return self.home.items("pods", "--selector=app.kubernetes.io/name=evosearch")

    def log(self):
        return self.home.kubectl("logs", "--selector=app.kubernetes.io/name=evosearch", "--tail=-1")


@contextlib.contextmanager
def installed(cluster, values=None, chart=CHART):
    """The only release on the cluster, in a namespace of its own."""
    remove_crds(cluster)
    with cluster.namespace() as home:
        release = Release(home)
        try:
            release.upgrade(values, chart)
            yield release
        finally:
            print(release.log())  # pytest shows it after a failure
            release.uninstall()
