"""An Experiment from the folder beside this file, changed in a line and imported."""

import json
from pathlib import Path

from evosearch.specfile import kubectl_yaml
from evosearch.specfile.documents import documents_in
from evosearch.specfile.overrides import overridden
from tests.unit.cli.commands import evosearch

EXPERIMENTS = Path(__file__).parent / "experiments"
JOB = "trialTemplate.trialSpec"
POD = f"{JOB}.spec.template.spec"
PRIMARY = f"{POD}.containers[training]"


def experiment(changes, name="usual"):
    """`changes` has a value for each path below the spec; None removes the field."""
    [document] = documents_in(EXPERIMENTS / f"{name}.yaml")
    settings = [f"{path}={json.dumps(value)}" for path, value in changes.items()]
    return document | {"spec": overridden(document["spec"], settings)}


def importing(folder, changes, name="usual"):
    file = folder / "experiment.yaml"
    file.write_text(kubectl_yaml.dump(experiment(changes, name)))
    return evosearch("import", "katib", file)


def imported(folder, changes, name="usual"):
    """The spec, and what was stated. The search is left in search.yaml."""
    outcome = importing(folder, changes, name)
    assert outcome.code == 0, outcome.err
    (folder / "search.yaml").write_text(outcome.out)
    return documents_in(folder / "search.yaml")[0]["spec"], outcome.err


def settings(**values):
    return [{"name": name, "value": value} for name, value in values.items()]
