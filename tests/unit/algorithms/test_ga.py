"""The GA's operators against the paper, and its schedules."""

from collections import Counter

import numpy as np
import pytest

from evosearch.algorithms import variation
from evosearch.algorithms.ga import selection
from evosearch.api.errors import SpecError
from evosearch.search import checked_spec
from evosearch.space import Space
from tests.unit.algorithms.searches import (
    NOW,
    PLANE,
    PUBLISHED_GA,
    arbitrary,
    choice,
    drive,
    hill,
    integer,
    opened,
    optimized,
    real,
    scored,
    spec,
)

GRAPH = [{"name": "network", "type": "NucleusGraph", "frames": 3, "maxNuclei": 3}]


def ga(size=6, **settings):
    return {"name": "GA", "populationSize": size, "ga": settings}


def space_of(parameters):
    return Space(checked_spec(spec(parameters=parameters)).parameters)


def winners(settings, pool, rounds):
    checked, rng = checked_spec(spec(ga(**settings))), np.random.default_rng(0)
    ranked = selection.ranked(checked, pool)
    return Counter(selection.tournament(checked, ranked, rng).index for _ in range(rounds))


def test_a_tournament_is_the_best_of_four_drawn_at_random():
    won = winners({}, [scored(rank, -rank) for rank in range(5)], 4000)
    chances = [((5 - rank) ** 4 - (4 - rank) ** 4) / 5**4 for rank in range(5)]
    assert [won[rank] / 4000 for rank in range(5)] == pytest.approx(chances, abs=0.02)


@pytest.mark.parametrize(("goals", "drawn"), [([], 12), ([{"metric": "size"}], 4)])
def test_a_large_population_has_larger_tournaments_unless_it_seeks_a_front(goals, drawn):
    checked = checked_spec(spec({"name": "GA", "populationSize": 62}, PLANE, secondaryObjectives=goals))
    pool, rng = [scored(rank, -rank) for rank in range(20)], np.random.default_rng(0)
    won = Counter(selection.tournament(checked, pool, rng).index for _ in range(2000))
    assert won[0] / 2000 == pytest.approx(1 - 0.95**drawn, abs=0.03)


@pytest.mark.parametrize(
    ("rule", "score", "size", "beats_the_top"),
    [
        ("preferSmaller", 0.781, 89, True),
        ("preferSmaller", 0.779, 10, False),
        ("preferSmaller", 0.799, 90, False),
        ("weighSize", 0.8 * 0.951, 50, True),
        ("weighSize", 0.8 * 0.949, 50, False),
        ("weighSize", 0.8 * 0.95, 49, True),
        ("weighSize", 0.8 * 0.95, 51, False),
    ],
)
def test_size_decides_exactly_where_the_paper_says(rule, score, size, beats_the_top):
    pool = [scored(0, 0.8, size=100), scored(1, score, size=size)]
    assert winners({rule: {}, "tournamentSize": 30}, pool, 10) == {int(beats_the_top): 10}


def test_prefer_smaller_is_a_pairwise_rule_with_no_overall_winner():
    circle = [scored(0, 0.80, size=100), scored(1, 0.785, size=80), scored(2, 0.77, size=60)]
    assert winners({"preferSmaller": {}, "tournamentSize": 30}, circle, 100).keys() == {0, 1, 2}


def test_one_point_crossover_gives_two_complementary_children():
    unmutated = PUBLISHED_GA | {"mutationSigma": 1e-9, "tournamentSize": 1}
    search, _ = drive(spec(ga(20, **unmutated), [real(f"x{i}") for i in range(8)], 40), arbitrary)
    history = search.history
    pairs = [(history[i], history[i + 1]) for i in range(20, 40, 2) if len(history[i].spec.parents) == 2]
    assert len(pairs) > 5
    for one, other in pairs:
        mother, father = (history[int(name)].spec.gene for name in one.spec.parents)
        cut = np.isclose(one.spec.gene, mother, atol=1e-7).sum()
        assert 0 < cut < 8
        assert one.spec.gene == pytest.approx(mother[:cut] + father[cut:], abs=1e-7)
        assert other.spec.gene == pytest.approx(father[:cut] + mother[cut:], abs=1e-7)


