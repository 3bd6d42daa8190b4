"""Users who have one of the chart's roles in a namespace, and nothing else."""

import json

import yaml

from tests.harness.chart import render


def kubeconfig_with_role(namespace, role, folder):
    """`role` is view or edit."""
    [rules] = [each["rules"] for each in render() if each["metadata"]["name"] == f"evosearch-{role}"]
    metadata, group = {"name": role}, "rbac.authorization.k8s.io"
    binding = {
        "roleRef": {"apiGroup": group, "kind": "Role", "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": role}],
    }
    namespace.apply(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
        {"apiVersion": f"{group}/v1", "kind": "Role", "metadata": metadata, "rules": rules},
        {"apiVersion": f"{group}/v1", "kind": "RoleBinding", "metadata": metadata} | binding,
    )
    config = yaml.safe_load(namespace.kubectl("config", "view", "--minify", "--flatten"))
    config["users"][0]["user"] = {"token": namespace.kubectl("create", "token", role).strip()}
    file = folder / f"kubeconfig-{role}"
    file.write_text(json.dumps(config))
    return file
