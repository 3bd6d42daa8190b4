"""Which cluster and namespace the user means: the same that kubectl would take."""

import os
from pathlib import Path

import yaml
from kubernetes import client
from kubernetes.config import ConfigException, incluster_config, kube_config

from evosearch.api.errors import suggestion
from evosearch.errors import UserError


def load(settings: client.Configuration, context: str | None) -> str:
    """Fills in the address and the credentials, and returns the default namespace."""
    paths = os.environ.get("KUBECONFIG") or "~/.kube/config"
    try:
        files = kube_config.KubeConfigMerger(paths)
        if files.config is not None:
            return _from_files(files, settings, context)
        if "KUBERNETES_SERVICE_HOST" in os.environ and not os.environ.get("KUBECONFIG") and not context:
            incluster_config.load_incluster_config(settings)
            return Path(incluster_config.SERVICE_TOKEN_FILENAME).with_name("namespace").read_text().strip()
    except (ConfigException, yaml.YAMLError, AttributeError, KeyError, TypeError) as error:
        raise UserError(f"{paths}: cannot be used as a kubeconfig: {error}") from None
    raise UserError(f"no cluster to ask, since there is no {paths}; for a run folder, use --dir")


def _from_files(
    files: kube_config.KubeConfigMerger, settings: client.Configuration, context: str | None
) -> str:
    # kubectl takes the first file's current context, where this client would take the last one's.
    for file in files.config_files.values():
        context = context or file.get("current-context")
    names = [entry["name"] for entry in files.config.value["contexts"]]
    if not context:
        raise UserError("the kubeconfig has no current context; name one with --context")
    if context not in names:
        raise UserError(f"the kubeconfig has no context {context}{suggestion(context, names)}")
    loader = kube_config.KubeConfigLoader(files.config, active_context=context, config_base_path=None)
    loader.load_and_set(settings)
    return loader.current_context["context"].get("namespace") or "default"
