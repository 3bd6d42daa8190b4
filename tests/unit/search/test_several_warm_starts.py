"""A warm start from several searches, in the core and on each runner."""

import io
import json

import pytest

import evosearch
from evosearch.api import API_VERSION
from evosearch.api.errors import SpecError
from evosearch.api.reasons import Reason
from evosearch.kube.client import INDIVIDUALS, SEARCHES
from evosearch.search.export import export
from evosearch.sources import backup
from tests.fakes.api_server import copied
from tests.fakes.cluster import FakeCluster
from tests.unit.algorithms import searches
from tests.unit.algorithms.searches import PLANE, hill, optimized, real
from tests.unit.cli import commands


def peaked_at(x, scale=1, **more):
    """Five results, of which the one at x is the best."""
    return [{"parameters": {"x": x + d} | more, "score": scale * (9 - abs(d))} for d in range(-2, 3)]


def together(*exports):
    return [entry | {"source": source} for source, each in enumerate(exports) for entry in each]


# They differ in their scale and their parameters, and the last one's winner is out of today's range.
EARLIER = [peaked_at(3), peaked_at(8, 1000, dropout=0.5), peaked_at(21, 0.001)]
X = commands.numbers(1, 20)
WINNERS = [3, 8, 20]


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / f"{place}.json" for place in range(len(EARLIER))]
    for path, entries in zip(paths, EARLIER, strict=True):
        path.write_text(json.dumps(entries))
    return list(map(str, paths))


def own_values(entries):
    return [entry["parameters"]["x"] for entry in entries if entry["index"] >= 0]


def test_a_run_trains_the_winners_of_folders_and_exports_first(tmp_path, files):
    commands.results(tmp_path / "old", individuals=2, parameters=commands.numbers(11, 12))
    warm = {"files": [*files, str(tmp_path / "old/run")]}
    assert own_values(commands.results(tmp_path, individuals=4, parameters=X, warmStart=warm)) == [
        *WINNERS,
        12,
    ]


@pytest.mark.parametrize("algorithm", ["GA", "CMA-ES", "GP-UCB", "Random"])
def test_a_study_trains_the_winners_first_and_only_its_own_result_wins(files, algorithm):
    study = evosearch.Study(searches.spec(algorithm, X, 3, warmStart={"files": files}), progress=False)
    asked = []
    for trial in study:
        asked.append(trial.parameters["x"])
        study.tell(trial, -abs(trial.parameters["x"] - 7))
    assert asked == WINNERS and study.best["score"] == -1


class Neighbours(FakeCluster):
    @property
    def search(self):
        return self.api.objects[SEARCHES]["s"]

    def add_finished(self, name, x):
        with FakeCluster(budget={"maxIndividuals": 2}, parameters=commands.numbers(x - 1, x)) as other:
            other.train(lambda individual: individual.spec.parameters["x"])
        bodies = json.dumps([other.search, *other.api.objects[INDIVIDUALS].values()])
        search, *individuals = json.loads(bodies.replace(other.search["metadata"]["uid"], name))
        self.api.objects[SEARCHES][name] = search | {"metadata": search["metadata"] | {"name": name}}
        for body in individuals:
            body["metadata"]["name"] = f"{name}-{body['spec']['index']}"
            self.api.objects[INDIVIDUALS][body["metadata"]["name"]] = body


def test_the_operator_waits_for_every_search_and_a_backup_keeps_them_apart():
    warm = {"searches": ["march", "april"]}
    with Neighbours(parameters=X, budget={"maxIndividuals": 2}, warmStart=warm) as cluster:
        cluster.add_finished("march", 4)
        cluster.wait(20)
        assert "searches[1]: this namespace has no search april" in cluster.progressing.message
        cluster.add_finished("april", 9)
        cluster.wait(60)
        cluster.restart_operator()
        cluster.train()
        items = [cluster.search | {"kind": "EvolutionSearch"}]
        items += [body | {"kind": "Individual"} for body in cluster.api.objects[INDIVIDUALS].values()]
    text = json.dumps({"items": [item | {"apiVersion": API_VERSION} for item in copied(items)]})
    [saved] = backup.searches_in(io.BytesIO(text.encode()), "backup")
    found = {i.index: (i.spec.source, i.spec.parameters["x"]) for i in saved.individuals}
    assert found == {-1: (0, 4), -2: (1, 9), -3: (0, 3), -4: (1, 8), 0: (None, 4), 1: (None, 9)}


def test_submit_sends_the_results_of_each_file_apart(tmp_path, files):
    commands.spec_file(tmp_path, parameters=X, warmStart={"files": files})
    [file] = tmp_path.glob("*.yaml")
    outcome = commands.evosearch("submit", file, "--dry-run", "-o", "yaml")
    sent = json.loads(outcome.out.split("\n---\n")[-1])["spec"]["warmStart"]
    assert own_values(optimized(lambda _: 0, "GP-UCB", X, 3, warmStart=sent)) == WINNERS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "is no run folder"),
        ("[]", "no earlier"),
        ('[{"parameters": {"y": 1}, "score": 1}]', "in common"),
    ],
)
def test_an_error_names_the_file(tmp_path, files, content, cause):
    (tmp_path / "1.json").write_text(content)
    with pytest.raises(SpecError, match=rf"spec.warmStart.files\[1\]: .*{cause}"):
        optimized(lambda _: 0, "GP-UCB", X, warmStart={"files": files})


