"""What the operator's account, a trainer's token and the roles for people allow."""

import json

import pytest

from tests.e2e.searches import Gate, individuals, script, search, succeeded, wait_for_counts
from tests.harness.cluster import Api
from tests.harness.programs import CommandFailed

TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token"


def holder_of(token, namespace, path):
    settings = json.loads(namespace.kubectl("config", "view", "--minify", "--flatten", "--output=json"))
    settings["users"][0]["user"] = {"token": token}
    path.write_text(json.dumps(settings))
    return Api(path, namespace.name)


def rights_of(api):
    review = {"kind": "SelfSubjectRulesReview", "spec": {"namespace": api.name}}
    path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
    status = json.loads(api.kubectl("create", f"--raw={path}", "--filename=-", stdin=json.dumps(review)))[
        "status"
    ]
    return status["resourceRules"] + status["nonResourceRules"]


def test_a_trainers_token_can_do_nothing_but_report(cluster, release, namespace, tmp_path):
    gate = Gate(cluster, namespace, report="Status")
    gate.let_end(1)
    namespace.apply(*(search(name, gate.trainer, parallelism=1) for name in ("mine", "other")))
    for name in ("mine", "other"):
        wait_for_counts(namespace, name, succeeded=1, running=1)
    own = individuals(namespace, "mine")[1]["metadata"]["name"]
    (pod,) = namespace.items("pods", f"--selector=evosearch.dev/individual={own}")
    token = namespace.kubectl("exec", pod["metadata"]["name"], "--", "cat", TOKEN)
    trainer = holder_of(token, namespace, tmp_path / "trainer")
    anybody = holder_of(namespace.kubectl("create", "token", "default"), namespace, tmp_path / "anybody")

    common = rights_of(anybody)
    assert [rule for rule in rights_of(trainer) if rule not in common] == [
        {
            "apiGroups": ["evosearch.dev"],
            "resources": ["individuals/status"],
            "resourceNames": [own],
            "verbs": ["patch"],
        }
    ]

    gate.let_end(2)
    succeeded(namespace, "mine")
    (role,) = namespace.items("roles", "--selector=evosearch.dev/search=mine")
    assert not role.get("rules")


def test_the_operators_rights_suffice_when_things_go_wrong(cluster, release, namespace):
    """Only a fault makes it list Events and delete pods."""
    template = {"spec": {"template": {"spec": {"serviceAccountName": "late"}}}}
    gate = Gate(cluster, namespace, report="Status", jobTemplate=template)
    namespace.apply(search("tune", gate.trainer, budget={"maxIndividuals": 1}))
    refused = '--for=jsonpath={.status.conditions[?(@.type=="Progressing")].reason}=PodRefused'
    namespace.kubectl("wait", "evs/tune", refused, "--timeout=120s")

    namespace.kubectl("create", "serviceaccount", "late")
    wait_for_counts(namespace, "tune", running=1)
    (orphan,) = namespace.items("pods")
    namespace.kubectl("delete", "jobs", "--all", "--cascade=orphan")
    namespace.kubectl("wait", f"pod/{orphan['metadata']['name']}", "--for=delete", "--timeout=120s")

    gate.let_end(1)
    assert succeeded(namespace, "tune")["counts"]["succeeded"] == 1
    assert namespace.items("events", "--field-selector=involvedObject.kind=EvolutionSearch")


def test_the_operator_may_read_the_user_that_a_namespace_assigns(cluster, release, namespace):
    cluster.kubectl("annotate", "namespace", namespace.name, "openshift.io/sa.scc.uid-range=1000680000/10000")
    trainer = script(cluster, "import os; print('score =', os.getuid())")
    namespace.apply(search("assigned", trainer, budget={"maxIndividuals": 1}))
    assert succeeded(namespace, "assigned")["best"]["score"] == 1000680000


def test_a_trainer_that_only_prints_gets_no_token(cluster, release, namespace):
    source = f"import os; print('score =', int(os.path.exists({TOKEN!r})))"
    namespace.apply(search("plain", script(cluster, source), budget={"maxIndividuals": 1}))
    assert succeeded(namespace, "plain")["best"]["score"] == 0


@pytest.mark.parametrize(
    ("role", "writes"),
    [("evosearch-view", False), ("view", False), ("evosearch-edit", True), ("edit", True), ("admin", True)],
)
def test_a_role_reads_or_also_writes_searches_and_never_writes_results(
    cluster, release, namespace, role, writes
):
    def may(*request):
        try:
            return namespace.kubectl("auth", "can-i", *request, "--as=ada").strip() == "yes"
        except CommandFailed as refusal:
            assert "\nno" in str(refusal)
            return False

    namespace.kubectl("create", "rolebinding", "ada", f"--clusterrole={role}", "--user=ada")
    namespace.wait_until(lambda: may("list", "evolutionsearches"), "the binding to hold")
    assert may("watch", "individuals")
    assert [may(verb, "evolutionsearches") for verb in ("create", "patch", "delete")] == [writes] * 3
    assert not may("create", "individuals")
    assert not may("patch", "individuals", "--subresource=status")
    assert not may("patch", "evolutionsearches", "--subresource=status")
