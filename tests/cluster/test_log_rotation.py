"""The real kubelet rotates a real log, and the operator is restarted before the trainer ends."""

from tests.cluster.searches import apply_search, choice, shell

TRAINER = r"""
echo score=0.9
until [ -e /data/seen ]; do sleep 0.2; done
echo score=0.99
[ -e /data/go ] || yes "$(printf '\r 50%%|#####     | 1/2 %01000d' 0)" | head -c 12000000
echo
until [ -e /data/go ]; do sleep 0.2; done
echo "$1"
"""


def test_a_trainer_whose_best_score_was_rotated_away_unread_is_trained_again(operator, image):
    namespace = operator.namespace
    gate = namespace.claim("gate")
    search = apply_search(
        namespace,
        shell(image, TRAINER, "$(ending)", data={"claimName": "gate"}),
        objective={"metric": "score", "aggregate": "Best"},
        parameters=choice("ending", "score=0.4", "done"),
        individuals=2,
        parallelism=2,
    )
    namespace.wait_until(lambda: [r["curve"]["scores"] for r in search.results()] == [[0.9]] * 2)
    operator.kill()
    (gate / "seen").touch()
    for pod in search.children("pods"):
        logs = ("logs", pod["metadata"]["name"], "--limit-bytes=20")
        namespace.wait_until(lambda logs=logs: "score" not in namespace.kubectl(*logs), "the rotation")
    (gate / "go").touch()
    operator.start()
    search.finished()
    results = {result["ending"]: result for result in search.results()}
    assert {ending: (r["score"], r["attempts"]) for ending, r in results.items()} == {
        "score=0.4": (0.99, 2),
        "done": (0.99, 2),
    }
