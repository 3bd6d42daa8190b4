"""Which parameters matter: how much a random forest's fit to the ranks suffers when one is shuffled."""

import numpy as np

from evosearch.report import figure
from evosearch.report.figure import Chart
from evosearch.report.traits import traits_of
from evosearch.sources import Snapshot

_FEWEST, _MOST, _BARS = 8, 500, 12


def importances(snapshot: Snapshot) -> tuple[dict[str, float], float]:
    """Each trait's share, largest first, and the forest's R² on individuals that a tree did not see."""
    # These take a second to import, which the dashboard's start should not wait for.
    from scipy.stats import rankdata
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.inspection import permutation_importance

    individuals = sorted(snapshot.ranked, key=lambda individual: individual.index)
    if len(individuals) > _MOST:
        # Mostly early ones: once a search has settled what matters, only noise is left to explain.
        places = np.unique(np.geomspace(1, len(individuals), _MOST, dtype=int))
        individuals = [individuals[place - 1] for place in places]
    traits = traits_of(snapshot.spec.parameters, individuals)
    # Ranks, so that one diverged training does not decide everything.
    ranks = rankdata([individual.status.score for individual in individuals])
    if len(individuals) < _FEWEST or not traits or not np.ptp(ranks):
        return {}, 0
    features = np.nan_to_num(np.column_stack([trait.positions for trait in traits]), nan=-1)
    # Leaves that grow with the sample keep the trees from crediting a trait with the noise.
    leaf = max(2, len(individuals) // 30)
    forest = RandomForestRegressor(64, min_samples_leaf=leaf, oob_score=True, random_state=0)
    forest.fit(features, ranks)
    shuffled = permutation_importance(forest, features, ranks, n_repeats=3, random_state=0)
    losses = shuffled.importances_mean.clip(0)
    if losses.any():
        losses /= losses.sum()
    shares = zip((trait.name for trait in traits), losses.tolist(), strict=True)
    return dict(sorted(shares, key=lambda share: -share[1])), forest.oob_score_


def importance_chart(shares: dict[str, float], explained: float) -> Chart | None:
    if not shares:
        return None
    names, values = list(shares)[:_BARS], list(shares.values())[:_BARS]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": values,
        "text": [f"{value:.0%}" for value in values],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "width": 0.6,
        "marker": {"color": figure.BLUE},
    }
    labels = figure.labelled(names, 28)
    note = f"By a random forest, which explains {max(explained, 0):.0%} of the ranking."
    return Chart(
        "importance",
        "Parameter importance",
        note + (" That is too little to rely on." if explained < 0.3 else ""),
        figure.figure(
            [bars],
            {"tickformat": ".0%", "range": [0, values[0] * 1.12], "fixedrange": True},
            labels | {"range": [max(len(names), 4) - 0.5, -0.5], "showgrid": False, "fixedrange": True},
        ),
    )
