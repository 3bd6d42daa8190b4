"""What a cluster's administrator gives the users of `submit`: an account, and an index of packages."""

import importlib.metadata
import json
import os
import zipfile


def environment_of_a_user(namespace, role, folder):
    """Whose kubeconfig has this built-in role in the namespace, and no other right."""
    namespace.kubectl("create", "serviceaccount", role)
    account = f"--serviceaccount={namespace.name}:{role}"
    namespace.kubectl("create", "rolebinding", role, f"--clusterrole={role}", account)
    config = json.loads(namespace.kubectl("config", "view", "--minify", "--flatten", "--output=json"))
    config["users"][0]["user"] = {"token": namespace.kubectl("create", "token", role).strip()}
    config["contexts"][0]["context"]["namespace"] = namespace.name
    (file := folder / f"kubeconfig-{role}").write_text(json.dumps(config))
    return os.environ | {"KUBECONFIG": str(file)}


def write_wheel(package, folder):
    """Packs a package of this environment again, which must be pure Python."""
    installed = importlib.metadata.distribution(package)
    with zipfile.ZipFile(folder / f"{package}-{installed.version}-py3-none-any.whl", "w") as wheel:
        for file in installed.files:
            if file.suffix != ".pyc":
                wheel.writestr(str(file), file.read_binary())


def serve_wheel(cluster, namespace, package):
    """Starts a pod that serves the package, and returns the variables with which pip finds it there."""
    write_wheel(package, namespace.claim("wheels"))
    container = {
        "name": "index",
        "image": cluster.python_image,
        "command": ["python", "-m", "http.server", "--directory=/wheels"],
        "volumeMounts": [{"name": "wheels", "mountPath": "/wheels"}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    spec = {
        "containers": [container],
        "volumes": [{"name": "wheels", "persistentVolumeClaim": {"claimName": "wheels"}}],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 1,
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "terminationGracePeriodSeconds": 0,
    }
    namespace.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "index"}, "spec": spec})
    address = namespace.wait_until(lambda: namespace.get("pod", "index")["status"]["podIP"], "the index")
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": f"http://{address}:8000", "PIP_TRUSTED_HOST": address}
