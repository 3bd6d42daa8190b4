"""What the report says of finals, and of the schedule under PBT."""

from dataclasses import replace

from evosearch.dashboard.views.searches import climb_of
from evosearch.report.held_out import held_out_cards
from evosearch.report.page import ANALYSIS, OUTCOME, PARAMETERS, PROGRESS, cards_of, page
from evosearch.sources.score_file import ScoreFile
from tests import builders
from tests.unit.cli.commands import numbers
from tests.unit.report.searches import snapshot


def overturned():
    """x=3 leads the search, and x=2 wins the finals. One seed of x=3 crashes, also when retried."""
    finals = {3: iter([10, "crash", "crash"]), 2: iter([20, 24])}
    seen = set()

    def train(parameters):
        x = parameters["x"]
        outcome = next(finals[x]) if x in seen else x
        seen.add(x)
        return outcome if outcome == "crash" else {"score": outcome, "size": x}

    fields = {"algorithm": {"name": "Random"}, "initial": [{"x": x} for x in (1, 2, 3)], "parallelism": 1}
    return snapshot(train, 3, parameters=numbers(1, 3), finals={"best": 2, "repeats": 2}, **fields)


def test_each_seed_stands_beside_the_mean_and_the_spread():
    chart, sheet = cards_of(overturned(), *OUTCOME)
    assert sheet.rows == [["i1", "22 ± 2.8", "20", "24", "2"], ["i2", "10", "10", "Failed", "3"]]
    winner, others, seeds = chart.figure["data"]
    assert (winner["x"], round(winner["error_x"]["array"][0], 2), others["x"]) == ([22], 2.83, [10])
    assert list(zip(seeds["y"], seeds["x"], strict=True)) == [(0, 20), (0, 24), (1, 10)]


def test_every_chart_marks_the_winner_of_the_finals():
    search = overturned()
    cards = cards_of(search, *PROGRESS, *ANALYSIS, *PARAMETERS)
    marks = {card.key: t for card in cards for t in card.figure["data"] if t.get("name") == "winner"}
    assert [marks[key]["y"] for key in ("score", "size", "front")] == [[2]] * 3
    assert marks["parallel"]["y"] == [0.5, 0.5, None]
    html = page(search)
    assert (
        f"<b>i1</b>, whose best model is {search.winner.name}, won the finals" in html
        and "<dd>22</dd>" in html
    )


def test_test_scores_are_averaged_over_the_winners_seeds():
    search = overturned()
    seeds = [individual.name for individual in search.individuals if individual.spec.final_of == "i1"]
    files = [
        ScoreFile(version=1, individual=name, sets=[{"name": "test", "scores": {"accuracy": score}}])
        for name, score in zip(seeds, (0.7, 0.8), strict=True)
    ]
    [sheet] = held_out_cards(search, files * 2)
    assert sheet.rows == [
        [f"{seeds[1]}, the winner", "0.8"],
        [f"{seeds[0]}, a final of i1", "0.7"],
        ["i1, mean of 2 seeds", "0.75 ± 0.071"],
    ]


def test_the_schedule_has_each_stretch_that_led_to_the_winner():
    space = [{"name": "lr", "type": "Real", "min": 1e-4, "max": 1, "scale": "Log"}, *numbers(1, 9, "width")]
    search = snapshot(
        lambda p: {"score": p["lr"]}, 24, parameters=space, algorithm={"name": "PBT", "populationSize": 4}
    )
    line = [search.winner]
    while line[0].spec.inherits_from:
        line.insert(0, search.by_name[line[0].spec.inherits_from])
    [chart] = cards_of(search, *OUTCOME)
    scores, rates = chart.figure["data"]
    assert rates["x"] == [1, 2, 3, 4, 5, 6] and chart.figure["layout"]["yaxis2"]["title"]["text"] == "lr"
    assert rates["y"] == scores["y"] == [individual.spec.parameters["lr"] for individual in line]


def warm_started(train):
    """An earlier search scored 99 with x=9, which is more than this one can reach."""
    fields = {"algorithm": {"name": "Random"}, "parameters": numbers(1, 9)}
    earlier = [{"parameters": {"x": 9}, "metrics": {"score": 99, "size": 1}}]
    results, own = (
        builders.search(**fields).take_warm_start([earlier], builders.START),
        snapshot(train, 3, **fields),
    )
    search = replace(own, individuals=[*results, *own.individuals])
    # Who is ranked is the history's to say. The pages must only follow it.
    vars(search).update(ranked=own.ranked, winner=own.winner)
    return search


def test_a_result_of_a_warm_start_is_drawn_apart_and_never_leads():
    search = warm_started(lambda parameters: {"score": parameters["x"], "size": 10 - parameters["x"] % 4})
    cards = {card.key: card for card in cards_of(search, *PROGRESS, *ANALYSIS)}
    traces = {trace["name"]: trace["y"] for key in ("score", "front") for trace in cards[key].figure["data"]}
    assert traces.pop("warm start or retried") == [99]
    assert max(score for scores in traces.values() for score in scores) == search.winner.status.score < 99
    assert climb_of(search).leaders[-1][0] == search.winner


def test_a_warm_start_without_a_score_of_its_own_has_a_page_and_no_winner():
    search = warm_started(lambda parameters: "crash")
    html = page(search)
    assert "<dd>none</dd>" in html and "won with" not in html and "from warm start" in html
    assert not climb_of(search).leaders
