import pytest

from tests.cluster.operator_process import OperatorProcess
from tests.cluster.searches import apply_search
from tests.cluster.stand_in_kubelet import StandInKubelet


@pytest.fixture(scope="session")
def crds(cluster):
    cluster.install_crds()


@pytest.fixture(scope="session")
def image(cluster):
    return cluster.python_image


@pytest.fixture
def operator(crds, namespace, tmp_path):
    """An operator that serves `namespace` alone, for a test that kills it or changes the namespace."""
    with OperatorProcess(namespace, tmp_path / "operator.log") as process:
        yield process
    print(process.log.read_text()[-10_000:])


@pytest.fixture(scope="session")
def shared_operator(crds, cluster, tmp_path_factory):
    log = tmp_path_factory.mktemp("operator") / "operator.log"
    with cluster.namespace() as namespace, OperatorProcess(namespace, log) as process:
        yield process


@pytest.fixture(autouse=True)
def _restart_the_shared_operator(request):
    """As a kubelet would. It ends when another test takes a CRD away."""
    if "shared_operator" in request.fixturenames:
        operator = request.getfixturevalue("shared_operator")
        if operator.process.poll() is not None:
            operator.start()


@pytest.fixture
def apply(shared_operator):
    """Applies a search for the shared operator, and deletes it afterwards."""
    namespace, searches = shared_operator.namespace, []
    logged = shared_operator.log.stat().st_size

    def apply(*args, **spec):
        searches.append(apply_search(namespace, *args, **spec))
        return searches[-1]

    yield apply
    for search in searches:
        namespace.kubectl("delete", "evs", search.name, "--ignore-not-found", "--wait=false")
    print(shared_operator.log.read_bytes()[logged:][-10_000:].decode(errors="replace"))


@pytest.fixture
def kubelet(shared_operator):
    with StandInKubelet(shared_operator.namespace) as stand_in:
        yield stand_in
