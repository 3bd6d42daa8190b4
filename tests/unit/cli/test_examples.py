import importlib.util

import pytest

from tests.harness.programs import ROOT, unavailable
from tests.unit.cli.commands import evosearch

EXAMPLES = ROOT / "manifests/examples"


@pytest.fixture(scope="module")
def workplace(tmp_path_factory):
    """Looks like the repository's root, after the example that 06-warm-start builds on."""
    folder = tmp_path_factory.mktemp("examples")
    (folder / "manifests").symlink_to(EXAMPLES.parent)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        assert (
            evosearch("run", EXAMPLES / "02-your-script.yaml", "--set", "budget.maxIndividuals=8").code == 0
        )
        yield folder


@pytest.mark.parametrize("file", sorted(EXAMPLES.rglob("*.yaml")), ids=lambda file: file.stem)
def test_every_example_is_valid_without_a_warning(workplace, file, monkeypatch):
    if (file.parent / "requirements.txt").exists():  # a project, which is run from its own folder
        monkeypatch.chdir(file.parent)
    outcome = evosearch("validate", file)
    assert (outcome.code, outcome.err) == (0, "")


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("0[3-9]-*.yaml")), ids=lambda file: file.stem)
def test_the_small_examples_run(workplace, file):
    assert evosearch("run", file, "--dir", file.stem, "--set", "budget.maxIndividuals=3").code == 0
    counts = evosearch("status", "--dir", file.stem, "-o", "json").json["counts"]
    assert counts["succeeded"] and not counts["failed"]


def test_the_demo_prints_the_best_network(workplace):
    if not importlib.util.find_spec("torch"):
        unavailable("the demo needs evosearch[trainer]")
    outcome = evosearch("run", EXAMPLES / "01-digits.yaml", "--set", "budget.maxIndividuals=1")
    assert outcome.code == 0 and "accuracy 0." in outcome.out and "softmax   rate" in outcome.out