def test_too_many_searches_are_refused():
    with pytest.raises(SpecError, match="more than 10 searches"):
        optimized(lambda _: 0, "GP-UCB", X, warmStart={"individuals": together(*[peaked_at(3)] * 11)})


@pytest.fixture(scope="module")
def two():
    return [optimized(hill, "Random", PLANE, 20, seed=seed) for seed in (7, 8)]


def rescaled(entries, scale):
    return [{"parameters": each["parameters"], "score": scale(each["score"])} for each in entries]


@pytest.mark.parametrize("algorithm", ["GA", "GP-UCB"])
def test_the_scale_of_one_search_beside_another_says_nothing(two, algorithm):
    def proposals(scale):
        earlier = together(rescaled(two[0], lambda score: score + 50), rescaled(two[1], scale))
        return own_values(optimized(hill, algorithm, PLANE, 10, warmStart={"individuals": earlier}))

    assert proposals(lambda score: 1000 + 10 * score) == proposals(lambda score: score / 100 - 1000)


def test_each_search_is_confirmed_on_its_own_and_a_restart_changes_nothing(two):
    earlier = together(rescaled(two[0], lambda score: score + 50), two[1])
    document = searches.spec("GP-UCB", individuals=6, warmStart={"individuals": earlier})
    search, _ = searches.drive(document, hill)
    assert searches.genes(search) == searches.genes(searches.drive(document, hill, restart_every=1)[0])
    entries = export(search.history.warm_start + search.history.individuals)
    heir = searches.opened(
        searches.spec("Random", [real("x"), real("y")], warmStart={"individuals": entries})
    )
    assert len(heir.history.warm_start) == 6 + 19 and heir.history.warm_start[0].status.score < 1


def after(earlier, function, individuals, **how):
    document = searches.spec("GP-UCB", individuals=individuals, warmStart={"individuals": earlier})
    return searches.drive(document, function, **how)[0]


def test_a_search_whose_winner_loses_to_a_random_point_teaches_gp_ucb_nothing(two):
    backwards = sorted(rescaled(two[0], lambda score: 50 - score), key=lambda entry: -entry["score"])
    genes = searches.genes(after(backwards, hill, 10))
    assert genes == searches.genes(after([backwards[0], backwards[-1]], hill, 10))
    assert genes == searches.genes(after(backwards, hill, 10, restart_every=1))


def test_a_misleading_search_is_left_out_and_a_good_one_beside_it_is_kept(two):
    earlier = together(rescaled(two[0], lambda score: 50 - score), rescaled(two[1], lambda score: 50 + score))
    algorithm, _ = searches.gp_ucb_of(after(earlier, hill, 3), next_generation=4)
    assert {o.individual.spec.source for o in algorithm.sample.kept if o.index < 0} == {1}


def test_a_control_that_fails_is_replaced(two):
    trainings = iter([hill, lambda _: {}, hill])
    search = after(rescaled(two[0], lambda score: 50 - score), lambda values: next(trainings)(values), 3)
    _, observations = searches.gp_ucb_of(search, next_generation=4)
    assert not observations.needs_a_control and len(observations.refuted) == 20


def test_a_winner_whose_two_scores_agree_by_chance_does_not_confirm_a_misleading_search(two):
    worst = min(entry["score"] for entry in two[0])
    search = after(rescaled(two[0], lambda score: 2 * worst - score), hill, 2)
    _, observations = searches.gp_ucb_of(search, next_generation=3)
    assert len(observations.refuted) == len(observations.on_another_scale) == 20


def test_a_better_point_of_the_user_s_is_no_control(two):
    fields = {"warmStart": {"individuals": two[0]}, "initial": [{"x": 0.8, "y": 0.3}]}
    search, _ = searches.drive(searches.spec("GP-UCB", individuals=2, **fields), hill)
    _, observations = searches.gp_ucb_of(search, next_generation=3)
    assert observations.needs_a_control and not observations.on_another_scale


def test_a_second_control_follows_one_that_was_stopped_early(two):
    search, needs = after(two[0], hill, 1), []
    for index in (1, 2):
        search.history.put(searches.individual(index, phase="Stopped", reason=Reason.EARLY_STOPPED))
        needs.append(searches.gp_ucb_of(search)[1].needs_a_control)
    assert needs == [True, False]


def test_an_entry_of_initial_that_names_no_value_stands_for_one_individual(two):
    document = searches.spec("GP-UCB", individuals=3, warmStart={"individuals": two[0]}, initial=[{}])
    assert not searches.gp_ucb_of(searches.drive(document, hill)[0])[1].needs_a_control
