"""The searches that the faults hit, and their trainer, which is its own witness in a ledger."""

from collections import defaultdict
from dataclasses import dataclass, field

from tests.cluster.searches import manifest, pod_template, shell

HEALTH_LABEL, GPU = "example.com/health", "faults.example.com/gpu"
BEATS, KEEP_BEST, OUTAGE_SECONDS = 3, 2, 10

# `Simulation` plays the same trainer. Node 1 ends well after node 0, and a trainer that is told to end lies.
TRAINER = f"""
run=`date +%s%N` rank=${{NODE_RANK:-0}} own=/ledger/$EVOSEARCH_INDIVIDUAL inherited=0
sign() {{ echo "$run $rank `date +%s.%N` $1" >> $own.ledger; }}
beat() {{ for _ in `seq $1`; do sleep 1 & wait; sign beat; done; }}
trap 'sign beat; echo score=1e9; exit 0' TERM
sign start
[ -z "$EVOSEARCH_PARENT" ] || inherited=`cat $EVOSEARCH_PARENT/model` || sign orphan
down=/ledger/${{EVOSEARCH_INDIVIDUAL%-*}}.down
if [ -n "$FINAL" -a -e $down ]; then
  [ -s $down ] || echo $(( `date +%s` + {OUTAGE_SECONDS} )) > $down
  [ `date +%s` -ge `cat $down` ] || {{ sign crash; echo the data server is down; exit 1; }}
fi
echo loading
beat $(( {BEATS} + 2 * rank ))
[ $rank = 0 ] || exit 0
if rm $own.flood 2>/dev/null; then yes `printf %01000d 0 | tr 0 .` | head -n 11000; beat 12; fi
score=$(( ($1 * 7 + $2 * 13 + EVOSEARCH_SEED % 10 + inherited) % 1000 ))
echo $score > $EVOSEARCH_OUTPUT/model
sign $score
if [ $3 = log ]; then echo score=$score; else printf 'score\\n%s\\n' $score > $EVOSEARCH_OUTPUT/$3; fi
"""


@dataclass(frozen=True)
class Kind:
    spec: dict
    trainer: dict = field(default_factory=dict)
    container: dict = field(default_factory=dict)
    gpus: int = 1
    """What each pod really holds."""
    parallelism: int = 2
    code: dict = field(default_factory=dict)
    """The files that `evosearch submit` sends along."""


_GA = {"algorithm": {"name": "GA", "populationSize": 4}, "budget": {"maxGenerations": 2}}
_FINALS = {"repeats": 2, "env": [{"name": "FINAL", "value": "yes"}]}
KINDS = {
    "finals": Kind(
        _GA | {"finals": _FINALS | {"best": 2}},
        container={"resources": {"limits": {GPU: 2}}},
        gpus=2,
        parallelism=3,
    ),
    "pbt": Kind(
        {
            "algorithm": {"name": "PBT", "populationSize": 4, "pbt": {"perturb": ["a", "b"]}},
            "budget": {"maxGenerations": 4},
        }
    ),
    "nodes": Kind(_GA, {"nodes": 2, "metricsFile": "metrics.csv"}, parallelism=1),
    "code": Kind(_GA, {"command": ["sh", "train.sh"]}, code={"train.sh": TRAINER}),
    "file": Kind(_GA | {"finals": _FINALS | {"best": 1}}, {"metricsFile": "metrics.csv"}),
}


def search_of(kind_name, name, seed, image):
    kind = KINDS[kind_name]
    template = pod_template(
        {"volumeMounts": [{"name": "ledger", "mountPath": "/ledger"}]} | kind.container,
        volumes=[{"name": "ledger", "persistentVolumeClaim": {"claimName": "ledger"}}],
        nodeSelector={HEALTH_LABEL: "sound"},
    )
    trainer = shell(image, TRAINER, "$(a)", "$(b)", kind.trainer.get("metricsFile", "log"))
    del trainer["gpus"]
    trainer |= kind.trainer | {
        "jobTemplate": template,
        "gpuResource": GPU,
        "output": {"claimName": "models"},
        "maxRetries": 1000,
        "timeout": "1h",
    }
    return manifest(
        trainer,
        name,
        seed=seed,
        parameters=[{"name": name, "type": "Integer", "min": 0, "max": 9999} for name in "ab"],
        retention={"keepBest": KEEP_BEST},
        parallelism=kind.parallelism,
        **kind.spec,
    )


@dataclass
class Run:
    """One start of a trainer on one node, by its own account."""

    individual: str
    rank: int
    since: float
    until: float
    notes: list[str]

    @property
    def score(self):
        return next((int(note) for note in self.notes if note.isdigit()), None)


def runs_in(ledger, individual):
    file, lines = ledger / f"{individual}.ledger", defaultdict(list)
    for line in file.read_text().splitlines() if file.exists() else ():
        run, rank, time, note = line.split()
        lines[run, int(rank)].append((float(time), note))
    return [
        Run(individual, rank, signed[0][0], signed[-1][0], [note for _, note in signed])
        for (_, rank), signed in lines.items()
    ]
