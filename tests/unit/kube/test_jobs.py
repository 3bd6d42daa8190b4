import pytest

from evosearch.kube.names import Owner
from evosearch.kube.settings import Settings
from evosearch.kube.workload.jobs import Circumstances, trainer_job
from tests import builders

OWNER = Owner("team", "tune", "0123456789")
SETTINGS = Settings(image_pull_secrets=("pull",))


def pod_and_container(pod=None, container=None, **trainer):
    template = {"containers": [{"name": "trainer"} | (container or {})]} | (pod or {})
    search = builders.search(
        trainer={"args": ["a"], "jobTemplate": {"spec": {"template": {"spec": template}}}} | trainer
    )
    job = trainer_job(SETTINGS, OWNER, search, builders.first_individual(search), Circumstances("bundled:1"))
    return job["spec"]["template"]["spec"], job["spec"]["template"]["spec"]["containers"][0]


def test_the_template_is_merged_by_name_and_the_trainer_wins():
    secret = {"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}
    _, container = pod_and_container(
        container={
            "image": "overruled",
            "env": [secret, secret | {"name": "WIDTH"}],
            "resources": {"limits": {"memory": "1Gi", "nvidia.com/gpu": 8}},
        },
        image="own",
        env=[{"name": "WIDTH", "value": "3"}],
    )
    assert container["image"] == "own"
    assert secret in container["env"] and {"name": "WIDTH", "value": "3"} in container["env"]
    assert container["resources"]["limits"] == {"memory": "1Gi", "nvidia.com/gpu": "1"}


def test_only_the_bundled_image_gets_the_installs_secrets_and_an_account():
    bundled, container = pod_and_container()
    assert (container["image"], bundled["imagePullSecrets"]) == ("bundled:1", [{"name": "pull"}])
    assert bundled["serviceAccountName"] == "tune-01234567"
    assert not pod_and_container(image="own")[0].keys() & {"imagePullSecrets", "serviceAccountName"}


@pytest.mark.parametrize(
    ("asked", "user", "non_root"),
    [({}, 65532, True), ({"runAsUser": 7}, 7, True), ({"runAsUser": 0}, 0, None)],
)
def test_a_template_may_choose_the_user(asked, user, non_root):
    security = pod_and_container({"securityContext": asked})[0]["securityContext"]
    assert (security["runAsUser"], security.get("runAsNonRoot")) == (user, non_root)


def test_the_templates_own_group_stays_and_its_python_path_is_saved_for_calls():
    own = [{"name": "WANDB_RUN_GROUP", "value": "mine"}, {"name": "PYTHONPATH", "value": "/src"}]
    pod, container = pod_and_container(container={"env": own}, image="own", report="Calls")
    variables = {variable["name"]: variable["value"] for variable in container["env"]}
    assert (variables["WANDB_RUN_GROUP"], variables["PYTHONPATH"]) == ("mine", "/evosearch/calls")
    assert own[1] in pod["initContainers"][0]["env"] and "command" not in container


def test_one_claim_for_data_and_output_is_one_volume():
    pod, container = pod_and_container(data={"claimName": "c"}, output={"claimName": "c"})
    assert sum("persistentVolumeClaim" in volume for volume in pod["volumes"]) == 1
    assert {"name": "evosearch-output", "mountPath": "/data", "readOnly": True} in container["volumeMounts"]
