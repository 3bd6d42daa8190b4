"""A parent's folder in its child's pod, and finals on the real API server."""

from tests.cluster.searches import shell

CONTINUES = """
if [ -n "$EVOSEARCH_PARENT" ]; then
  cp "$EVOSEARCH_PARENT/weights" "$EVOSEARCH_OUTPUT" || exit
  if touch "$EVOSEARCH_PARENT/spoilt"; then exit 1; fi
fi
echo "$EVOSEARCH_INDIVIDUAL" >> "$EVOSEARCH_OUTPUT/weights"
echo score=`wc -l < "$EVOSEARCH_OUTPUT/weights"`
"""


def test_a_child_reads_its_parent_s_folder_and_cannot_write_to_it(apply, image, shared_operator):
    claim = shared_operator.namespace.claim("inherited")
    trainer = shell(image, CONTINUES, output={"claimName": "inherited"})
    algorithm = {"name": "PBT", "populationSize": 2, "pbt": {"perturb": ["x"]}}
    search = apply(trainer, algorithm=algorithm, individuals=3, parallelism=2)
    best = search.finished()["best"]
    parent = search.individuals()[2]["spec"]["inheritsFrom"]
    assert (claim / best["outputPath"] / "weights").read_text().split() == [parent, best["individual"]]


def test_finals_that_are_added_to_a_finished_search_decide_its_best(apply, image):
    search = apply(shell(image, "echo score=$((${1:-0} + EVOSEARCH_SEED % 2))"), parallelism=2)
    search.finished()
    search.edit(finals={"repeats": 2, "args": ["10"]})
    status = search.finished()
    [finalist] = status["finals"]
    assert status["best"]["score"] == finalist["score"] == 10.5
    assert sorted(run["score"] for run in finalist["runs"]) == [10, 11]
