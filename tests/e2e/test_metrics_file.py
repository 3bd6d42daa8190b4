"""Several searches at once whose trainers report to files, since each pod takes seconds."""

from tests.cluster.searches import AppliedSearch, apply_search, choice, pod_template, shell
from tests.unit.katib.importing import PRIMARY, importing

QUICK = 'printf "epoch,score\\n1,0.1\\n2,0.5" >m.csv; echo score=99'
RESUMES = """
if [ -e m.csv ]; then echo 3,0.7 >>m.csv; exit; fi
printf "epoch,score\\n1,0.6\\n2,0.9\\n" >m.csv; exec sleep 600
"""
WRITES_ONCE = '[ -e m.csv ] && exit; printf "epoch,score\\n1,0.9\\n" >m.csv; exec sleep 600'
TRAILS = 'echo trailing; printf "epoch,score\\n1,$1\\n2,$1\\n" >m.csv; [ $1 = 9 ] || exec sleep 600'


def test_scores_come_from_files(cluster, release, namespace):
    image, kept = cluster.python_image, {"output": {"claimName": "output"}}
    namespace.claim("output")

    def apply(script, spec=None, **trainer):
        script = f'umask 077; cd "$EVOSEARCH_OUTPUT"; {script}'
        fields = {"metricsFile": "*.csv", "jobTemplate": pod_template(terminationGracePeriodSeconds=20)}
        return apply_search(namespace, shell(image, script, "$(x)", **fields | trainer), **spec or {})

    restricted = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    proxy = {"name": "proxy", "image": image, "command": ["sleep", "600"], "securityContext": restricted}
    stopping = {
        "individuals": 2,
        "parameters": choice("x", 9, 1),
        "initial": [{"x": 9}],
        "earlyStopping": {"reductionFactor": 2},
    }
    quick, missing = apply(QUICK), apply("touch m.json")
    beside_a_proxy = apply(
        QUICK, jobTemplate=pod_template({"securityContext": {"runAsUser": 7}}, containers=[proxy])
    )
    resumed = apply(RESUMES, {"objective": {"metric": "score", "aggregate": "Best"}}, **kept)
    done_already, stopped = apply(WRITES_ONCE, **kept), apply(TRAILS, stopping)

    for search in (resumed, done_already):
        namespace.wait_until(lambda search=search: 0.9 in search.results()[0]["curve"]["scores"], timeout=240)
        search.evict(search.pod())

    def last_of(search):
        search.finished(timeout=240)
        return search.results()[-1]

    for search in (quick, beside_a_proxy):
        result = last_of(search)
        assert (result["score"], result["curve"]["scores"], result["logTail"]) == (
            0.5,
            [0.1, 0.5],
            "score=99",
        )
    assert "The folder holds m.json" in missing.waiting_for("ScoreUnclear")
    assert (last_of(resumed)["score"], last_of(resumed)["curve"]["scores"]) == (0.9, [0.6, 0.9, 0.7])
    assert last_of(done_already)["score"] == 0.9
    assert (last_of(stopped)["reason"], last_of(stopped)["logTail"]) == ("EarlyStopped", "trailing")


def test_an_imported_katib_experiment_runs(cluster, release, namespace, tmp_path):
    # The script names the file itself, as most do, so it needs the folder that Katib mounts.
    script = """cd /katib; for value in ${trialParameters.units}0 1; do
        echo "{metricName: accuracy, metricValue: $value}" >> metrics.log; done"""
    changes = {f"{PRIMARY}.image": cluster.python_image, f"{PRIMARY}.args": [script]}
    outcome = importing(tmp_path, changes, "file-collector")
    assert "grid becomes Random" in outcome.err
    uid = namespace.kubectl("apply", "--filename=-", "--output=jsonpath={.metadata.uid}", stdin=outcome.out)
    search = AppliedSearch(namespace, "from-file", uid)
    assert search.finished(timeout=240)["best"]["parameters"] == {"width": 3}
    assert {result["width"]: result["score"] for result in search.results()} == {1: 10, 2: 20, 3: 30}