def test_gaussian_mutation_is_in_the_units_of_the_papers_gene():
    wide = {"size": {"min": 100, "max": 60000}, "learningRate": {"min": 0.001, "max": 10}}
    space, rng = space_of([GRAPH[0] | wide]), np.random.default_rng(0)
    loci = variation.Loci(space.loci)
    gene = np.where(loci.edge, 0.95, 0.5)
    mutants = [variation.gaussian_mutation(loci, gene, 0.05, None, rng) for _ in range(600)]
    nuclei = [space.decode(mutant.tolist())["network"]["nuclei"][0] for mutant in mutants]
    assert np.log10([nucleus["size"] for nucleus in nuclei]).std() == pytest.approx(0.05, rel=0.1)
    assert np.log10([nucleus["learningRate"] for nucleus in nuclei]).std() == pytest.approx(5 * 0.05, rel=0.1)


def test_edges_flip_at_the_given_rate():
    loci, rng = variation.Loci(space_of(GRAPH).loci), np.random.default_rng(0)
    gene = np.full(len(loci.edge), 0.51)
    mutants = np.array([variation.gaussian_mutation(loci, gene, 0.05, 0.1, rng) for _ in range(600)])
    assert (mutants[:, loci.edge] < 0.5).mean() == pytest.approx(0.1, abs=0.015)


def test_a_real_value_becomes_an_edge_by_rounding_modulo_two():
    values = np.random.default_rng(0).uniform(-5, 5, 500)
    assert ((variation.reflected(values) >= 0.5) == np.round(values) % 2).all()


def test_sparse_mutation_always_changes_a_discrete_gene():
    space = space_of([integer("n", 1, 2), choice("c", "abc"), integer("m", 1, 50), real("fixed", 1, 1)])
    rng = np.random.default_rng(0)
    genes = rng.random((500, 4))
    mutants = variation.sparse_mutation(variation.Loci(space.loci), genes, rng)
    assert (space.canonical(genes) != space.canonical(mutants)).any(axis=1).all()


def test_the_most_similar_of_five_mates_shares_more_edges():
    def mean_distance(candidates):
        settings = PUBLISHED_GA | {"mateCandidates": candidates, "tournamentSize": 1}
        search, _ = drive(spec(ga(40, **settings), GRAPH, 80), arbitrary)
        edges = np.array([i.spec.gene for i in search.history.individuals]) >= 0.5
        edges = edges[:, [locus.edge for locus in search.space.loci]]
        couples = [i.spec.parents for i in search.history.individuals if len(i.spec.parents) == 2]
        return np.mean([(edges[int(one)] != edges[int(other)]).sum() for one, other in couples])

    assert mean_distance(5) < mean_distance(1) - 1


@pytest.mark.parametrize("elitism", [True, False])
def test_only_elitism_breeds_from_older_generations(elitism):
    entries = optimized(arbitrary, ga(elitism=elitism), PLANE, 48)
    generations = {entry["name"]: entry["generation"] for entry in entries}
    gaps = {entry["generation"] - generations[parent] for entry in entries for parent in entry["parents"]}
    assert min(gaps) == 1 and (max(gaps) > 1) == elitism


def test_five_founders_are_the_first_generation():
    entries = optimized(hill, ga(8, founders=5, **PUBLISHED_GA), budget={"maxGenerations": 3})
    assert Counter(entry["generation"] for entry in entries) == {1: 5, 2: 8, 3: 8}
    assert [bool(entry["parents"]) for entry in entries] == [False] * 5 + [True] * 16


@pytest.mark.parametrize(("schedule", "started"), [("Generational", 0), ("Async", 5)])
def test_only_a_generation_waits_for_its_slowest_member(schedule, started):
    search = opened(spec(ga() | {"schedule": schedule}, parallelism=6))
    for pending in search.plan(NOW, 0, set()).start[1:]:
        search.history.put(pending.with_status(phase="Succeeded", score=1, metrics={"score": 1}))
    children = search.plan(NOW, 0, {0}).start
    assert len(children) == started and all(child.spec.parents for child in children)


@pytest.mark.parametrize(
    ("algorithm", "message"),
    [
        (ga(preferSmaller={}, weighSize={}), "algorithm.ga.weighSize: cannot be combined"),
        (ga(flipRate=0.1), "algorithm.ga.flipRate: applies only with mutation: Gaussian"),
        (ga(mutationSigma=0.1), "algorithm.ga.mutationSigma: applies only with mutation: Gaussian"),
        ({"name": "CMA-ES", "schedule": "Async"}, "algorithm.schedule: .* learns from whole generations"),
    ],
)
def test_settings_that_cannot_work_are_refused(algorithm, message):
    with pytest.raises(SpecError, match=message):
        checked_spec(spec(algorithm))
